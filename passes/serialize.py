"""The slowest safe control codes, for debugging."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.ir.passes import Pass, PassResult

if TYPE_CHECKING:
    from sass2mlir.ir.routine import Routine


@dataclass(frozen=True)
class Serialize(Pass):
    """Let each instruction finish before the next issues. A fault that this cures is one of timing."""

    name = "serialize"

    def run(self, routine: "Routine") -> PassResult:
        from sass2mlir.codegen.controls import Style, fresh_controls

        edits = routine.recode(lambda source, intent: fresh_controls(source, intent, Style(is_serial=True)))
        return PassResult(edits, has_controls=True)
