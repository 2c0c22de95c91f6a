"""Pairs that fit in neither place: each is fused at its add, and what overwrote its factors is renamed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sass2mlir.codegen.allocation.problem import variables_of
from sass2mlir.codegen.allocation.variables import Variables
from sass2mlir.codegen.blocks import steps_by_block, with_steps
from sass2mlir.codegen.controls import fresh_controls
from sass2mlir.codegen.optimizer import fitted
from sass2mlir.codegen.scheduling.issue import estimated_cycles
from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import File
from sass2mlir.kernel.intent import Intent, Step, Value
from sass2mlir.kernel.model import Kernel


class Stranded(NamedTuple):
    multiply: int  # both are origins
    add: int
    fused: Operation


class Renaming:
    """A stage for `Routine.recode`."""

    def __init__(self, pairs: Sequence[Stranded]) -> None:
        self._pairs = pairs
        self.contracted: list[Stranded] = []

    def __call__(self, source: Kernel, intent: Intent) -> Intent:
        steps = {step.origin: index for index, step in enumerate(intent.steps)}
        variables, _ = variables_of(source, intent)
        by_add = {
            pair.add: pair  # of two products, the later
            for pair in sorted(self._pairs)
            if _factors_can_wait(intent.steps[steps[pair.multiply] : steps[pair.add]], variables)
        }
        # Two factors take one more register than their product did.
        thrifty = {
            add: pair for add, pair in by_add.items() if _is_thrifty(intent.steps[steps[pair.multiply]])
        }
        for chosen in filter(None, (by_add, thrifty if thrifty != by_add else None)):
            try:
                result = fitted(source, _contracted(intent, chosen))
            except RefusalError:
                continue
            # Making room may have cost a new order.
            if _cycles(source, result) <= _cycles(source, intent):
                self.contracted = list(chosen.values())
                return fresh_controls(source, result)
        return intent


def _cycles(source: Kernel, intent: Intent) -> int:
    return estimated_cycles(source, intent, intent.registers)


def _factors_can_wait(steps: Sequence[Step], variables: Variables) -> bool:
    """`steps` run from the multiply to the add. No allocation parts a variable from itself."""

    def place_of(value: Value) -> object:
        variable = variables.of[value]
        return variables.home_of(variable) if variables.group_of[variable].is_fixed else (variable,)

    multiply, *between = steps
    factors = set(map(place_of, multiply.inputs))
    return all(
        step.operation.opcode != "USETMAXREG" and factors.isdisjoint(map(place_of, step.results))
        for step in between
    )


def _is_thrifty(multiply: Step) -> bool:
    effects = multiply.operation.effects
    return (effects.read_mask & File.R.mask).bit_count() <= len(effects.writes)


def _contracted(intent: Intent, by_add: Mapping[int, Stranded]) -> Intent:
    multiplies = {pair.multiply for pair in by_add.values()}

    def contract(steps: Sequence[Step]) -> Iterator[Step]:
        dropped = {step.origin: step for step in steps if step.origin in multiplies}
        for step in steps:
            if step.origin is not None and (pair := by_add.get(step.origin)):
                multiply = dropped[pair.multiply]
                addend = (value for value in step.inputs if value not in multiply.results)
                yield step._replace(
                    operation=pair.fused, control=None, word=None, inputs=(*multiply.inputs, *addend)
                )
            elif step.origin not in dropped:
                yield step

    return with_steps(intent, [list(contract(steps)) for steps in steps_by_block(intent)])
