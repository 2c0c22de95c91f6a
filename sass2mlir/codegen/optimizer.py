"""Scheduling and allocation together: order the blocks, anneal the hot ones, and find them registers."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.codegen.allocation import coloured, comfortable, count_limit, repair
from sass2mlir.codegen.allocation.colouring import Colouring
from sass2mlir.codegen.allocation.problem import RESERVED, Problem, variables_of
from sass2mlir.codegen.allocation.splitting import with_more_copies
from sass2mlir.codegen.scheduling.annealing import Annealer
from sass2mlir.codegen.scheduling.planner import Aims, Planner
from sass2mlir.errors import RefusalError
from sass2mlir.kernel.budget import allocated
from sass2mlir.kernel.intent import Intent
from sass2mlir.kernel.model import Kernel

# Tuples leave gaps that a count of live registers does not show. These shares are set aside for them in turn.
_MARGINS = (0.03, 0.07, 0.13, 0.25, 1)
_REGISTERS_PER_SCHEDULER = 512  # for each lane
_MOST_WARPS = 16


class Tactics(NamedTuple):
    limit: int | None = None  # the most registers to declare
    seed: int = 0
    sweeps: int = 40  # of annealing
    aims: Aims = Aims()
    may_move: bool = True  # whether annealing may reorder


def optimized(source: Kernel, intent: Intent, tactics: Tactics) -> Intent:
    """The result has no control codes worth keeping. Raises RefusalError if the limit cannot be met."""
    search, colouring = _first_fit(source, intent, tactics)
    # The more warps there are, the likelier it is that one fills a stall.
    stall_cost = 1 / min(_REGISTERS_PER_SCHEDULER // allocated(search.count), _MOST_WARPS)
    for may_move in dict.fromkeys((tactics.may_move, False)):
        annealer = Annealer(
            source, colouring.problem.intent, search.variables, search.planner.names, stall_cost
        )
        annealer.run(tactics.sweeps, search.chance, may_move=may_move, may_flip=True)
        problem = search.problem(annealer.result())
        if result := comfortable(problem, annealer.wishes(), None if may_move else colouring, search.chance):
            return result
    raise AssertionError("the first colouring fits an order that has not changed")


def fitted(source: Kernel, intent: Intent) -> Intent:
    """Registers for values that an edit lets live longer, in another order if no other way is found."""
    return coloured(_first_fit(source, intent, Tactics(aims=Aims(hides_latency=False)))[1])


class _Search:
    def __init__(self, source: Kernel, intent: Intent, tactics: Tactics) -> None:
        self._source, self._intent, self.chance = source, intent, random.Random(tactics.seed)
        self.count = count_limit(source, tactics.limit)
        self.variables, self._lives = variables_of(source, intent)
        self.planner = Planner(source, intent, self.variables, self._lives, tactics.aims)
        self._keeps_order = not tactics.aims.hides_latency

    def problem(self, intent: Intent) -> Problem:
        return Problem(self._source, intent, self.variables, self._lives, self.count)

    def orders(self) -> Iterator[Intent]:
        """The most wanted first."""
        usable = self.count - RESERVED - 1
        limits = [round(usable * (1 - margin)) for margin in _MARGINS]
        for limit in [None, *limits] if self._keeps_order else [*limits, None]:
            yield self._intent if limit is None else self.planner.plan(limit, self.chance)


def _first_fit(source: Kernel, intent: Intent, tactics: Tactics) -> tuple[_Search, Colouring]:
    search = _Search(source, intent, tactics)
    has_room = False  # in some order, for the live values alone
    for order in search.orders():
        problem = search.problem(order)
        if colouring := repair(problem):
            return search, colouring
        has_room = has_room or not problem.is_overfull()
    for split in (
        with_more_copies(search.planner.plan(0, search.chance), search.variables) if has_room else ()
    ):
        search = _Search(source, split, tactics)
        if repair(search.problem(split)):
            return search, next(filter(None, map(repair, map(search.problem, search.orders()))))
    raise RefusalError(f"no order and allocation within {search.count} registers were found")
