"""A decoded kernel. Instructions are named by index; the offset is sixteen times that."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, cast

from sass2mlir.binary.function import Function
from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import Operation

_T = TypeVar("_T")


class Instruction(NamedTuple):
    operation: Operation
    control: Control
    word: int


@dataclass(frozen=True, eq=False)
class Kernel:
    function: Function
    instructions: tuple[Instruction, ...]
    _analyses: dict[object, Any] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        return self.function.name

    def analysis(self, compute: "Callable[[Kernel], _T]") -> _T:
        """Run an analysis once. A kernel never changes, so its results never go stale."""
        if compute not in self._analyses:
            self._analyses[compute] = compute(self)
        return cast(_T, self._analyses[compute])


class Pin(NamedTuple):
    """A reason why code may not move, and the instructions that give it."""

    reason: str
    indices: tuple[int, ...]


class References(NamedTuple):
    """The instructions that name a code position inside their own function."""

    # Branches, BSSY, calls, LEPC, WARPSYNC.COLLECTIVE and the MOVs of return addresses, to what they name.
    targets: Mapping[int, int]
    # Indirect branches, to the entries of their jump table in the table's own order.
    tables: Mapping[int, tuple[int, ...]]
    # RET.REL, BRX and indirect CALL.REL: their field aims at offset 0, wherever they stand.
    anchored: frozenset[int]
    # Indirect branches, to the byte offset of their table in `Function.constants`. Two may share one.
    table_offsets: Mapping[int, int]
    # Instructions whose relocation names a position in this function. They are not among `targets`.
    relocated: Mapping[int, int]
    # Where a position is named in a way that cannot be fixed up. The graph is known all the same.
    pins: tuple[Pin, ...]
