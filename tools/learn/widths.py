"""Learns which operands are read and written, and how many registers each spans, from `nvdisasm -plr`."""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Generator, Iterable
from typing import NamedTuple, TypeAlias

from sass2mlir.isa.fields import Field, field_over
from sass2mlir.isa.forms import GUARD_FIELD, Form, Record, parse_form
from sass2mlir.isa.operation import Kind
from sass2mlir.isa.registers import NAME_OF, File, Register
from tools.learn.layout import UnlearnableError, with_field
from tools.oracle import Touched

# These would break the straight line of probes. Each reads its operands; a code address takes two registers.
_FLOW_OPCODES = {
    **dict.fromkeys(("BPT", "BRA", "BREAK", "BSSY", "BSYNC", "EXIT", "KILL", "RTT", "WARPSYNC"), 1),
    **dict.fromkeys(("BRX", "BRXU", "CALL", "JMP", "JMX", "JMXU", "LEPC", "RET", "ULEPC"), 2),
}
_TRIALS = 12
_LARGEST_TABLE = 4096

_Spans: TypeAlias = tuple[int, ...]  # for each register slot: the width read, then the width written
_Probing: TypeAlias = Generator[list[int], list[Touched | None], None]


class _Factor(NamedTuple):
    """Bits that might decide a width, and their legal values."""

    field: Field
    values: list[int]


def learn_widths(record: Record) -> Generator[list[int], list[Touched | None], str]:
    """Add `reads` and `writes` to the record's registers. Returns what went wrong, if anything did."""
    slots = [slot for operand in record["operands"] for slot in operand.get("registers", ())]
    try:
        if record["opcode"] in _FLOW_OPCODES:
            _describe_flow(record["opcode"], slots)
        elif slots:
            yield from _Survey(parse_form(record)).describe(slots)
    except UnlearnableError as error:
        return f"{record['opcode']} {record['blank']}: {error}"
    _describe_barriers(record)
    _correct_fill_predicate(record)
    return ""


def _describe_flow(opcode: str, slots: list[Record]) -> None:
    for slot in slots:
        role = "writes" if opcode in ("LEPC", "ULEPC") else "reads"
        slot[role] = _FLOW_OPCODES[opcode] if slot["file"] in ("R", "UR") else 1


def _describe_barriers(record: Record) -> None:
    """`-plr` has no columns for the convergence barriers."""
    opcode = record["opcode"]
    for index, operand in enumerate(record["operands"]):
        for slot in operand.get("registers", ()):
            if slot["file"] == "B":
                is_result = opcode == "BSSY" or (opcode == "BMOV" and index == 0)
                slot.pop("reads", None)
                # BREAK takes threads out of a barrier, and BMOV can clear its source.
                slot.update(
                    {"reads": 1} if not is_result else {}, **{"writes": 1} if opcode != "BSYNC" else {}
                )


def _correct_fill_predicate(record: Record) -> None:
    """`-plr` takes the predicate after a load's address for a result. It is read: it selects zeros."""
    if record["opcode"] in ("LD", "LDG", "LDGSTS"):
        for slot in record["operands"][-1]["registers"]:
            if slot["file"] == "P" and "writes" in slot:
                slot["reads"] = slot.pop("writes")


class _Survey:
    """One form's registers, set far enough apart that each tuple stands out."""

    def __init__(self, form: Form) -> None:
        self._form = form
        slots = [slot for layout in form.operands for slot in layout.registers]
        firsts = _spread({slot.field: slot.file for slot in slots})
        self._firsts = [firsts[slot.field] for slot in slots]
        self._factors = [_Factor(choice.field, list(choice.options)) for choice in form.choices]
        # A texture's channel mask is an operand, and decides how wide the results are.
        masks = [o.value for o in form.operands if o.kind is Kind.INTEGER and o.value.width == 4]
        self._factors += [
            _Factor(mask, [mask.extract(mask.mask), *range(15)]) for mask in masks if not mask.shift
        ]
        self._base = with_field(form.blank, GUARD_FIELD, 7)
        for slot, first in zip(slots, self._firsts, strict=True):
            self._base |= slot.field.place(first - slot.file.first)
        self._base = _set(self._base, ((factor, factor.values[0]) for factor in self._factors))
        self._spans: dict[int, _Spans | None] = {}

    def describe(self, slots: list[Record]) -> _Probing:
        deciders = yield from self._find_deciders()
        for column, factors in enumerate(deciders):
            field = field_over(bit for bit in range(128) if any(f.field.mask >> bit & 1 for f in factors))
            by_width = defaultdict(list)
            for word in self._product(factors):
                if spans := self._spans[word]:
                    by_width[spans[column]].append(field.extract(word))
            widths = {str(width): sorted(values) for width, values in sorted(by_width.items())}
            if not widths:
                raise UnlearnableError("-plr rejects it")
            if described := {"bits": str(field), "widths": widths} if factors else next(iter(by_width)):
                slots[column // 2][("reads", "writes")[column % 2]] = described

    def _find_deciders(self) -> Generator[list[int], list[Touched | None], list[list[_Factor]]]:
        """For each width, the factors that change it: alone from the base, or from random words."""
        choose = random.Random(self._base).choice
        starts = [_set(self._base, ((f, choose(f.values)) for f in self._factors)) for _ in range(_TRIALS)]
        moves = [(self._base, factor, value) for factor in self._factors for value in factor.values]
        moves += [(start, factor, factor.values[0]) for start in starts for factor in self._factors]
        pairs = [(start, factor, _set(start, [(factor, value)])) for start, factor, value in moves]
        yield from self._probe([self._base, *starts, *(word for _, _, word in pairs)])
        deciders: list[list[_Factor]] = [[] for _ in range(2 * len(self._firsts))]
        for start, factor, word in pairs:
            for factors, one, other in zip(
                deciders, self._spans[start] or (), self._spans[word] or (), strict=False
            ):
                if one != other and factor not in factors:
                    factors.append(factor)
        if any(math.prod(len(factor.values) for factor in factors) > _LARGEST_TABLE for factors in deciders):
            raise UnlearnableError("too many modifiers decide a width")
        yield from self._probe(word for factors in deciders for word in self._product(factors))
        return deciders

    def _product(self, factors: list[_Factor]) -> list[int]:
        combinations = itertools.product(*(factor.values for factor in factors))
        return [_set(self._base, zip(factors, values, strict=True)) for values in combinations]

    def _probe(self, words: Iterable[int]) -> _Probing:
        new = [word for word in dict.fromkeys(words) if word not in self._spans]
        for word, touched in zip(new, (yield new), strict=True):
            self._spans[word] = touched and self._measure(touched)

    def _measure(self, touched: Touched) -> _Spans:
        spans = [_run(first, names) for first in self._firsts for names in touched[1:]]
        explained = sum(_run(first, names) for first in set(self._firsts) for names in touched[1:])
        if explained != len(touched.reads) + len(touched.writes):
            reads, writes = (" ".join(sorted(names)) for names in touched[1:])
            raise UnlearnableError(f"its operands do not explain reading {reads} and writing {writes}")
        return tuple(spans)


def _set(word: int, settings: Iterable[tuple[_Factor, int]]) -> int:
    for factor, value in settings:
        word = with_field(word, factor.field, value)
    return word


def _spread(slots: dict[Field, File]) -> dict[Field, Register]:
    """An accumulator and its result can hold 128 registers each; only their roles tell them apart."""
    numbers = {File.R: itertools.count(8, 24), File.UR: itertools.count(4, 12)}
    numbers |= {file: itertools.count() for file in (File.P, File.UP, File.B)}
    large = {("16-23", File.R): 96, ("64-71", File.R): 120}
    return {
        field: file(large.get((str(field), file)) or next(numbers[file])) for field, file in slots.items()
    }


def _run(first: Register, names: frozenset[str]) -> int:
    """How many registers from `first` on are among `names`, unless they continue an earlier tuple."""
    if NAME_OF[first].startswith(("P", "UP")):
        return int(NAME_OF[first] in names)
    if NAME_OF[first - 1] in names:
        return 0
    return sum(1 for _ in itertools.takewhile(names.__contains__, NAME_OF[first:]))
