"""A test of the scheduler's dependences and of control codes."""

import random
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.ir.passes import Pass, PassResult, option

if TYPE_CHECKING:
    from sass2mlir.ir.routine import Routine


@dataclass(frozen=True)
class Shuffle(Pass):
    """Put each block in a random legal order (tests the scheduler)."""

    name = "shuffle"

    seed: int = option(0, "chooses the order, together with the kernel's name")

    def run(self, routine: "Routine") -> PassResult:
        from sass2mlir.codegen.controls import fresh_controls
        from sass2mlir.codegen.scheduling.shuffling import shuffled

        chance = random.Random(f"{self.seed} {routine.name}")
        edits = routine.recode(
            lambda source, intent: fresh_controls(source, shuffled(source, intent, chance))
        )
        return PassResult(edits, has_controls=True)
