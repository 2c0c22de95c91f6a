"""Scheduling and allocation together: order the blocks, anneal the hot ones, and find them registers."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.codegen.allocation import coloured, comfortable, count_limit, repair
from sass2mlir.codegen.allocation.colouring import Colouring
from sass2mlir.codegen.allocation.problem import Problem, variables_of
from sass2mlir.codegen.allocation.splitting import with_more_copies
from sass2mlir.codegen.scheduling.annealing import Annealer
from sass2mlir.codegen.scheduling.issue import estimated_cycles
from sass2mlir.codegen.scheduling.planner import Aims, Planner
from sass2mlir.errors import RefusalError
from sass2mlir.kernel.budget import RESERVED_REGISTERS
from sass2mlir.kernel.intent import Intent
from sass2mlir.kernel.model import Kernel

# Tuples leave gaps that a count of live registers does not show. These shares are set aside for them in turn.
_MARGINS = (0.03, 0.07, 0.13, 0.25, 1)


class Tactics(NamedTuple):
    limit: int | None = None  # the most registers to declare
    seed: int = 0
    sweeps: int = 25  # of annealing
    aims: Aims = Aims()
    may_move: bool = True  # whether annealing may reorder


KEEPING_ORDER = Tactics(aims=Aims(hides_latency=False), may_move=False)


def optimized(source: Kernel, intent: Intent, tactics: Tactics) -> Intent:
    """The result has no control codes worth keeping. Raises RefusalError if the limit cannot be met."""
    search, fit = _first_fit(source, intent, tactics)
    for may_move in (True, False) if tactics.may_move else (False,):
        annealer = Annealer(source, fit.problem.intent, search.variables, search.planner.names)
        annealer.run(tactics.sweeps, search.chance, may_move=may_move)
        problem = search.problem(annealer.result())
        if colouring := comfortable(problem, annealer.wishes(), None if may_move else fit, search.chance):
            return coloured(colouring)
    return coloured(fit)


def fitted(source: Kernel, intent: Intent) -> Intent:
    """Registers for values that an edit lets live longer, in another order if no other way is found."""
    return coloured(_first_fit(source, intent, KEEPING_ORDER)[1])


class _Search:
    def __init__(self, source: Kernel, intent: Intent, tactics: Tactics) -> None:
        self._source, self._intent, self.chance = source, intent, random.Random(tactics.seed)
        self._keeps_order = not tactics.aims.hides_latency
        self.count = count_limit(source, tactics.limit)
        self.variables, self._lives = variables_of(source, intent)
        self.planner = Planner(source, intent, self.variables, self._lives, tactics.aims)
        self.has_room = False  # whether, in some order, the live values alone were few enough

    def problem(self, intent: Intent) -> Problem:
        return Problem(self._source, intent, self.variables, self._lives, self.count)

    def present_fit(self) -> Colouring | None:
        return self._fit(self._intent)

    def best_fit(self) -> Colouring | None:
        present = self.present_fit()
        if present and self._keeps_order:
            return present
        bound = self._cycles(self._intent) if present else None
        for order in self._orders():
            if bound is not None and self._cycles(order) > bound:  # tighter orders are slower still
                break
            if colouring := self._fit(order):
                return colouring
        return present

    def _orders(self) -> Iterator[Intent]:
        usable = self.count - RESERVED_REGISTERS - 1
        return (self.planner.plan(round(usable * (1 - margin)), self.chance) for margin in _MARGINS)

    def _cycles(self, order: Intent) -> int:
        return estimated_cycles(self._source, order, self.planner.names)

    def _fit(self, order: Intent) -> Colouring | None:
        problem = self.problem(order)
        self.has_room = self.has_room or not problem.is_overfull()
        return repair(problem)


def _first_fit(source: Kernel, intent: Intent, tactics: Tactics) -> tuple[_Search, Colouring]:
    search = _Search(source, intent, tactics)
    if colouring := search.best_fit():
        return search, colouring
    if search.has_room:
        for split in with_more_copies(search.planner.plan(0, search.chance), search.variables):
            # It is in the thriftiest order, which is the slowest.
            search = _Search(source, split, tactics._replace(aims=tactics.aims._replace(hides_latency=True)))
            if search.present_fit() and (colouring := search.best_fit()):
                return search, colouring
    raise RefusalError(f"no order and allocation within {search.count} registers were found")
