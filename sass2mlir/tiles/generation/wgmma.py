"""A warpgroup's products of 64 rows, on 16-bit factors with f32 sums.

Of each eight columns of a sum, a thread holds two neighbours in one row, and then those eight rows below.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sass2mlir.launch.model import Element
from sass2mlir.tiles.generation.pipeline import PANEL_COLUMNS, PANEL_ROW_BYTES, Tile
from sass2mlir.tiles.generation.ptx import Code, Register

ROWS, DEPTH = 64, 16  # of one instruction
_UNIT = 16  # a descriptor counts in so many bytes
_ADDRESS_MASK = (1 << 18) - 1
_HIGH_WORD = 8 * PANEL_ROW_BYTES // _UNIT | 1 << 30  # from eight rows to the next, and the 128-byte swizzle


class Factor(NamedTuple):
    """A tile in shared memory, from one of its rows on."""

    tile: Tile
    start: Register  # in a descriptor's units

    @staticmethod
    def at(tile: Tile, address: Register) -> "Factor":
        return Factor(tile, (address & _ADDRESS_MASK) // _UNIT)

    def at_stage(self, stage: Register) -> "Factor":
        return Factor(self.tile, self.start + stage * (self.tile.size // _UNIT))

    def from_row(self, row: Register) -> "Factor":
        return Factor(self.tile, self.start + row * (PANEL_ROW_BYTES // _UNIT))

    def columns(self, first: int) -> Register:
        """The descriptor of sixteen columns, to be summed over."""
        panel, column = divmod(first, PANEL_COLUMNS)
        return self._descriptor(panel * self.tile.panel_bytes + 2 * column, _UNIT)

    def rows(self, first: int) -> Register:
        """The descriptor of sixteen rows, to be summed over."""
        return self._descriptor(first * PANEL_ROW_BYTES, self.tile.panel_bytes)

    def _descriptor(self, offset: int, leading_bytes: int) -> Register:
        low = self.start + (offset // _UNIT + (leading_bytes // _UNIT << 16))
        return low.code.copy((low, _HIGH_WORD), width=64)


def start_transposed(sums: Sequence[Register], a: Factor, b: Factor, element: Element) -> None:
    """sums = a times the transpose of b, as one group."""
    code = sums[0].code
    code.emit("wgmma.fence.sync.aligned")
    for column in range(0, b.tile.columns, DEPTH):
        adds = int(column > 0)
        code.emit(_opcode(sums, element), sums, a.columns(column), b.columns(column), adds, 1, 1, 0, 0)
    code.emit("wgmma.commit_group.sync.aligned")


def start_adding(sums: Sequence[Register], a: Sequence[Register], b: Factor, element: Element) -> None:
    """sums += a times b, as one group. `a` is laid out like a sum, with each two neighbours packed."""
    code = sums[0].code
    code.emit("wgmma.fence.sync.aligned")
    for step in range(b.tile.rows // DEPTH):
        code.emit(_opcode(sums, element), sums, a[4 * step : 4 * step + 4], b.rows(step * DEPTH), 1, 1, 1, 1)
    code.emit("wgmma.commit_group.sync.aligned")


def finish(code: Code, but: int = 0) -> None:
    """Wait for all groups but the newest few."""
    code.emit("wgmma.wait_group.sync.aligned", but)


def rows_of(sums: Sequence[Register]) -> list[list[Register]]:
    """A thread's part of each of its two rows."""
    return [[each for index, each in enumerate(sums) if index // 2 % 2 == row] for row in range(2)]


def column_of(index: int) -> int:
    """Of a value in one of `rows_of`, counted from the thread's first column."""
    return index // 2 * 8 + index % 2


def packed(low: Register, high: Register, element: Element) -> Register:
    return low.code.value(f"cvt.rn.{element}x2.f32", high, low)


def _opcode(sums: Sequence[Register], element: Element) -> str:
    return f"wgmma.mma_async.sync.aligned.m{ROWS}n{2 * len(sums)}k{DEPTH}.f32.{element}.{element}"
