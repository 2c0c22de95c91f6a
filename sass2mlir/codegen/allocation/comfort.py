"""Among the places that are free, those that are also fast: in the right bank, and not just vacated."""

import functools
import random
from collections import defaultdict
from collections.abc import Mapping

from sass2mlir.codegen.allocation.colouring import Colouring
from sass2mlir.codegen.allocation.points import block_points, points, read_point
from sass2mlir.codegen.allocation.problem import Problem
from sass2mlir.codegen.allocation.variables import Group, Variable
from sass2mlir.isa.registers import Register
from sass2mlir.isa.timing.profile import profile_of

# In instructions: how long a register is best left alone after a slow read, and before a slow write.
_AFTER_VARIABLE_READ, _AFTER_MATRIX_READ, _BEFORE_VARIABLE_WRITE = 14, 5, 2
_MOST_DISPLACED = 2
_STRETCH = 256  # points
_MEMORY_WAIT, _WRONG_BANK, _OTHER_WAIT = 4, 2, 1
_WORST = _MEMORY_WAIT + _WRONG_BANK + _OTHER_WAIT


class Comfort:
    """Waiting for a memory access to read costs most, then a bank, and then any other wait."""

    def __init__(self, colouring: Colouring, banks: Mapping[Variable, int]) -> None:
        self._colouring, self._problem, self._banks = colouring, colouring.problem, banks
        self._memory_margins, self._margins = _margins(colouring.problem)
        self._by_stretch: dict[int, set[Variable]] = defaultdict(set)
        for variable in range(len(self._problem.ranges)):
            for stretch in self._stretches(variable):
                self._by_stretch[stretch].add(variable)
        self._near = functools.lru_cache(self._sharing_a_stretch)

    def places(self, group: Group) -> list[Register]:
        """The best place that is free, if any is."""
        best: list[Register] = []
        least = _WORST + 1
        for base in self._colouring.snugly(group):
            if (cost := self._discomfort(group, base, least)) < least:
                best, least = [base], cost
            if not least:
                break
        return best

    def improve(self, chance: random.Random) -> None:
        """Move each group to a better place, displacing a few others if that gives it its bank."""
        colouring = self._colouring
        for group in chance.sample(colouring.movable, len(colouring.movable)):
            base = colouring.remove(group)
            if self._discomfort(group, base):
                base = next(iter(self.places(group)), base)
            wanted = self._in_bank(group)
            places = (place for place in wanted if not self._crowds(group, place, self._memory_margins))
            if base in wanted or not any(self._displace(group, place) for place in places):
                colouring.place(group, base)

    def _discomfort(self, group: Group, base: Register, bound: int = _WORST + 1) -> int:
        """Exact if it is below the bound."""
        cost = _WRONG_BANK * (base not in self._in_bank(group))
        for weight, margins in ((_MEMORY_WAIT, self._memory_margins), (_OTHER_WAIT, self._margins)):
            cost += weight * (cost < bound and self._crowds(group, base, margins))
        return cost

    def _in_bank(self, group: Group) -> range:
        places, bank = self._problem.places(group), self._banks.get(group.members[0][0])
        return places if bank is None else places[(bank - places.start) % 2 :: 2]

    def _crowds(self, group: Group, base: Register, margins: Mapping[Variable, int]) -> bool:
        for member, offset in group.members:
            own, margin = self._problem.ranges[member], margins.get(member, 0)
            residents = self._colouring.residents[base + offset]
            for other in residents.keys() & self._near(member):
                if residents[other] & margin or margins.get(other, 0) & own:
                    return True
        return False

    def _sharing_a_stretch(self, variable: Variable) -> set[Variable]:
        """In a long block a register has thousands of residents, and only these can be near."""
        return set().union(*map(self._by_stretch.__getitem__, self._stretches(variable)))

    def _stretches(self, variable: Variable) -> range:
        where = self._problem.ranges[variable] | self._margins[variable] | self._memory_margins[variable]
        return range((where & -where).bit_length() // _STRETCH, where.bit_length() // _STRETCH + 1)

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


def _margins(problem: Problem) -> tuple[dict[Variable, int], dict[Variable, int]]:
    """The points beside its range at which another value in a variable's register would have to wait.

    First for a memory access to read it, and then for anything else.
    """
    intent, of = problem.intent, problem.variables.of
    memory, others = defaultdict[Variable, int](int), defaultdict[Variable, int](int)
    for number, block in enumerate(intent.blocks):
        first, last = block_points(intent, number)
        for index in range(block.start, block.end):
            step, reading = intent.steps[index], read_point(number, index)
            profile = profile_of(step.operation)
            if profile is None or not (profile.unit.variable or profile.unit.matrix):
                continue
            length = _AFTER_VARIABLE_READ if profile.unit.variable else _AFTER_MATRIX_READ
            after = points(reading + 2, min(reading + 2 * length, last) + 1)
            before = points(max(reading - 2 * _BEFORE_VARIABLE_WRITE, first), reading - 1)
            for value in step.inputs:
                (memory if profile.has_effect else others)[of[value]] |= after
            for value in step.results:
                others[of[value]] |= before | after
    return memory, others
