"""An instruction in its place, and the two stages in which it gets its meaning."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from sass2mlir.binary.function import Function
from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import WORD_BYTES, Operation
from sass2mlir.isa.text import spell
from sass2mlir.machine.threads import Threads

if TYPE_CHECKING:
    from sass2mlir.machine.state import Machine


class Site(NamedTuple):
    function: Function
    offset: int  # in the function's text
    address: int  # as the program counter has it
    operation: Operation  # with its relocation applied
    control: Control

    @property
    def next(self) -> int:
        return self.address + WORD_BYTES

    def __str__(self) -> str:
        return f"{self.offset:#06x} `{spell(self.operation)}`"


# Runs an instruction for the threads whose guard holds. There is at least one, and they may be of several
# warps and blocks. Unless it tells the scheduler otherwise, they go on to the next instruction.
Handler: TypeAlias = Callable[["Machine", Threads], None]
# Reads the modifiers and operands, once. Raises NoMeaningError for any that it does not know.
Preparer: TypeAlias = Callable[[Site], Handler]
