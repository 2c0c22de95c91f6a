"""Gives each group registers that are free while it lives, evicting others where none are.

A group that has often been evicted becomes dear to evict again, which leads the search out of cycles.
"""

import heapq
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from sass2mlir.codegen.allocation.problem import Problem
from sass2mlir.codegen.allocation.variables import Group, Variable
from sass2mlir.isa.registers import FILE_OF, Register

# The places to try for a group, best first. Those that are taken may be among them.
Preference: TypeAlias = Callable[[Group], Iterable[Register]]
_SHORTLIST = 12
_MEMBERS_WEIGHED = 4


class Colouring:
    def __init__(self, problem: Problem) -> None:
        self.problem, self._ranges = problem, problem.ranges
        self.bases: dict[Group, Register] = {}
        self._taken = problem.closed.copy()  # by register: a mask of points
        self.residents: list[dict[Variable, int]] = [{} for _ in FILE_OF]  # with their ranges
        self._end = 1 << max(map(int.bit_length, problem.ranges), default=0)  # a point after all others
        self.movable = [group for group in problem.groups if not group.is_fixed]
        for group in problem.groups:
            if group.is_fixed:
                self.place(group, group.home)

    def register_of(self, variable: Variable) -> Register:
        variables = self.problem.variables
        group = variables.group_of[variable]
        return self.bases.get(group, group.home) + variables.offset_of[variable]

    def fits(self, group: Group, base: Register) -> bool:
        taken, ranges = self._taken, self._ranges
        for member, offset in group.members:  # noqa: SIM110, since this is the allocator's inner loop
            if taken[base + offset] & ranges[member]:
                return False
        return True

    def place(self, group: Group, base: Register) -> None:
        self.bases[group] = base
        for member, offset in group.members:
            self._taken[base + offset] |= self._ranges[member]
            self.residents[base + offset][member] = self._ranges[member]

    def pin(self, group: Group) -> None:
        """Leave a group at home, whatever the rules here say, and with it all that it overlaps there."""
        staying = {group, *self.blockers(group, group.home)}
        self.movable = [other for other in self.movable if other not in staying]
        self.place(group, group.home)

    def remove(self, group: Group) -> Register:
        base = self.bases.pop(group)
        for member, offset in group.members:
            self._taken[base + offset] ^= self.residents[base + offset].pop(member)
        return base

    def free_places(self, group: Group, places: Iterable[Register]) -> Iterator[Register]:
        return (base for base in places if self.fits(group, base))

    def keep_homes(self) -> list[Group]:
        """Leave the groups where they are, the hardest first. Returns those that cannot stay."""
        homeless = []
        for group in self.hardest_first():
            if group.home in self.problem.places(group) and self.fits(group, group.home):
                self.place(group, group.home)
            else:
                homeless.append(group)
        return homeless

    def hardest_first(self) -> list[Group]:
        def difficulty(group: Group) -> tuple[int, int]:
            return len(group.members), sum(self._ranges[member].bit_count() for member, _ in group.members)

        return sorted(self.movable, key=difficulty, reverse=True)

    def settle(
        self, groups: Sequence[Group], prefer: Preference, chance: random.Random, evictions: int
    ) -> bool:
        """Place these groups, in order. False if that takes more than so many evictions."""
        queue = [(rank, rank, group) for rank, group in enumerate(groups)]
        evicted: Counter[Group] = Counter()
        ticket = len(queue)
        while queue:
            _, _, group = heapq.heappop(queue)
            base = next(self.free_places(group, prefer(group)), None)
            if base is None:
                evictions -= 1
                if evictions < 0 or (base := self._cheapest(group, evicted, chance)) is None:
                    return False
                for victim in self.blockers(group, base):
                    self.remove(victim)
                    evicted[victim] += 1
                    ticket += 1
                    heapq.heappush(queue, (-len(victim.members), ticket, victim))
            self.place(group, base)
        return True

    def blockers(self, group: Group, base: Register) -> list[Group]:
        group_of, found = self.problem.variables.group_of, dict[Group, None]()
        for member, offset in group.members:
            if self._taken[base + offset] & (where := self._ranges[member]):
                found |= {
                    group_of[v]: None for v, mask in self.residents[base + offset].items() if mask & where
                }
        return list(found)

    def snugly(self, group: Group) -> list[Register]:
        """The free places, those first that leave the shortest gaps before and after the group."""
        ends = [
            (offset, (where & -where) - 1, where.bit_length())
            for member, offset in group.members[:_MEMBERS_WEIGHED]
            if (where := self._ranges[member])
        ]

        def gaps(base: Register) -> int:
            total = 0
            for offset, earlier, end in ends:
                taken = self._taken[base + offset] | self._end
                later = taken >> end
                total += (later & -later).bit_length() - (taken & earlier).bit_length()
            return total

        return sorted(self.free_places(group, self.problem.places(group)), key=gaps)

    def _cheapest(self, group: Group, evicted: Counter[Group], chance: random.Random) -> Register | None:
        """Of the places where the group would overlap least, and a few others, the cheapest to clear."""
        taken, ranges = self._taken, self._ranges
        overlaps = {
            base: sum(
                [(taken[base + offset] & ranges[member]).bit_count() for member, offset in group.members]
            )
            for base in self.problem.places(group)
        }
        costs = []
        for base in sorted(overlaps, key=lambda base: overlaps[base] * chance.expovariate(1)):
            blockers = self.blockers(group, base)
            if self.problem.is_open(group, base) and not any(other.is_fixed for other in blockers):
                cost = sum(len(other.members) * (1 + evicted[other]) for other in blockers)
                costs.append((cost + chance.random(), base))
                if len(costs) == _SHORTLIST:
                    break
        return min(costs)[1] if costs else None
