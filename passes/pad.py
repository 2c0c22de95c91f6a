"""A test of the emitter: it moves code without changing what the code does."""

import random
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from sass2mlir.errors import BadInputError
from sass2mlir.ir.passes import Pass, PassResult, option
from sass2mlir.isa import codec

if TYPE_CHECKING:
    from sass2mlir.ir.ops import Op
    from sass2mlir.ir.routine import Routine


@dataclass(frozen=True)
class Pad(Pass):
    """Insert NOPs at seeded places, so that code positions move (tests the emitter)."""

    name = "pad"

    seed: int = option(0, "chooses the places, together with the kernel's name")
    every: int = option(16, "one NOP for this many places that could take one, and at least one a kernel")

    def __post_init__(self) -> None:
        if self.every < 1:
            raise BadInputError(f"pad: `every` must be at least 1, not {self.every}")

    def run(self, routine: "Routine") -> PassResult:
        # Never before a block's first instruction: targets and return sites go on naming what they named.
        # Never in unreachable code, such as the padding at the end, where a NOP would test nothing.
        blocks = [block for block in routine.blocks if block.predecessors]
        places = [(number, index) for number, block in enumerate(blocks) for index in range(1, block.size)]
        count = min(len(places), max(1, len(places) // self.every))
        chosen = sorted(random.Random(f"{self.seed} {routine.name}").sample(places, count))
        nop, edits = codec.build("NOP", (), ()), 0
        for number, group in groupby(chosen, key=lambda place: place[0]):
            indices = [index for _, index in group]
            previous = blocks[number].ops_at(*(index - 1 for index in indices))
            for before, op in zip(previous, blocks[number].ops_at(*indices), strict=True):
                if not _is_grouped(before) and routine.tally.allows(op.offset):
                    op.insert_before(nop)
                    edits += 1
        return PassResult(edits)


def _is_grouped(op: "Op") -> bool:
    """Under a yield the reuse bits are a group code, which speaks of the instruction that follows."""
    control = op.control
    return control is not None and control.yields and bool(control.reuse)
