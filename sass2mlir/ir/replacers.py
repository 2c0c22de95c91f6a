"""A pass that proposes a new kernel for one launch. Importing this module does not import MLIR."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import Numerics
from sass2mlir.launch.model import Launch

if TYPE_CHECKING:
    from sass2mlir.launch.sidecar.model import Binding, Condition, Source
    from sass2mlir.tiles.generation import AnyTiling
    from sass2mlir.tiles.recovery.result import Step


@dataclass(frozen=True, slots=True)
class Account:
    """What the source was found to compute. It crosses between processes, so the program is its text."""

    program: str  # in the `tile` dialect
    summary: str
    domain: "tuple[Condition, ...]"
    method: str
    assumptions: tuple[str, ...]
    witnesses: "Mapping[Step, tuple[int, ...]]"
    inert: tuple[int, ...]
    unreached: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Substitute:
    image: bytes  # a cubin of the new kernel alone
    binding: "Binding"
    tiling: "AnyTiling"
    roundings: tuple[str, ...]  # those that moved

    @property
    def kernel(self) -> str:
        (name,) = self.binding.kernels
        return name


@dataclass(frozen=True, slots=True)
class Proposal:
    account: Account
    substitute: Substitute | None = None
    objection: str = ""  # with no substitute, why the original should stay


@dataclass(frozen=True)
class Replacer(ABC):
    """Like a `Pass`, a frozen dataclass whose fields are its options and whose docstring is its help."""

    name: ClassVar[str]
    needs: ClassVar[Numerics]

    @abstractmethod
    def screen(self, kernel: Kernel) -> str | None:
        """Why the kernel is plainly not of its kind, if a glance shows that."""

    @abstractmethod
    def explain(self, kernel: Kernel, launch: Launch) -> Account:
        """The kernel has passed the standalone contracts. Raises RefusalError if it is not understood."""

    @abstractmethod
    def propose(self, source: "Source", account: Account) -> Proposal:
        """From the account alone. Raises RefusalError for a program that it cannot build."""
