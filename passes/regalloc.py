"""Registers afresh, for speed or for occupancy."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.errors import BadInputError
from sass2mlir.ir.passes import option
from sass2mlir.kernel.budget import MAX_REGISTERS
from sass2mlir.passes.resched import Resched

if TYPE_CHECKING:
    from sass2mlir.kernel.intent import Intent
    from sass2mlir.kernel.model import Kernel

_FEWEST_REGISTERS = 4  # R0, R1 and the two that are reserved


@dataclass(frozen=True)
class Regalloc(Resched):
    """Allocate registers with banks and reuse in mind. The order changes only if `max` needs it."""

    name = "regalloc"

    max: int = option(0, "the most registers to declare; 0 keeps the kernel's occupancy")
    effort: int = option(25, "sweeps of the search for banks and reuse in hot blocks")
    seed: int = option(0, "of that search")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max and not _FEWEST_REGISTERS <= self.max <= MAX_REGISTERS:
            raise BadInputError(
                f"{self.name}: `max` must lie between {_FEWEST_REGISTERS} and {MAX_REGISTERS}"
            )

    def arranged(self, source: "Kernel", intent: "Intent") -> "Intent":
        from sass2mlir.codegen.optimizer import KEEPING_ORDER, optimized

        return optimized(
            source, intent, KEEPING_ORDER._replace(limit=self.max or None, seed=self.seed, sweeps=self.effort)
        )
