"""z3 proves, on the functions of `partition` and for one launch, that each product is taken once."""

import math

from sass2mlir.errors import RefusalError
from sass2mlir.tiles.generation.claims import Number, numbers_of, of_coordinates, require
from sass2mlir.tiles.generation.gemm import arguments, claims
from sass2mlir.tiles.generation.gemm.admission import admit
from sass2mlir.tiles.generation.gemm.partition import Partition, Sizes
from sass2mlir.tiles.generation.gemm.tiling import Scheduler, Tiling
from sass2mlir.tiles.program import Gemm


def prove_tiling(program: Gemm, tiling: Tiling) -> str:
    design = admit(program, tiling)
    sizes = arguments.sizes_of(program, design)
    steps = sizes.steps.value
    has_its_shape = (sizes.rows, sizes.columns) == (program.a.lines, program.b.lines)
    if not has_its_shape or steps * design.depth < program.a.depth:
        raise RefusalError("the kernel is told other sizes than the program's")
    partition: Partition[Number] = Partition(numbers_of(sizes, Sizes), tiling.rows, tiling.columns)
    found = [
        *claims.of_places(partition, math.prod(program.batch)),
        *of_coordinates(partition.coordinates, program.batch),
    ]
    if tiling.scheduler is Scheduler.STREAM_K:
        found += (*claims.of_shares(partition), *claims.of_segments(partition), *claims.of_teams(partition))
    else:
        found += claims.of_whole_tiles(partition, tiling.scheduler is Scheduler.PERSISTENT)
    for claim in found:
        require(claim)
    return f"{sizes.blocks.value} blocks take the {steps} steps of each of {sizes.tiles} tiles, each once"
