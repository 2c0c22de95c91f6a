"""When a branch is taken, and what follows from the threads' not going into a trap."""

import functools

import numpy as np

from sass2mlir.contracts.concurrency.findings import GiveUpError, Rule
from sass2mlir.contracts.concurrency.running.state import Run
from sass2mlir.isa.operation import Operation
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.instructions.operands import is_predicate, is_true
from sass2mlir.machine.threads import Threads


class Trapped(Exception):
    """These inputs abort the kernel, so nothing more happens with them."""


def taken(run: Run, operation: Operation, threads: Threads) -> Array:
    """Whether the guard and the predicates of a branch hold."""
    truths = np.ones(threads.count, np.int64)
    for predicate in (operation.guard, *filter(is_predicate, operation.operands)):
        if not is_true(predicate):
            truths = run.terms.both(truths, run.bank.operand(predicate, threads))
    return run.path.known(truths)


def pass_check(run: Run, index: int, threads: Threads) -> None:
    """It is one choice whether any of them traps."""
    site = run.program.site(index)
    truths = taken(run, site.operation, threads)
    failures = run.conditions(threads, truths if run.plan.paths.checks[index] else run.terms.negated(truths))
    distinct = [1] if failures is None else np.unique(failures).tolist()
    if 1 in distinct and len(run.path.facts) == run.setting.assumptions:
        raise GiveUpError(f"it traps after {site}, whatever the data", site)
    run.trusted.add(Rule.TRAPS)
    if run.path.choose(site, np.array([functools.reduce(run.terms.either, distinct)]).ravel()).any():
        raise Trapped
