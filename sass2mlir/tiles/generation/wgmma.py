"""A warpgroup's products of 64 rows, with f32 sums.

Of each eight columns of a sum, a thread holds two neighbours in one row, and then those eight rows below.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sass2mlir.tiles.generation.pipeline import PANEL_ROW_BYTES, WARP, Tile
from sass2mlir.tiles.generation.ptx import Code, Register
from sass2mlir.tiles.program import Encoding

ROWS, _DEPTH_BYTES = 64, 32  # of one instruction
_UNIT = 16  # a descriptor counts in so many bytes
_ADDRESS_MASK = (1 << 18) - 1
_HIGH_WORD = 8 * PANEL_ROW_BYTES // _UNIT | 1 << 30  # from eight rows to the next, and the 128-byte swizzle


class Factor(NamedTuple):
    """A tile in shared memory, from one of its lines on. The sum goes along a line."""

    tile: Tile
    element: Encoding
    is_k_major: bool  # whether its lines are its rows
    start: Register  # in a descriptor's units

    @staticmethod
    def at(address: Register, tile: Tile, element: Encoding, is_k_major: bool = True) -> "Factor":
        return Factor(tile, element, is_k_major, (address & _ADDRESS_MASK) // _UNIT)

    @property
    def steps(self) -> range:
        """Along a line, where each instruction starts."""
        return range(
            0, self.tile.columns if self.is_k_major else self.tile.rows, _DEPTH_BYTES // self.element.size
        )

    def at_stage(self, stage: Register) -> "Factor":
        return self._replace(start=self.start + stage * (self.tile.size // _UNIT))

    def of_warpgroup(self, warpgroup: Register) -> "Factor":
        size = ROWS * PANEL_ROW_BYTES if self.is_k_major else self.tile.panel_bytes
        return self._replace(start=self.start + warpgroup * (size // _UNIT))

    def descriptor(self, step: int) -> Register:
        if not self.is_k_major:
            return self._descriptor(step * PANEL_ROW_BYTES, self.tile.panel_bytes)
        panel, column = divmod(step, self.tile.panel_columns)
        return self._descriptor(panel * self.tile.panel_bytes + column * self.element.size, _UNIT)

    def _descriptor(self, offset: int, leading_bytes: int) -> Register:
        low = self.start + (offset // _UNIT + (leading_bytes // _UNIT << 16))
        return low.code.copy((low, _HIGH_WORD), width=64)


def start_product(sums: Sequence[Register], a: Factor, b: Factor, adds: bool = False) -> None:
    """As one group. Unless it `adds`, what the sums held does not count."""
    code = sums[0].code
    transposes = [int(not each.is_k_major) for each in (a, b) if each.element.size > 1]  # fp8 has none
    code.emit("wgmma.fence.sync.aligned")
    for step in b.steps:
        factors = a.descriptor(step), b.descriptor(step)
        code.emit(_opcode(sums, a.element, b), sums, *factors, int(adds or step > 0), 1, 1, *transposes)
    code.emit("wgmma.commit_group.sync.aligned")


def start_adding(sums: Sequence[Register], a: Sequence[Register], b: Factor) -> None:
    """sums += a times b, as one group. `a` is laid out like a sum, with each two neighbours packed."""
    code = sums[0].code
    code.emit("wgmma.fence.sync.aligned")
    for count, step in enumerate(b.steps):
        operands = a[4 * count : 4 * count + 4], b.descriptor(step), 1, 1, 1, int(not b.is_k_major)
        code.emit(_opcode(sums, b.element, b), sums, *operands)
    code.emit("wgmma.commit_group.sync.aligned")


def finish(code: Code, but: int = 0) -> None:
    """Wait for all groups but the newest few."""
    code.emit("wgmma.wait_group.sync.aligned", but)


def rows_of(sums: Sequence[Register]) -> list[list[Register]]:
    """A thread's part of each of its two rows."""
    return [[each for index, each in enumerate(sums) if index // 2 % 2 == row] for row in range(2)]


def own_rows(first_row: Register) -> tuple[Register, Register]:
    """The thread's two, of its warpgroup's."""
    thread = first_row.code.copy("%tid.x")
    upper = first_row + (thread // WARP & 3) * 16 + (thread // 4 & 7)
    return upper, upper + 8


def column_of(index: int) -> int:
    """Of a value in one of `rows_of`, counted from the thread's first column."""
    return index // 2 * 8 + index % 2


def packed(low: Register, high: Register, element: Encoding) -> Register:
    return low.code.value(f"cvt.rn.{element}x2.f32", high, low)


def _opcode(sums: Sequence[Register], a: Encoding, b: Factor) -> str:
    return f"wgmma.mma_async.sync.aligned.m{ROWS}n{2 * len(sums)}k{b.steps.step}.f32.{a}.{b.element}"
