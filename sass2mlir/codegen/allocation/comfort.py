"""Among the places that are free, those that are also fast: in the right bank, and not just vacated."""

import random
from collections.abc import Iterator, Mapping, Sequence

from sass2mlir.codegen.allocation.colouring import Colouring
from sass2mlir.codegen.allocation.problem import Problem
from sass2mlir.codegen.allocation.points import block_points, points, read_point
from sass2mlir.codegen.allocation.variables import Group, Variable
from sass2mlir.isa.registers import Register
from sass2mlir.isa.timing.profile import profile_of

# In instructions: how long a register is best left alone after a slow read, and before a slow write.
_AFTER_VARIABLE_READ, _AFTER_MATRIX_READ, _BEFORE_VARIABLE_WRITE = 14, 5, 2
_MOST_DISPLACED = 2


class Comfort:
    def __init__(self, colouring: Colouring, banks: Mapping[Variable, int]) -> None:
        self._colouring, self._problem, self._banks = colouring, colouring.problem, banks
        self._margins = _margins(colouring.problem)

    def places(self, group: Group) -> Iterator[Register]:
        free, wanted = self._colouring.snugly(group), self._in_bank(group)
        yield from self._calm_first(group, [base for base in free if base in wanted])
        yield from free

    def improve(self, chance: random.Random) -> None:
        """Move the groups that are in the wrong bank or crowd a neighbour, displacing a few others at need."""
        colouring = self._colouring
        for group in chance.sample(colouring.movable, len(colouring.movable)):
            base, wanted = colouring.remove(group), self._in_bank(group)
            if base in wanted and self._is_calm(group, base):
                colouring.place(group, base)
            elif (
                free := next(colouring.free_places(group, self._calm_first(group, wanted)), None)
            ) is not None:
                colouring.place(group, free)
            elif not any(self._displace(group, place) for place in wanted):
                colouring.place(group, base)

    def _in_bank(self, group: Group) -> range:
        places, bank = self._problem.places(group), self._banks.get(group.members[0][0])
        return places if bank is None else places[(bank - places.start) % 2 :: 2]

    def _calm_first(self, group: Group, places: Sequence[Register]) -> Iterator[Register]:
        yield from (base for base in self._colouring.free_places(group, places) if self._is_calm(group, base))
        yield from places

    def _is_calm(self, group: Group, base: Register) -> bool:
        ranges, margins = self._problem.ranges, self._margins
        for member, offset in group.members:
            own, wide = ranges[member], ranges[member] | margins.get(member, 0)
            for other, where in self._colouring.residents[base + offset].items():
                if where & wide or margins.get(other, 0) & own:
                    return False
        return True

    def _displace(self, group: Group, base: Register) -> bool:
        """Take a place, if those who are there find others in their own banks."""
        colouring = self._colouring
        blockers = colouring.blockers(group, base)
        if len(blockers) > _MOST_DISPLACED or any(other.is_fixed or other.width > 1 for other in blockers):
            return False
        if not self._problem.is_open(group, base):
            return False
        homes = {other: colouring.remove(other) for other in blockers}
        colouring.place(group, base)
        for other in blockers:
            if (free := next(colouring.free_places(other, self._in_bank(other)), None)) is None:
                for moved in (group, *blockers[: blockers.index(other)]):
                    colouring.remove(moved)
                for displaced, home in homes.items():
                    colouring.place(displaced, home)
                return False
            colouring.place(other, free)
        return True


def _margins(problem: Problem) -> dict[Variable, int]:
    """The points beside its range at which another value in a variable's register would have to wait."""
    intent, of = problem.intent, problem.variables.of
    margins: dict[Variable, int] = {}
    for number, block in enumerate(intent.blocks):
        first, last = block_points(intent, number)
        for index in range(block.start, block.end):
            step, reading = intent.steps[index], read_point(number, index)
            profile = profile_of(step.operation)
            if profile is None or not (profile.unit.variable or profile.unit.matrix):
                continue
            length = _AFTER_VARIABLE_READ if profile.unit.variable else _AFTER_MATRIX_READ
            after = points(reading, min(reading + 2 * length, last))
            before = points(max(reading - 2 * _BEFORE_VARIABLE_WRITE, first), reading)
            for value in step.inputs:
                margins[of[value]] = margins.get(of[value], 0) | after
            for value in step.results:
                margins[of[value]] = margins.get(of[value], 0) | before | after
    return margins
