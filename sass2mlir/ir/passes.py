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


class Tally:
    """Counts the edits of one kernel, through all its passes, and allows only the first `limit`."""

    def __init__(self, limit: int | None = None) -> None:
        self._limit = limit
        self.offsets: list[int | None] = []  # of each, in the kernel that its pass was given

    @property
    def is_spent(self) -> bool:
        return self._limit is not None and len(self.offsets) >= self._limit

    def allows(self, offset: int | None) -> bool:
        """Ask before each edit. All that a pass does without asking counts as one."""
        if self.is_spent:
            return False
        self.offsets.append(offset)
        return True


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
