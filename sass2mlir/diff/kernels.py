"""The differences between two builds of one kernel."""

import bisect
from collections import Counter
from collections.abc import Iterator

from sass2mlir.diff.alignment import Pairs, align
from sass2mlir.diff.attributes import Described
from sass2mlir.diff.code import Code, read_both
from sass2mlir.diff.facts import Fact, Locate, changes_between
from sass2mlir.diff.model import Aspect, Cause, Change, Row, Side
from sass2mlir.isa.codec import decode
from sass2mlir.isa.control import CONTROL_MASK, control_of
from sass2mlir.isa.operation import WORD_BYTES, Kind
from sass2mlir.isa.render import render
from sass2mlir.isa.variants import BODY_MASK

_FLOATS = (Kind.F16, Kind.BF16, Kind.F32, Kind.F64)


def compare_kernels(
    a: Side, b: Side, old: Described, new: Described
) -> tuple[tuple[Row, ...], tuple[Change, ...]]:
    first, second = read_both(a.function, b.function)
    pairs = align(first, second)
    is_in_step = len(pairs) == len(first.words) == len(second.words)
    in_a, in_b = (int, int) if is_in_step else (_locator(pairs, 0), _locator(pairs, 1))
    marks_a, marks_b = _marks(first, old), _marks(second, new)

    def paired(i: int, j: int) -> Row:
        causes, notes = _word_differences(first.words[i], second.words[j])
        here, there = first.targets.get(i), second.targets.get(j)
        if (None if here is None else in_a(here)) != (None if there is None else in_b(there)):
            causes.append(Cause.TARGET)
            notes += ["it names another instruction"] * (here == there)
        if i in marks_a or j in marks_b:
            changes = list(changes_between(marks_a.get(i, ()), marks_b.get(j, ()), in_a, in_b))
            causes += [Cause.MARKS] * bool(changes)
            notes += (f"{each.what}: {each.a or 'none'} -> {each.b or 'none'}" for each in changes)
        return Row(i, j, tuple(causes), tuple(notes))

    rows = list(_with_the_rest([paired(i, j) for i, j in pairs], pairs, first, second))
    changes = list(changes_between([*old.facts, *_bank(first)], [*new.facts, *_bank(second)], in_a, in_b))
    if len(first.words) == len(second.words) and a.figures.size != b.figures.size:
        changes.append(
            Change(Aspect.CODE, "bytes with the padding", str(a.figures.size), str(b.figures.size))
        )
    return tuple(rows) if any(row.kind != "same" for row in rows) else (), tuple(changes)


def _with_the_rest(paired: list[Row], pairs: Pairs, a: Code, b: Code) -> Iterator[Row]:
    """Before each pair, the instructions that only A has there, and then those that only B has."""
    lone_a, lone_b = _unpaired(a, {i for i, _ in pairs}), _unpaired(b, {j for _, j in pairs})
    common = Counter(lone_a.values()) & Counter(lone_b.values())
    moved_a, moved_b = _some_of(lone_a, common.copy()), _some_of(lone_b, common)
    next_a = next_b = 0
    for row, (i, j) in zip([*paired, None], [*pairs, (len(a.words), len(b.words))], strict=True):
        yield from (Row(index, None, is_moved=index in moved_a) for index in range(next_a, i))
        yield from (Row(None, index, is_moved=index in moved_b) for index in range(next_b, j))
        next_a, next_b = i + 1, j + 1
        if row:
            yield row


def _unpaired(code: Code, paired: set[int]) -> dict[int, int]:
    return {index: word & BODY_MASK for index, word in enumerate(code.words) if index not in paired}


def _some_of(bodies: dict[int, int], wanted: Counter[int]) -> set[int]:
    chosen = set()
    for index, body in bodies.items():
        if wanted[body] > 0:
            wanted[body] -= 1
            chosen.add(index)
    return chosen


def _locator(pairs: Pairs, side: int) -> Locate:
    """A position is known by how many paired instructions precede it, whatever came or went beside it."""
    offsets = [pair[side] * WORD_BYTES for pair in pairs]
    return lambda offset: (bisect.bisect_left(offsets, offset), offset % WORD_BYTES)


def _marks(code: Code, described: Described) -> dict[int, list[Fact]]:
    marks = dict(described.marks)
    for branch, table in code.tables.items():
        marks[branch] = [*marks.get(branch, ()), Fact(Aspect.CODE, "jump table", positions=table)]
    return marks


def _bank(code: Code) -> list[Fact]:
    size = len(code.constants)
    return [Fact(Aspect.DATA, ".nv.constant2", f"{size} bytes", contents=code.constants)] if size else []


def _word_differences(a: int, b: int) -> tuple[list[Cause], list[str]]:
    causes, notes = [], []
    if (a ^ b) & BODY_MASK:
        is_shown = render(a & BODY_MASK, 0) != render(b & BODY_MASK, 0)
        causes += [Cause.OPERATION] * is_shown
        if notes := list(_hidden(a & BODY_MASK, b & BODY_MASK, is_shown)):
            causes.append(Cause.BITS)
    if (a ^ b) & CONTROL_MASK:
        causes.append(Cause.CONTROL)
        old, new = control_of(a), control_of(b)
        if old.yields and new.yields and old.reuse != new.reuse:
            notes.append(f"the reuse bits under a yield, a group code: {old.reuse} -> {new.reuse}")
    return causes, notes


def _hidden(a: int, b: int, is_shown: bool) -> Iterator[str]:
    old, new = decode(a), decode(b)
    if old.known and new.known and old.spare != new.spare:
        yield f"ignored bits: {_bits(old.spare ^ new.spare)}"
    if not is_shown and old[:4] != new[:4]:
        payloads = [
            f"NaN payload: {x.value:#x} -> {y.value:#x}"
            for x, y in zip(old.operands, new.operands, strict=False)
            if x.kind in _FLOATS and x.value != y.value
        ]
        yield from payloads or [f"bits that the text does not show: {_bits(a ^ b ^ old.spare ^ new.spare)}"]


def _bits(mask: int) -> str:
    return ", ".join(str(bit) for bit in range(mask.bit_length()) if mask >> bit & 1)
