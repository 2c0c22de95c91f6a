"""z3 proves, on the functions of `schedule`, that a tiling visits each unmasked pair once and no other.

Each claim is about one arbitrary block, tile, step or pair, so its cost does not depend on how many there
are. The steps of a loop are covered by induction.
"""

import math
from collections.abc import Iterator

from sass2mlir.tiles.generation.attention import arguments, claims
from sass2mlir.tiles.generation.attention.admission import admit
from sass2mlir.tiles.generation.attention.schedule import Schedule, Sizes
from sass2mlir.tiles.generation.attention.tiling import Scheduler, Tiling
from sass2mlir.tiles.generation.claims import Claim, Number, numbers_of, of_coordinates, require
from sass2mlir.tiles.program import Attention


def prove_tiling(program: Attention, tiling: Tiling) -> str:
    design = admit(program, tiling)
    sizes = arguments.sizes_of(program, tiling)
    schedule: Schedule[Number] = Schedule(
        numbers_of(sizes, Sizes), tiling.rows, tiling.keys, design.is_causal
    )
    for claim in _claims(program, tiling.scheduler, schedule):
        require(claim)
    mask = "" if program.diagonal is None else f", j <= i + {program.diagonal}"
    return (
        f"{sizes.tiles} tiles of {tiling.rows} rows, each taken once, in steps of {tiling.keys} keys, visit "
        f"exactly the pairs with i < {program.queries}, j < {program.keys}{mask}, each once"
    )


def _claims(program: Attention, scheduler: Scheduler, schedule: Schedule[Number]) -> Iterator[Claim]:
    by_scheduler = {
        Scheduler.SINGLE: claims.of_single_tiles,
        Scheduler.STATIC: claims.of_the_static_order,
        Scheduler.DYNAMIC: claims.of_the_counter,
    }
    yield from by_scheduler[scheduler](schedule)
    yield from claims.of_places(schedule, program.queries, math.prod(program.batch))
    yield from of_coordinates(schedule.coordinates, program.batch)
    yield from claims.of_steps(schedule, program.queries, program.keys, program.diagonal)
