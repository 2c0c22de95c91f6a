"""The options of a generated kernel, and all that its code depends on."""

from dataclasses import dataclass
from enum import StrEnum

from sass2mlir.binary.function import RESERVED_SHARED
from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.launch.file import MAX_SHARED
from sass2mlir.tiles.generation import wgmma
from sass2mlir.tiles.generation.crew import Crew
from sass2mlir.tiles.generation.pipeline import CONTROL_BYTES, Ring, Tile
from sass2mlir.tiles.program import Attention, Encoding

KEYS = range(32, 257, 16)
# By the math warpgroups of a block, and the blocks that a multiprocessor holds: the registers of a math
# thread, and of the producer.
_REGISTERS = {(1, 2): (168, 168), (1, 1): (248, 248), (2, 1): (240, 24), (3, 1): (160, 32)}
_SPARE_REGISTERS = 24  # for addresses, the rows' statistics and what the softmax has in flight


class Scheduler(StrEnum):
    SINGLE = "single"  # a block for each tile
    STATIC = "static"  # a block for each multiprocessor, with its tiles in a fixed order
    DYNAMIC = "dynamic"  # likewise, but each draws its next tile from a counter, which needs a reset


@dataclass(frozen=True, slots=True)
class Tiling:
    rows: int  # of a tile: 64 for each math warpgroup
    keys: int  # of a step
    scheduler: Scheduler = Scheduler.STATIC
    stages: int = 2  # of K, and of V

    def __str__(self) -> str:
        return f"{self.rows} rows by {self.keys} keys, {self.stages} stages, {self.scheduler} scheduler"


@dataclass(frozen=True, slots=True)
class Store:
    element: Encoding
    is_wide: bool
    function: Expr


@dataclass(frozen=True, slots=True)
class Design:
    """A program without its lengths, its batch and its strides."""

    tiling: Tiling
    depth: int
    width: int
    score_element: Encoding  # of Q and K
    value_element: Encoding
    score: Expr
    rate: float
    is_causal: bool
    stores: tuple[Store, ...]

    @staticmethod
    def of(program: Attention, tiling: Tiling) -> "Design":
        q, v, is_causal = program.q, program.v, program.diagonal is not None
        stores = tuple(Store(o.view.element, o.view.columns > 1, o.function) for o in program.outputs)
        return Design(
            tiling, q.columns, v.columns, q.element, v.element, program.score, program.rate, is_causal, stores
        )

    @property
    def warpgroups(self) -> int:
        return self.tiling.rows // wgmma.ROWS

    @property
    def crew(self) -> Crew:
        return Crew(self.warpgroups, *_REGISTERS[self.warpgroups, self.resident], self.resident)

    @property
    def resident(self) -> int:
        """The blocks that a multiprocessor must hold. A lone math warpgroup needs another to overlap with."""
        is_small = 2 * self.shared_bytes + RESERVED_SHARED <= MAX_SHARED
        return 2 if self.warpgroups == 1 and is_small and self._needed <= _REGISTERS[1, 2][0] else 1

    @property
    def is_persistent(self) -> bool:
        return self.tiling.scheduler is not Scheduler.SINGLE

    @property
    def padded_width(self) -> int:
        return self.tiles[2].panels * self.tiles[2].panel_columns

    @property
    def tiles(self) -> tuple[Tile, Tile, Tile]:
        """Of Q, K and V."""
        rows, keys = self.tiling.rows, self.tiling.keys
        return Tile(rows, self.depth), Tile(keys, self.depth), Tile(keys, self.width)

    @property
    def rings(self) -> tuple[Ring, Ring]:
        """Of K and V. Q lies before them, at the start of shared memory."""
        (q, k, v), stages = self.tiles, self.tiling.stages
        control = q.size + stages * (k.size + v.size)
        return (
            Ring(k, stages, q.size, control),
            Ring(v, stages, q.size + stages * k.size, control + stages * CONTROL_BYTES),
        )

    @property
    def shared_bytes(self) -> int:
        return self.rings[-1].end

    @property
    def misfit(self) -> str | None:
        return self.crew.misfit(self._needed, self.shared_bytes)

    @property
    def _needed(self) -> int:
        """A thread holds its part of the scores, of the weights of the step before, and of the totals."""
        return self.tiling.keys // 2 + self.tiling.keys // 4 + self.padded_width // 2 + _SPARE_REGISTERS
