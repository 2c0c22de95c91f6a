"""The parameters of a GEMM's kernel, and its workspace."""

import math

from sass2mlir.launch.fit import MULTIPROCESSORS
from sass2mlir.launch.sidecar.model import Area, Piece
from sass2mlir.tiles.generation import parameters
from sass2mlir.tiles.generation.gemm.partition import Partition, Sizes
from sass2mlir.tiles.generation.gemm.tiling import Design, Scheduler
from sass2mlir.tiles.generation.integers import divisor
from sass2mlir.tiles.generation.ptx import Code, Parameter, Register
from sass2mlir.tiles.program import Gemm

MAPS = ("a", "b")
FLAGS, PARTIALS = "flags", "partials"
WORD = 4  # of a flag, and of a sum
_BAND_ROWS = 2048  # the blocks that run together then cover about a square
_LEAST_BUSY = 0.9  # of the multiprocessors, if the others may idle so that all tiles are split alike


def sizes_of(program: Gemm, design: Design, most_blocks: int = 0) -> Sizes[int]:
    tiling, (inner, middle, _) = design.tiling, parameters.padded(program.batch, 1)
    down, across = -(-program.a.lines // tiling.rows), -(-program.b.lines // tiling.columns)
    tiles, steps = math.prod(program.batch) * down * across, -(-program.a.depth // design.depth)
    height = next(each for each in range(min(_BAND_ROWS // tiling.rows, down), 0, -1) if not down % each)
    blocks = {
        Scheduler.DATA_PARALLEL: tiles,
        Scheduler.PERSISTENT: min(tiles, most_blocks or MULTIPROCESSORS),
        Scheduler.STREAM_K: min(tiles * steps, most_blocks or _sharing(tiles)),
    }[tiling.scheduler]
    return Sizes(
        rows=program.a.lines,
        columns=program.b.lines,
        tiles=tiles,
        blocks=divisor(blocks),
        units=divisor(tiles * steps),
        steps=divisor(steps),
        height=divisor(height),
        band=divisor(height * across),
        problem=divisor(down * across),
        inner=divisor(inner),
        middle=divisor(middle),
    )


def workspace_of(design: Design, blocks: int) -> tuple[Area, ...]:
    """Each block has room for one tile of sums, and each of its math threads a flag."""
    flags, sums = design.math_threads, design.tiling.rows * design.tiling.columns
    return (Area(FLAGS, WORD * blocks * flags), Area(PARTIALS, WORD * blocks * sums)) * design.tiling.waits


def declared(design: Design) -> list[Parameter]:
    return [
        *map(parameters.declare_map, MAPS),
        parameters.declare_sizes(Sizes),
        *(parameters.declare_view(f"in{number}") for number in range(len(design.loads))),
        *(parameters.declare_view(f"out{number}") for number in range(len(design.stores))),
        *(parameters.declare_area(area.name) for area in workspace_of(design, 1)),
    ]


def pieces(program: Gemm, design: Design, sizes: Sizes[int]) -> list[tuple[Piece, ...]]:
    """For each of `declared`."""
    boxes = zip((program.a.view, program.b.view), design.tiles, strict=True)
    return [
        *(parameters.map_of(view, program.batch, tile) for view, tile in boxes),
        parameters.bytes_of(sizes),
        *map(parameters.layout_of, (*program.inputs, *(output.view for output in program.outputs))),
        *((area,) for area in workspace_of(design, sizes.blocks.value)),
    ]


def read_partition(code: Code, design: Design) -> Partition[Register]:
    return Partition(parameters.read_sizes(code, Sizes), design.tiling.rows, design.tiling.columns)


def _sharing(tiles: int) -> int:
    """Blocks that are at the same step of neighbouring tiles load the same lines at the same time."""
    alike = MULTIPROCESSORS // tiles * tiles
    return alike if alike >= _LEAST_BUSY * MULTIPROCESSORS else MULTIPROCESSORS
