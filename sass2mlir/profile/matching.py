"""Which tables of an export are of which kernels. A name proposes, and the instructions decide."""

import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sass2mlir.binary.function import Function
from sass2mlir.errors import BadInputError
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.render import render_all
from sass2mlir.kernel.load import decode_kernel, words_of
from sass2mlir.pipeline.names import demangled, printable, spellings
from sass2mlir.profile.layout import layout_of
from sass2mlir.profile.model import Measured
from sass2mlir.profile.ncu import Table, read_export
from sass2mlir.profile.totals import scaled, summed_measures
from sass2mlir.runtime.summary import shortened

_NESTED = re.compile(r"<[^<>()]*>|\([^<>()]*\)")
_UNSTEADY = re.compile(r"\.reuse|`\([^)]*\)|(?<!g)desc\[UR\w+\](?=\[)")  # ncu may show these or not
_TOKEN = re.compile(r"[^\s,;\[\]]+")
_NUMBER = re.compile(r"-?0x[0-9a-f]+")
_JUMPS = ("BRA", "BSSY")  # their targets are compared
_OTHER_POSITIONS = ("BRX", "BRXU", "CALL", "JMP", "JMX", "JMXU", "LEPC", "RET", "ULEPC", "WARPSYNC")
_COPIES = ("LDGSTS", "UTMA", "UBLK")  # ncu has their operands in another order
_NAMES_SHOWN = 3


class Recording(NamedTuple):
    """One launch of a kernel, or several together."""

    measures: dict[int, Measured]  # by offset
    elsewhere: int  # samples outside its section
    launches: int = 1


class Export:
    def __init__(self, path: Path) -> None:
        self._path, self._tables = path, read_export(path)
        self._stems = {_stem(table.kernel) for table in self._tables}

    def may_have(self, name: str) -> bool:
        return _stem(name) in self._stems

    def recordings(self, kernels: Sequence[Function]) -> list[list[Recording]]:
        """For each kernel. Refuses an export that has other code under one's name, or has none of them."""
        found: list[list[Recording]] = [[] for _ in kernels]
        near_misses = []
        for table in self._tables:
            namesakes = [at for at, each in enumerate(kernels) if _stem(each.name) == _stem(table.kernel)]
            named = [at for at in namesakes if _is_spelled(kernels[at].name, table.kernel)]
            differences = {at: _difference(kernels[at], table) for at in named or namesakes}
            agreeing = [at for at, difference in differences.items() if not difference]
            for at in agreeing:
                found[at].append(_recording(kernels[at], table))
            if differences and not agreeing:
                at, difference = next(iter(differences.items()))
                name = printable(shortened(kernels[at].name))
                near_misses.append(f"{self._path} is of other code than this {name}: {difference}")
                if named:  # or else it may be another instance of the same template
                    raise BadInputError(near_misses[-1])
        if not any(found):
            raise BadInputError(near_misses[0] if near_misses else self._strangers())
        return found

    def _strangers(self) -> str:
        names = list(dict.fromkeys(printable(shortened(table.kernel)) for table in self._tables))
        shown = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
        return f"{self._path} has none of these kernels, only {shown}"


def together(recordings: Sequence[Recording]) -> Recording | None:
    if not recordings:
        return None
    measures = {}
    for offset in recordings[0].measures:
        if total := summed_measures(
            [each.measures[offset] for each in recordings if offset in each.measures]
        ):
            measures[offset] = replace(
                total, counts=total.counts and scaled(total.counts, 1, len(recordings))
            )
    return Recording(measures, sum(each.elsewhere for each in recordings), len(recordings))


@functools.lru_cache(maxsize=1 << 14)
def _stem(name: str) -> str:
    """Without its namespaces, template arguments and parameters, which ncu spells in its own way."""
    text, count = demangled(name), 1
    while count:
        text, count = _NESTED.subn("", text)
    return re.split(r"[\s:]", text.strip())[-1]


def _is_spelled(symbol: str, name: str) -> bool:
    def plain(text: str) -> str:
        return re.sub(r"\((?:unsigned |long |int|long|bool)+\)(?=-?\d)|\s", "", text)

    return name == symbol or plain(name) in map(plain, spellings(symbol))


def _difference(function: Function, table: Table) -> str | None:
    """The first one. The kernel starts at the first row."""
    base, kernel = table.rows[0].address, decode_kernel(function)
    theirs = {row.address - base: row.text for row in table.rows}
    patched = {relocation.offset for relocation in function.relocations}
    end = max((span.end for span in layout_of(kernel).spans), default=0) * WORD_BYTES
    for (offset, text), (operation, *_) in zip(
        render_all(words_of(function)), kernel.instructions, strict=True
    ):
        if offset not in theirs:
            if offset < end:
                return f"it lacks `{text}` at {offset:#06x}"
        elif operation.known:
            is_placed = offset in patched or operation.opcode in _OTHER_POSITIONS
            shifts = (0, base) if operation.opcode in _JUMPS else (0,)
            arranged = sorted if operation.opcode.startswith(_COPIES) else list
            ours = arranged(_tokens(text, 0, is_placed))
            if all(arranged(_tokens(theirs[offset], shift, is_placed)) != ours for shift in shifts):
                return (
                    f"at {offset:#06x} it has `{printable(' '.join(theirs[offset].split()))}`, not `{text}`"
                )
    return None


def _tokens(text: str, base: int, is_placed: bool) -> list[str]:
    """Numbers count from `base`. Where the loader has a say in them, they are left out."""
    text = _UNSTEADY.sub("", text)
    if is_placed:
        text = re.sub(rf"\+?{_NUMBER.pattern}|32@(lo|hi)\(.*\)", "", text)
    elif base:
        text = _NUMBER.sub(lambda number: hex(int(number[0], 16) - base), text)
    return _TOKEN.findall(text)


def _recording(function: Function, table: Table) -> Recording:
    measures = {row.address - table.rows[0].address: row.measured for row in table.rows}
    own = {offset: each for offset, each in measures.items() if 0 <= offset < len(function.text)}
    return Recording(own, sum(each.samples for offset, each in measures.items() if offset not in own))
