"""A decoded kernel. Instructions are named by index; the offset is sixteen times that."""

from collections.abc import Callable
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
