"""A test of lifting and lowering: with no edit between them, the same bytes must come back."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.ir.passes import Pass, PassResult

if TYPE_CHECKING:
    from sass2mlir.ir.routine import Routine


@dataclass(frozen=True)
class Identity(Pass):
    """Lift and emit with no edit."""

    name = "none"

    def run(self, routine: "Routine") -> PassResult:
        return PassResult(edits=0)
