"""Copy propagation: moves that change nothing go, and so do those whose users can read the source."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.ir.passes import Pass, PassResult
from sass2mlir.passes.dce import Dce

if TYPE_CHECKING:
    from sass2mlir.ir.routine import Routine


@dataclass(frozen=True)
class Copies(Pass):
    """Remove moves that change nothing or whose users can read the source, and then dead code."""

    name = "copies"

    def run(self, routine: "Routine") -> PassResult:
        from sass2mlir.passes.copies.propagation import propagate  # listing the passes must not load MLIR

        return PassResult(propagate(routine) + Dce().run(routine).edits)
