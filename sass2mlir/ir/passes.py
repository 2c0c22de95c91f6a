"""What a pass is. Importing this module does not import MLIR."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeVar

from sass2mlir.kernel.numerics import Grant

if TYPE_CHECKING:
    from sass2mlir.ir.routine import Routine

_T = TypeVar("_T")


class Declined(NamedTuple):
    """An edit that a pass saw and did not make."""

    offset: int  # in the kernel that the pass was given
    reason: str


class PassResult(NamedTuple):
    edits: int
    declined: tuple[Declined, ...] = ()
    has_controls: bool = False  # the pass has assigned every control code, so that none is to be mended
    unaliased: range | None = None  # shared addresses where, it assumes, no thread reads what another wrote


def option(default: _T, doc: str) -> _T:
    """A field of a pass, which the command line sets as in `pad{seed=3}`."""
    return field(default=default, metadata={"doc": doc})


@dataclass(frozen=True)
class Pass(ABC):
    """A frozen dataclass whose fields are its options and whose docstring is its help.

    A bad option raises BadInputError in `__post_init__`. A kernel that the pass does not model raises
    RefusalError in `run`. The pass calls no contract: the transaction checks whatever it leaves.
    """

    name: ClassVar[str]
    needs: ClassVar[Grant | None] = None

    @abstractmethod
    def run(self, routine: "Routine") -> PassResult: ...
