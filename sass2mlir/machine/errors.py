"""The ways in which a run stops early."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sass2mlir.machine.site import Site


class EmulationError(Exception):
    """A handler gives the cause, and the thread if one is to blame. The run adds where that happened."""

    def __init__(self, cause: str, thread: int | None = None) -> None:
        super().__init__(cause, thread)
        self.cause = cause
        self.thread = thread
        self.site: Site | None = None
        self.place = ""

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause


class NoMeaningError(EmulationError):
    """The kernel may be right: the emulator does not know what it does."""

    def __init__(self, what: str = "this instruction") -> None:
        super().__init__(f"the emulator has no meaning for {what}")


class FaultError(EmulationError):
    """An access out of bounds or out of alignment, a trap, a jump to nowhere."""


class DeadlockError(EmulationError):
    """Every thread that is left waits, and nothing is under way."""


class StepLimitError(EmulationError):
    """The kernel may be endless."""
