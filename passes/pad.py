"""A test of the emitter: it moves code without changing what the code does."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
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
        places = list(_places(routine))
        count = min(len(places), max(1, len(places) // self.every))
        nop = codec.build("NOP", (), ())
        for op in random.Random(f"{self.seed} {routine.name}").sample(places, count):
            op.insert_before(nop)
        return PassResult(count)


def _places(routine: "Routine") -> "Iterator[Op]":
    """The instructions that a NOP may precede.

    Never a block's first: targets and return sites go on naming the instruction that they named. Never in
    unreachable code, such as the padding at the end, where a NOP would test nothing.
    """
    for block in routine.blocks:
        if block.predecessors:
            yield from (op for before, op in pairwise(block.ops) if not _is_grouped(before))


def _is_grouped(op: "Op") -> bool:
    """Under a yield the reuse bits are a group code, which speaks of the instruction that follows."""
    control = op.control
    return control is not None and control.yields and bool(control.reuse)
