"""What `tune` tries: schedules, allocations and yield patterns."""

import math
import random
from collections.abc import Iterator

from sass2mlir.binary.function import Function
from sass2mlir.ir.passes import Pass
from sass2mlir.kernel.budget import GRANULE, resident_warps
from sass2mlir.launch.model import Dimensions
from sass2mlir.passes.regalloc import Regalloc
from sass2mlir.passes.resched import Resched
from sass2mlir.passes.schedule import Schedule

_WARP = 32
_NEVER = 16  # as a patience: no stall is this long


def recipes(function: Function, blocks: tuple[Dimensions, ...], seed: int) -> Iterator[tuple[Pass, ...]]:
    """An endless seeded stream of pass lists for one kernel, the most promising first."""
    limits = _occupancy_steps(function.register_count, blocks)[:2]
    first = [Schedule(), *(Schedule(max=limit) for limit in limits), Schedule(caution=0), Regalloc()]
    yield from (
        (step,) for step in (*first, Resched(patience=_NEVER, pace=0), Schedule(caution=150, reach=100))
    )
    chance = random.Random(seed)
    while True:
        yield (
            Schedule(
                patience=chance.choice((2, 3, 3, 3, 5, _NEVER)),
                pace=chance.choice((0, 1, 1)),
                max=chance.choice((0, *limits[:1])),
                effort=chance.choice((0, 10, 25, 40)),
                seed=chance.randrange(1000),
                caution=chance.choice((0, 70, 100, 100, 150, 250)),
                reach=chance.choice((10, 30, 30, 100)),
                noise=chance.choice((0, 0, 1, 4)),
            ),
        )


def _occupancy_steps(count: int, blocks: tuple[Dimensions, ...]) -> list[int]:
    """The register counts, highest first, at which one more block fits on a multiprocessor."""
    warps = max((math.ceil(math.prod(block) / _WARP) for block in blocks), default=1)
    steps, resident = [], resident_warps(count) // warps
    for limit in range((count - 1) // GRANULE * GRANULE, 0, -GRANULE):
        if resident_warps(limit) // warps > resident:
            steps.append(limit)
            resident = resident_warps(limit) // warps
    return steps
