"""The options of a generated GEMM, and all that its code depends on."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.tiles.generation import wgmma
from sass2mlir.tiles.generation.crew import Crew
from sass2mlir.tiles.generation.parameters import VECTOR_BYTES
from sass2mlir.tiles.generation.pipeline import CONTROL_BYTES, PANEL_ROW_BYTES, WARPGROUP, Ring, Tile
from sass2mlir.tiles.program import Encoding, Fp8, Gemm, View

COLUMNS = range(32, 257, 32)
_CREWS = {1: Crew(1, 248, 248), 2: Crew(2, 232, 40), 3: Crew(3, 160, 32)}
_SPARE_REGISTERS = 32  # for addresses, and what the epilogue has in flight
# A step has a few slices, each with a ring of two stages. One long ring would do, but the search for races
# would then have to follow every way in which segments can end within one lap of it.
SLICES, _STAGES = range(2, 5), 2


class Scheduler(StrEnum):
    DATA_PARALLEL = "data-parallel"  # a block for each tile
    PERSISTENT = "persistent"  # a block for each multiprocessor, which takes whole tiles in turn
    STREAM_K = "stream-k"  # likewise, but each takes an even share of all the steps of all the tiles


class Reduction(StrEnum):
    """Of the parts of a tile that several blocks share."""

    LINEAR = "linear"  # the first block adds the others' sums to its own, in order
    TREE = "tree"  # in pairs, then pairs of pairs
    ATOMIC = "atomic"  # each adds its finished part to the output


@dataclass(frozen=True, slots=True)
class Tiling:
    rows: int  # of a tile: 64 for each math warpgroup
    columns: int
    scheduler: Scheduler = Scheduler.DATA_PARALLEL
    reduction: Reduction | None = None  # just under Stream-K
    slices: int = SLICES[0]  # of a step

    def __str__(self) -> str:
        schedule = f"{self.scheduler}, {self.reduction} reduction" if self.reduction else self.scheduler
        return f"{self.rows} rows by {self.columns} columns, {self.stages} stages, {schedule}"

    @property
    def stages(self) -> int:
        return _STAGES * self.slices

    @property
    def waits(self) -> bool:
        """Whether its blocks wait for one another."""
        return self.reduction in (Reduction.LINEAR, Reduction.TREE)


class Load(NamedTuple):
    """Of an input."""

    element: Encoding
    has_rows: bool
    has_columns: bool


class Store(NamedTuple):
    element: Encoding
    function: Expr
    is_aligned: bool  # whether its rows are whole vectors


@dataclass(frozen=True, slots=True)
class Design:
    """A program without its sizes, its batch and its strides."""

    tiling: Tiling
    elements: tuple[Encoding, Encoding]  # of A and B, as is the next
    are_k_major: tuple[bool, bool]
    loads: tuple[Load, ...]
    stores: tuple[Store, ...]
    is_in_place: bool

    @staticmethod
    def of(program: Gemm, tiling: Tiling) -> "Design":
        a, b = program.a, program.b
        return Design(
            tiling,
            (a.view.element, b.view.element),
            (a.is_k_major, b.is_k_major),
            tuple(Load(each.element, each.rows > 1, each.columns > 1) for each in program.inputs),
            tuple(Store(each.view.element, each.function, is_aligned(each.view)) for each in program.outputs),
            program.is_in_place,
        )

    @property
    def crew(self) -> Crew:
        return _CREWS[self.tiling.rows // wgmma.ROWS]

    @property
    def depth(self) -> int:
        """Of a step."""
        return self.tiling.slices * self.slice_depth

    @property
    def slice_depth(self) -> int:
        return PANEL_ROW_BYTES // self.elements[0].size

    @property
    def promotes(self) -> bool:
        """The tensor cores keep 14 bits of a sum of fp8 products, so each slice's is added to an f32."""
        return isinstance(self.elements[0], Fp8)

    @property
    def tiles(self) -> tuple[Tile, ...]:
        """Of A and B, in a slice."""
        factors = zip((self.tiling.rows, self.tiling.columns), self.elements, self.are_k_major, strict=True)
        return tuple(
            Tile(lines, self.slice_depth, element.size)
            if is_k_major
            else Tile(self.slice_depth, lines, element.size)
            for lines, element, is_k_major in factors
        )

    @property
    def rings(self) -> tuple[Ring, ...]:
        """Of A, for each slice. In each, the stages of B follow those of A, and share their barriers."""
        size, control = _STAGES * sum(tile.size for tile in self.tiles), _STAGES * CONTROL_BYTES
        return tuple(
            Ring(self.tiles[0], _STAGES, n * size, self.tiling.slices * size + n * control)
            for n in range(self.tiling.slices)
        )

    @property
    def shared_bytes(self) -> int:
        return self.rings[-1].end

    @property
    def math_threads(self) -> int:
        return self.crew.warpgroups * WARPGROUP

    @property
    def misfit(self) -> str | None:
        if not self.are_k_major[1] and self.tiling.columns % (panel := self.tiles[1].panel_columns):
            return f"B is N-major, which takes a multiple of {panel} columns"
        sums = self.tiling.columns // 2 * (1 + self.promotes)
        return self.crew.misfit(sums + _SPARE_REGISTERS, self.shared_bytes)


def is_aligned(view: View) -> bool:
    return not any(
        each % VECTOR_BYTES for each in (view.start, view.columns * view.element.size, *view.strides)
    )
