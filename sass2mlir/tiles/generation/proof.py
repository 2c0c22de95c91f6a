"""z3 proves, on the functions of `schedule`, that a tiling visits each unmasked pair once and no other.

Each claim is about one arbitrary block, tile, step or pair, so its cost does not depend on how many there
are. The steps of a loop are covered by induction.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any

import z3

from sass2mlir.errors import RefusalError
from sass2mlir.tiles.generation import arguments, claims
from sass2mlir.tiles.generation.admission import admit
from sass2mlir.tiles.generation.claims import Claim, Number
from sass2mlir.tiles.generation.schedule import Schedule
from sass2mlir.tiles.generation.tiling import Scheduler, Tiling
from sass2mlir.tiles.program import Attention

_WORK = 20_000_000  # z3's own count, so that machines agree


def prove_tiling(program: Attention, tiling: Tiling) -> str:
    """What was proved, in one line. Raises RefusalError if a claim fails."""
    design = admit(program, tiling)
    words = arguments.words_of(sizes := arguments.sizes_of(program, tiling))
    numbers = arguments.sizes_from(lambda index: Number(z3.IntVal(words[index])))
    schedule = Schedule(numbers, tiling.rows, tiling.keys, design.is_causal)
    for claim in _claims(program, tiling.scheduler, schedule):
        _require(claim)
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
    yield from claims.of_coordinates(schedule, program.batch)
    yield from claims.of_steps(schedule, program.queries, program.keys, program.diagonal)


def _require(claim: Claim) -> None:
    outcome = functools.partial(_outcome, claim.premise)
    if outcome() != z3.sat:
        raise RefusalError(f"nothing meets the premises of the claim that {claim.text}")
    if (found := outcome(z3.Not(claim.conclusion))) != z3.unsat:
        raise RefusalError(f"z3 {'refutes' if found == z3.sat else 'cannot prove'} that {claim.text}")


def _outcome(*formulas: Any) -> Any:
    solver = z3.SimpleSolver()
    solver.set("rlimit", _WORK)
    return solver.check(*formulas)
