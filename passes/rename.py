"""A test of the allocator's constraints and of control codes."""

import random
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.ir.passes import Pass, PassResult, option

if TYPE_CHECKING:
    from sass2mlir.ir.routine import Routine


@dataclass(frozen=True)
class Rename(Pass):
    """Give the values a random legal allocation (tests the allocator)."""

    name = "rename"

    seed: int = option(0, "chooses the registers, together with the kernel's name")

    def run(self, routine: "Routine") -> PassResult:
        from sass2mlir.codegen.allocation import scrambled
        from sass2mlir.codegen.controls import fresh_controls

        chance = random.Random(f"{self.seed} {routine.name}")
        edits = routine.recode(
            lambda source, intent: fresh_controls(source, scrambled(source, intent, chance))
        )
        return PassResult(edits, has_controls=True)
