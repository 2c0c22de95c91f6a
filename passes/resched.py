"""Control codes from scratch, with the order and the registers as they are."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.errors import BadInputError
from sass2mlir.ir.passes import Pass, PassResult, option

if TYPE_CHECKING:
    from sass2mlir.ir.routine import Routine


@dataclass(frozen=True)
class Resched(Pass):
    """Assign stalls, scoreboards, yields and reuse flags afresh."""

    name = "resched"

    patience: int = option(3, "the shortest stall on which arithmetic yields")
    turn: int = option(12, "after this many cycles without a yield, a stall one shorter will do")

    def __post_init__(self) -> None:
        if min(self.patience, self.turn) < 1:
            raise BadInputError("resched: `patience` and `turn` must be at least 1")

    def run(self, routine: "Routine") -> PassResult:
        from sass2mlir.codegen.controls import Style, fresh_controls

        style = Style(patience=self.patience, turn=self.turn)
        edits = routine.recode(lambda source, intent: fresh_controls(source, intent, style))
        return PassResult(edits, has_controls=True)


@dataclass(frozen=True)
class Serialize(Pass):
    """Let each instruction finish before the next issues. A fault that this cures is one of timing."""

    name = "serialize"

    def run(self, routine: "Routine") -> PassResult:
        from sass2mlir.codegen.controls import Style, fresh_controls

        edits = routine.recode(lambda source, intent: fresh_controls(source, intent, Style(is_serial=True)))
        return PassResult(edits, has_controls=True)
