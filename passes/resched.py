"""Control codes from scratch, with the order and the registers as they are."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.errors import BadInputError
from sass2mlir.ir.passes import Pass, PassResult, option

if TYPE_CHECKING:
    from sass2mlir.ir.routine import Routine
    from sass2mlir.kernel.intent import Intent
    from sass2mlir.kernel.model import Kernel


@dataclass(frozen=True)
class Resched(Pass):
    """Assign stalls, scoreboards, yields and reuse flags afresh."""

    name = "resched"

    patience: int = option(3, "the shortest stall on which arithmetic yields")
    pace: int = option(1, "0 lets the hardware, and not a stall, wait for a busy arithmetic pipe")

    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            if value < 0:
                raise BadInputError(f"{self.name}: `{key}` cannot be negative")

    def run(self, routine: "Routine") -> PassResult:
        from sass2mlir.codegen.controls import Style, fresh_controls

        style = Style(patience=self.patience, paces=bool(self.pace))
        edits = routine.recode(
            lambda source, code: fresh_controls(source, self.arranged(source, code), style)
        )
        return PassResult(edits, has_controls=True)

    def arranged(self, source: "Kernel", intent: "Intent") -> "Intent":
        """The order and the registers that the control codes are for."""
        return intent
