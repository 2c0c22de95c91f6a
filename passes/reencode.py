"""A test of the encoder."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.ir.passes import Pass, PassResult

if TYPE_CHECKING:
    from sass2mlir.ir.routine import Routine


@dataclass(frozen=True)
class Reencode(Pass):
    """Build every word again from its opcode, modifiers, operands and control code (tests the encoder)."""

    name = "reencode"

    def run(self, routine: "Routine") -> PassResult:
        ops = list(routine.ops())
        for op in ops:
            op.drop_word()
        return PassResult(len(ops))
