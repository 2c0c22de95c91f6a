"""A draft follows its source instruction by instruction, and keeps new values in registers of their own.

Those *carriers* are the general registers that the source never names. A draft may exceed the budget, and its
control codes only record what the source waited for: the back end makes a kernel of it.
Contracts verify every claim in it.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sass2mlir.errors import RefusalError
from sass2mlir.isa import text
from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import NAME_OF, RZ, File, Register
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.budget import MAX_REGISTERS, RESERVED_REGISTERS
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.references import references


class Part(NamedTuple):
    """Some of the bytes that an earlier access has moved."""

    giver: int
    start: int
    size: int


class Reuse(NamedTuple):
    load: int
    parts: tuple[Part, ...]  # its bytes, in order


class Drop(NamedTuple):
    store: int
    later: int | None  # the store that writes over it; None if nothing reads those bytes again


class Merge(NamedTuple):
    members: tuple[int, ...]  # adjacent accesses that become one, by rising address


class Line(NamedTuple):
    operation: Operation
    control: Control
    source: int | None  # the instruction that it and its neighbours stand for
    is_copy: bool  # it is that instruction, but for a settled predicate or a code position
    target: int | None  # the line that it names


@dataclass(frozen=True, slots=True)
class Draft:
    lines: tuple[Line, ...]
    starts: dict[int, int]  # by instruction of the source, the first line of its last copy
    test: int = 0  # so many lines choose between the fast path that follows them and the source as it was
    reuses: tuple[Reuse, ...] = ()
    drops: tuple[Drop, ...] = ()
    merges: tuple[Merge, ...] = ()  # on the fast path


class Group(NamedTuple):
    """What stands for one instruction."""

    itself: Operation | None
    before: tuple[Operation, ...] = ()
    after: tuple[Operation, ...] = ()


class Listing:
    """Lines under construction. A position is named by any label, until `lines` resolves them."""

    def __init__(self) -> None:
        self.labels: dict[Hashable, int] = {}
        self._lines: list[tuple[Line, Hashable]] = []

    def label(self, name: Hashable) -> None:
        self.labels[name] = len(self._lines)

    def add(
        self,
        operation: Operation,
        target: Hashable = None,
        source: int | None = None,
        control: Control | None = None,
    ) -> None:
        self._lines.append((Line(operation, control or Control(), source, False, None), target))

    def copy(self, kernel: Kernel, index: int, group: Group, version: Hashable = None) -> None:
        """Its label is `(version, index)`. It names what its source does, in the same version."""
        self.label((version, index))
        named = kernel.analysis(references).targets.get(index)
        target = None if named is None else (version, named)
        control = kernel.instructions[index].control
        for operation in group.before:
            # A new access is waited for at once, so the back end keeps it ahead of whatever may order it.
            is_access = traits_of(operation) is not Trait.PURE
            boards = (0, None) if operation.effects.writes else (None, 0)
            self.add(operation, source=index, control=Control(1, True, *boards) if is_access else Control())
            if is_access:
                self.add(kernel.analysis(_idle), source=index, control=Control(wait=1))
        if group.itself:
            self._lines.append((Line(group.itself, control, index, True, None), target))
        else:
            self.add(kernel.analysis(_idle), source=index, control=Control(control.stall, wait=control.wait))
        for operation in group.after:
            self.add(operation, source=index)

    def lines(self) -> tuple[Line, ...]:
        return tuple(
            line._replace(target=None if to is None else self.labels[to]) for line, to in self._lines
        )

    def starts(self, kernel: Kernel, version: Hashable = None) -> dict[int, int]:
        return {index: self.labels[version, index] for index in range(len(kernel.instructions))}


def carriers_of(kernel: Kernel) -> range:
    first = registers_needed([operation for operation, _, _ in kernel.instructions]) - RESERVED_REGISTERS
    if first >= MAX_REGISTERS - RESERVED_REGISTERS:
        raise RefusalError("no register is left to carry a value in")
    return range(File.R(first), File.R(MAX_REGISTERS - RESERVED_REGISTERS))


def _idle(kernel: Kernel) -> Operation:
    """It holds the waits of an instruction that is gone. Its result is dead, so it will go too."""
    return text.parse(f"MOV {NAME_OF[kernel.analysis(carriers_of)[0]]}, RZ")


def registers_needed(operations: Sequence[Operation]) -> int:
    named: list[Register] = [each for op in operations for each in op.effects.reads + op.effects.writes]
    return max((each + 1 for each in named if each < RZ), default=2) + RESERVED_REGISTERS
