"""Registers for SSA values: general, uniform and predicate. Nothing is spilled.

operands   what one instruction asks of its registers
variables  the values that must share a register, and those that must lie side by side
ranges     when each needs its register
problem    where each may lie
colouring  the search for places that do not clash
splitting  copies that free a tuple, where no places are found
comfort    among those, the places that are fast
"""

import dataclasses
import random
from collections.abc import Mapping

from sass2mlir.codegen.allocation.colouring import Colouring
from sass2mlir.codegen.allocation.comfort import Comfort
from sass2mlir.codegen.allocation.operands import demands_of, renamed
from sass2mlir.codegen.allocation.problem import Problem, variables_of
from sass2mlir.codegen.allocation.variables import Group, Variable
from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import IMPLICIT, EncodingError
from sass2mlir.isa.registers import RZ, Register
from sass2mlir.kernel.budget import RESERVED_REGISTERS, register_budget, register_floor
from sass2mlir.kernel.intent import Intent, Step
from sass2mlir.kernel.model import Kernel

_EVICTIONS = 200  # before a search is given up; a search afresh has more in a large kernel


def repair(problem: Problem) -> Colouring | None:
    """From the present registers if that will do, and else afresh."""
    if problem.is_overfull():
        return None
    colouring, chance = Colouring(problem), random.Random(0)
    if colouring.settle(colouring.keep_homes(), colouring.snugly, chance, _EVICTIONS):
        return colouring
    colouring = Colouring(problem)
    groups = colouring.hardest_first()
    return (
        colouring
        if colouring.settle(groups, colouring.snugly, chance, _EVICTIONS + len(groups) // 8)
        else None
    )


def comfortable(
    problem: Problem, banks: Mapping[Variable, int], known: Colouring | None, chance: random.Random
) -> Colouring | None:
    """An allocation that is also fast. `known` is one that fits, to fall back on."""
    colouring = Colouring(problem)
    comfort = Comfort(colouring, banks)
    if problem.is_overfull() or not colouring.settle(
        colouring.hardest_first(), comfort.places, chance, _EVICTIONS
    ):
        if (known := known or repair(problem)) is None:
            return None
        colouring = Colouring(problem)
        comfort = Comfort(colouring, banks)
        for group in colouring.movable:
            colouring.place(group, known.bases[group])
    for _ in range(2):
        comfort.improve(chance)
    return colouring


def scrambled(source: Kernel, intent: Intent, chance: random.Random) -> Intent:
    """A random legal allocation. Where registers are too scarce to start afresh, values move one by one."""
    problem = Problem(source, intent, *variables_of(source, intent), count_limit(source, None))

    def at_random(group: Group) -> list[Register]:
        """Drawing a place for each step would cost more than the whole search."""
        places = list(problem.places(group))
        start = chance.randrange(len(places) or 1)
        return places[start:] + places[:start]

    colouring = Colouring(problem)
    if not colouring.settle(colouring.hardest_first(), at_random, chance, _EVICTIONS):
        colouring = Colouring(problem)
        for group in colouring.keep_homes():
            colouring.pin(group)
        for group in chance.sample(colouring.movable, len(colouring.movable)):
            colouring.remove(group)
            colouring.place(group, next(colouring.free_places(group, at_random(group)), group.home))
    return coloured(colouring)


def count_limit(source: Kernel, wanted: int | None) -> int:
    """The most registers that a rewrite may declare."""
    budget, floor = register_budget(source), register_floor(source)
    if wanted is not None and wanted < floor:
        raise RefusalError(f"the count of {floor} registers also sizes a callee or the pool of USETMAXREG")
    return min(wanted or budget, budget)


def coloured(colouring: Colouring) -> Intent:
    problem = colouring.problem
    intent, source = problem.intent, problem.source
    of_variable = list(map(colouring.register_of, range(len(problem.ranges))))
    registers = tuple(map(of_variable.__getitem__, problem.variables.of))
    steps = tuple(_in_registers(step, registers) for step in intent.steps)
    declared = source.function.register_count
    count = declared if register_floor(source) else max(min(declared, problem.count), _needed(steps))
    if count > problem.count:
        raise RefusalError(f"R{count - RESERVED_REGISTERS - 1} holds a value that cannot be renamed")
    return dataclasses.replace(intent, steps=steps, registers=registers, register_count=count)


def _in_registers(step: Step, registers: tuple[Register, ...]) -> Step:
    effects = step.operation.effects
    wanted = tuple([registers[value] for value in step.inputs + step.results])
    if wanted == effects.reads + effects.writes:
        return step
    try:
        return step._replace(operation=renamed(step.operation, wanted), control=None, word=None)
    except EncodingError as error:
        raise RefusalError(f"a renamed {step.operation.opcode} cannot be encoded: {error}") from None


def _needed(steps: tuple[Step, ...]) -> int:
    accesses = (run.access for step in steps for run in demands_of(step.operation).runs)
    return RESERVED_REGISTERS + max(
        (a.first + a.width for a in accesses if a.first < RZ and a.operand != IMPLICIT), default=0
    )
