"""Branches on a lost value, as on the sum of a row beyond the last query.

Which way a thread goes does not matter if both ways only compute and then meet. It goes straight to where they
meet, and loses whatever either way may write.
"""

import functools
from typing import NamedTuple

from sass2mlir.isa.meaning import formula_of
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.registers import Register
from sass2mlir.kernel.dominance import PostDominators
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline, reach

_HARMLESS = ("BRA", "BSSY", "BSYNC", "CALL", "RET", "NOP")


class Detour(NamedTuple):
    end: int  # an offset
    written: frozenset[Register]


class Detours:
    """Use as `kernel.analysis(Detours)`."""

    def __init__(self, kernel: Kernel) -> None:
        self._outline = outline = kernel.analysis(Outline)
        self._joins = PostDominators([each or (len(outline.spans),) for each in outline.successors]).join
        self.at = functools.cache(self._at)

    def _at(self, offset: int) -> Detour | None:
        outline = self._outline
        block = outline.block_of[offset // WORD_BYTES]
        if (join := self._joins[block]) == len(outline.spans):
            return None

        def onward(each: int) -> list[int]:
            return [to for to in (*outline.successors[each], *outline.callees.get(each, ())) if to != join]

        blocks = reach(onward(block), onward)
        operations = [outline.operations[index] for each in blocks for index in range(*outline.spans[each])]
        if block in blocks or not all(each.opcode in _HARMLESS or formula_of(each) for each in operations):
            return None
        written = frozenset(register for each in operations for register in each.effects.writes)
        return Detour(outline.spans[join][0] * WORD_BYTES, written)
