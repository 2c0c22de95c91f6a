"""The parameters of attention's kernel."""

import math

from sass2mlir.launch.fit import MULTIPROCESSORS
from sass2mlir.launch.sidecar.model import Area, Piece
from sass2mlir.tiles.generation import parameters
from sass2mlir.tiles.generation.attention.schedule import Schedule, Sizes
from sass2mlir.tiles.generation.attention.tiling import Design, Scheduler, Tiling
from sass2mlir.tiles.generation.integers import divisor
from sass2mlir.tiles.generation.ptx import Code, Parameter, Register
from sass2mlir.tiles.program import Attention

COUNTER = Area("tiles_drawn", 4)
MAPS = ("q", "k", "v")
_CACHED_BYTES = 16 << 20  # of K and V in a group. Each half of the L2 cache, of 25 MB, keeps its own copy


def sizes_of(program: Attention, tiling: Tiling, most_blocks: int = 0) -> Sizes[int]:
    """By default a persistent grid just fills the GPU."""
    problems, row_tiles = math.prod(program.batch), -(-program.queries // tiling.rows)
    tiles, (inner, middle, _) = problems * row_tiles, parameters.padded(program.batch, 1)
    most_blocks = most_blocks or MULTIPROCESSORS * Design.of(program, tiling).resident
    group = 1 if program.diagonal is None else _group(program, problems)
    return Sizes(
        queries=program.queries,
        keys=program.keys,
        diagonal=min(program.diagonal or 0, program.keys),
        end=-(-program.queries // (grain := math.gcd(tiling.rows, tiling.keys))) * grain,
        tiles=tiles,
        blocks=tiles if tiling.scheduler is Scheduler.SINGLE else min(tiles, most_blocks),
        group=divisor(group),
        section=divisor(group * row_tiles),
        inner=divisor(inner),
        middle=divisor(middle),
    )


def declared(design: Design) -> list[Parameter]:
    return [
        *map(parameters.declare_map, MAPS),
        parameters.declare_sizes(Sizes),
        *(parameters.declare_view(f"out{number}") for number in range(len(design.stores))),
        *[parameters.declare_area(COUNTER.name)] * (design.tiling.scheduler is Scheduler.DYNAMIC),
    ]


def pieces(program: Attention, design: Design, sizes: Sizes[int]) -> list[tuple[Piece, ...]]:
    """For each of `declared`."""
    boxes = zip(program.operands, design.tiles, strict=True)
    return [
        *(parameters.map_of(view, program.batch, tile) for view, tile in boxes),
        parameters.bytes_of(sizes),
        *(parameters.layout_of(output.view) for output in program.outputs),
        *[(COUNTER,)] * (design.tiling.scheduler is Scheduler.DYNAMIC),
    ]


def read_schedule(code: Code, design: Design) -> Schedule[Register]:
    return Schedule(
        parameters.read_sizes(code, Sizes), design.tiling.rows, design.tiling.keys, design.is_causal
    )


def _group(program: Attention, problems: int) -> int:
    """Under a mask tiles differ in length, and the more of them are sorted, the more evenly they spread."""
    each = program.keys * sum(view.columns * view.element.size for view in (program.k, program.v))
    return next(
        size for size in range(max(min(_CACHED_BYTES // each, problems), 1), 0, -1) if not problems % size
    )
