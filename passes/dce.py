"""Dead-code elimination, by marking what is needed and erasing the rest."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.ir.passes import Pass, PassResult
from sass2mlir.isa.traits import Trait, traits_of

if TYPE_CHECKING:
    from sass2mlir.ir.ops import Op
    from sass2mlir.ir.routine import Routine


@dataclass(frozen=True)
class Dce(Pass):
    """Remove pure instructions whose results nothing needs."""

    name = "dce"

    def run(self, routine: "Routine") -> PassResult:
        ops = list(routine.ops())
        removable = {op for block in routine.blocks if block.predecessors for op in block.ops if _is_pure(op)}
        needed = routine.needed_by(op for op in ops if op not in removable)
        dead = [op for op in ops if op in removable and needed.isdisjoint(op.results)]
        if dead:
            routine.erase(dead)
        return PassResult(len(dead))


def _is_pure(op: "Op") -> bool:
    """An instruction with no result, such as a NOP, is there for a reason that data flow does not show."""
    computes = traits_of(op.operation) == Trait.PURE and bool(op.operation.effects.writes)
    return computes and not op.pinned and not op.observed
