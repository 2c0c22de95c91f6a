"""Registers afresh, for speed or for occupancy."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.errors import BadInputError
from sass2mlir.ir.passes import Pass, PassResult, option
from sass2mlir.kernel.budget import MAX_REGISTERS

if TYPE_CHECKING:
    from sass2mlir.codegen.optimizer import Tactics
    from sass2mlir.ir.routine import Routine
    from sass2mlir.kernel.intent import Intent
    from sass2mlir.kernel.model import Kernel

_FEWEST_REGISTERS = 4  # R0, R1 and the two that are reserved


@dataclass(frozen=True)
class Regalloc(Pass):
    """Allocate registers with banks and reuse in mind. The order changes only if `max` needs it."""

    name = "regalloc"

    max: int = option(0, "the most registers to declare; 0 keeps the kernel's occupancy")
    effort: int = option(40, "sweeps of the search for banks and reuse in hot blocks")
    seed: int = option(0, "of that search")
    patience: int = option(3, "the shortest stall on which arithmetic yields")

    def __post_init__(self) -> None:
        if self.max and not _FEWEST_REGISTERS <= self.max <= MAX_REGISTERS:
            raise BadInputError(
                f"{self.name}: `max` must lie between {_FEWEST_REGISTERS} and {MAX_REGISTERS}"
            )
        if self.effort < 0 or self.patience < 1:
            raise BadInputError(f"{self.name}: `effort` must be at least 0, and `patience` at least 1")

    def run(self, routine: "Routine") -> PassResult:
        return PassResult(routine.recode(self._recoded), has_controls=True)

    def _recoded(self, source: "Kernel", intent: "Intent") -> "Intent":
        from sass2mlir.codegen.controls import Style, fresh_controls
        from sass2mlir.codegen.optimizer import optimized

        return fresh_controls(
            source, optimized(source, intent, self._tactics()), Style(patience=self.patience)
        )

    def _tactics(self) -> "Tactics":
        from sass2mlir.codegen.optimizer import Tactics
        from sass2mlir.codegen.scheduling.planner import Aims

        return Tactics(self.max or None, self.seed, self.effort, Aims(hides_latency=False), may_move=False)
