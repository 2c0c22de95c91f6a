"""From SSA values to what is allocated.

The values that an edge passes, or a guarded write may keep, are one *variable* with their result.
The variables that tuples join are one *group*, which moves as a whole.
"""

from dataclasses import dataclass, field
from typing import TypeAlias

from sass2mlir.codegen.allocation.operands import demands_of
from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.registers import FILE_OF, File, Register
from sass2mlir.kernel.intent import Intent, Step, Value

Variable: TypeAlias = int


@dataclass(slots=True, eq=False)
class Group:
    file: File
    home: Register  # where its offset 0 lies now
    members: list[tuple[Variable, int]] = field(default_factory=list)  # each with its offset
    width: int = 1
    alignment: int = 1  # it may move by multiples of this
    is_fixed: bool = False


class Variables:
    def __init__(self, intent: Intent) -> None:
        self._parent = list(range(len(intent.registers)))
        self._offset = [0] * len(intent.registers)  # from the parent's register
        for block in intent.blocks:
            for edge in block.edges:
                for value, argument in zip(edge.values, intent.blocks[edge.block].arguments, strict=True):
                    self._join(value, argument, 0, None)
        for step in intent.steps:
            self._join_operands(step)
        self.of: list[Variable] = []  # by value
        self.group_of: list[Group] = []  # by variable
        self.offset_of: list[int] = []
        self.groups = self._gather(intent)
        self._constrain(intent)

    def home_of(self, variable: Variable) -> Register:
        return self.group_of[variable].home + self.offset_of[variable]

    def _join_operands(self, step: Step) -> None:
        demands, values = demands_of(step.operation), step.inputs + step.results
        for old, result in zip(step.olds, step.results, strict=False):
            self._join(old, result, 0, step)
        for read, written in demands.ties:
            self._join(values[read], values[written], 0, step)
        for run, _ in demands.tuples:
            for place in range(run.start + 1, run.stop) if not run.is_rigid else ():
                self._join(values[run.start], values[place], place - run.start, step)

    def _find(self, value: Value) -> tuple[Value, int]:
        """The root of the value's group, and how many registers above it the value lies."""
        parent, offset, total = self._parent, self._offset, 0
        while (above := parent[value]) != value:
            offset[value] += offset[above]
            parent[value] = parent[above]
            total += offset[value]
            value = parent[value]
        return value, total

    def _join(self, first: Value, second: Value, distance: int, step: Step | None) -> None:
        (root, low), (other, high) = self._find(first), self._find(second)
        if root != other:
            self._parent[other], self._offset[other] = root, low + distance - high
        elif high - low != distance:
            places = [step.origin * WORD_BYTES] if step and step.origin is not None else []
            raise RefusalError("a value would have to lie in two registers, and no copy is inserted", *places)

    def _gather(self, intent: Intent) -> list[Group]:
        places = list(map(self._find, range(len(intent.registers))))
        lowest: dict[Value, int] = {}
        for root, offset in places:
            lowest[root] = min(offset, lowest.get(root, offset))
        groups: dict[Value, Group] = {}
        numbers: dict[tuple[Value, int], Variable] = {}
        for place, register in zip(places, intent.registers, strict=True):
            if place not in numbers:
                root, offset = place[0], place[1] - lowest[place[0]]
                if root not in groups:
                    groups[root] = Group(FILE_OF[register], register - offset)
                group, numbers[place] = groups[root], len(numbers)
                group.members.append((numbers[place], offset))
                group.width = max(group.width, offset + 1)
                self.group_of.append(group)
                self.offset_of.append(offset)
            self.of.append(numbers[place])
        return list(groups.values())

    def _constrain(self, intent: Intent) -> None:
        for step in intent.steps:
            demands, values = demands_of(step.operation), step.inputs + step.results
            for run, alignment in demands.tuples:
                if not run.is_rigid:
                    group = self.group_of[self.of[values[run.start]]]
                    group.alignment = max(group.alignment, alignment)
            for place in demands.rigid:
                self.group_of[self.of[values[place]]].is_fixed = True
        for value in intent.blocks[0].arguments:  # what a register holds at entry is in no other
            self.group_of[self.of[value]].is_fixed = True
