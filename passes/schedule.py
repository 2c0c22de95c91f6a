"""Order, registers and control codes afresh."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.errors import BadInputError
from sass2mlir.ir.passes import option
from sass2mlir.passes.regalloc import Regalloc

if TYPE_CHECKING:
    from sass2mlir.codegen.optimizer import Tactics


@dataclass(frozen=True)
class Schedule(Regalloc):
    """Reorder each block against the timing model, then allocate its registers and assign its controls."""

    name = "schedule"

    caution: int = option(
        150, "the percentage of each typical latency to hide; 0 leaves loads where they are"
    )
    reach: int = option(100, "cycles by which an instruction that takes a register may be early")
    noise: int = option(0, "cycles by which each deadline is blurred, by the seed")

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.caution, self.reach, self.noise) < 0:
            raise BadInputError("schedule: `caution`, `reach` and `noise` cannot be negative")

    def _tactics(self) -> "Tactics":
        from sass2mlir.codegen.scheduling.planner import Aims

        aims = Aims(bool(self.caution), (self.caution or 100) / 100, self.reach, self.noise)
        return super()._tactics()._replace(aims=aims, may_move=True)
