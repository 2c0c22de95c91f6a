"""From a draft to a kernel. No command line names this pass: the transaction applies it to every draft."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.ir.passes import PassResult
from sass2mlir.passes.copies import Copies
from sass2mlir.passes.dce import Dce
from sass2mlir.passes.schedule import Schedule

if TYPE_CHECKING:
    from sass2mlir.ir.routine import Routine


@dataclass(frozen=True)
class Finish(Schedule):
    """Remove what the draft no longer needs, and give the rest an order, registers and control codes."""

    name = "finish"

    def run(self, routine: "Routine") -> PassResult:
        Dce().run(routine)
        Copies().run(routine)
        return super().run(routine)
