"""Order, registers and control codes afresh."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.ir.passes import option
from sass2mlir.passes.regalloc import Regalloc

if TYPE_CHECKING:
    from sass2mlir.kernel.intent import Intent
    from sass2mlir.kernel.model import Kernel


@dataclass(frozen=True)
class Schedule(Regalloc):
    """Reorder each block against the timing model, then allocate its registers and assign its controls."""

    name = "schedule"

    caution: int = option(
        100, "the percentage of each typical latency to hide; 0 leaves loads where they are"
    )
    reach: int = option(30, "cycles by which an instruction that takes a register may be early")
    noise: int = option(0, "cycles by which the seed blurs each deadline")

    def arranged(self, source: "Kernel", intent: "Intent") -> "Intent":
        from sass2mlir.codegen.optimizer import Tactics, optimized
        from sass2mlir.codegen.scheduling.planner import Aims

        aims = Aims(bool(self.caution), (self.caution or 100) / 100, self.reach, self.noise)
        return optimized(source, intent, Tactics(self.max or None, self.seed, self.effort, aims))
