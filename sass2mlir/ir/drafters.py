"""A pass that needs evidence about addresses. Importing this module imports neither MLIR nor z3."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from sass2mlir.ir.passes import PassResult
from sass2mlir.kernel.draft import Draft
from sass2mlir.kernel.model import Kernel

if TYPE_CHECKING:
    from sass2mlir.traffic.setting import Setting


@dataclass(frozen=True)
class Drafter(ABC):
    """Like a `Pass`, a frozen dataclass whose fields are its options and whose docstring is its help."""

    name: ClassVar[str]
    needs: ClassVar[None] = None  # no rounding moves
    holds_for_every_launch: ClassVar[bool] = False  # then it is told nothing of them, and needs no sidecar

    @abstractmethod
    def drafts(self, kernel: Kernel, setting: "Setting") -> Iterator[tuple[Draft | None, PassResult]]:
        """The boldest first: the next is for when one does not fit the registers. None is no change."""
