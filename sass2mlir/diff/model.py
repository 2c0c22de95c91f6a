"""The differences between two files, as plain data."""

from collections import Counter
from enum import StrEnum
from typing import NamedTuple

from sass2mlir.binary.function import Function


class Aspect(StrEnum):
    """The kinds of change, as `--fail-on` names them."""

    CODE = "code"
    CONTROL = "control"
    RESOURCES = "resources"
    PARAMETERS = "parameters"
    ATTRIBUTES = "attributes"
    DATA = "data"
    KERNELS = "kernels"
    MEMBERS = "members"


class Status(StrEnum):
    CHANGED = "changed"
    ADDED = "added"
    REMOVED = "removed"
    SAME = "same"


class Cause(StrEnum):
    """How two instructions that correspond can differ."""

    OPERATION = "operation"
    TARGET = "target"
    BITS = "bits"  # that the text does not show
    MARKS = "marks"  # the attributes, relocations and jump tables that speak of it
    CONTROL = "control"


class Row(NamedTuple):
    """An instruction of A, of B or of both, by index."""

    a: int | None
    b: int | None
    causes: tuple[Cause, ...] = ()
    notes: tuple[str, ...] = ()  # what neither the text nor the control code shows
    is_moved: bool = False  # only one side has it here, and the other has it elsewhere

    @property
    def kind(self) -> str:
        if self.a is None or self.b is None:
            return "moved" if self.is_moved else "added" if self.a is None else "removed"
        return "control" if self.causes == (Cause.CONTROL,) else "changed" if self.causes else "same"


class Change(NamedTuple):
    """Of anything but an instruction. A side that lacks it has None."""

    aspect: Aspect
    what: str
    a: str | None
    b: str | None


class Figures(NamedTuple):
    """All but the first two are in bytes."""

    instructions: int  # without the padding at the end
    registers: int
    spills: int | None  # stores and loads; None where the toolkit does not mark them
    shared: int
    stack: int
    size: int


class Side(NamedTuple):
    function: Function
    member: str | None
    figures: Figures


class KernelDiff(NamedTuple):
    a: Side | None
    b: Side | None
    rows: tuple[Row, ...] = ()  # all the instructions, unless none of them differs
    changes: tuple[Change, ...] = ()

    @property
    def latest(self) -> Side:
        side = self.b or self.a
        assert side
        return side

    @property
    def status(self) -> Status:
        if not (self.a and self.b):
            return Status.ADDED if self.b else Status.REMOVED
        return Status.CHANGED if self.aspects else Status.SAME

    @property
    def aspects(self) -> set[Aspect]:
        if not (self.a and self.b):
            return {Aspect.KERNELS}
        found = {change.aspect for change in self.changes}
        holds = {
            Aspect.CODE: any(row.kind not in ("same", "control") for row in self.rows),
            Aspect.CONTROL: any(Cause.CONTROL in row.causes for row in self.rows),
            Aspect.RESOURCES: self.a.figures[1:-1] != self.b.figures[1:-1],
        }
        return found | {aspect for aspect, is_so in holds.items() if is_so}

    @property
    def counts(self) -> dict[str, int]:
        """Of the instructions that differ. One that moved has two rows."""
        kinds = Counter(row.kind for row in self.rows)
        kinds["moved"] //= 2
        return {kind: kinds[kind] for kind in ("added", "removed", "changed", "moved", "control")}


class SharedChanges(NamedTuple):
    """Of what belongs to a whole cubin, or with no member to the whole file."""

    member: str | None
    changes: tuple[Change, ...]


class Diff(NamedTuple):
    kernels: tuple[KernelDiff, ...]
    shared: tuple[SharedChanges, ...]

    @property
    def aspects(self) -> set[Aspect]:
        found = {change.aspect for each in self.shared for change in each.changes}
        return found.union(*(kernel.aspects for kernel in self.kernels))
