"""Dead-code elimination, by marking what is needed and erasing the rest."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.ir.passes import Pass, PassResult, Tally
from sass2mlir.isa.traits import Trait, traits_of

if TYPE_CHECKING:
    from sass2mlir.ir.ops import Op
    from sass2mlir.ir.routine import Routine


@dataclass(frozen=True)
class Dce(Pass):
    """Remove pure instructions whose results nothing needs."""

    name = "dce"

    def run(self, routine: "Routine") -> PassResult:
        return PassResult(remove_dead(routine, routine.tally))


def remove_dead(routine: "Routine", tally: Tally) -> int:
    pure = [op for block in routine.blocks if block.predecessors for op in block.ops if _is_pure(op)]
    dead = _needless(routine, pure)
    allowed = [op for op in reversed(dead) if tally.allows(op.offset)]  # users first
    if len(allowed) < len(dead):
        dead = _needless(routine, allowed)
    if dead:
        routine.erase(dead)
    return len(dead)


def _needless(routine: "Routine", removable: "list[Op]") -> "list[Op]":
    """Those that none of the other instructions depends on."""
    members = set(removable)
    needed = routine.needed_by(op for op in routine.ops() if op not in members)
    return [op for op in removable if needed.isdisjoint(op.results)]


def _is_pure(op: "Op") -> bool:
    """An instruction with no result, such as a NOP, is there for a reason that data flow does not show."""
    computes = traits_of(op.operation) == Trait.PURE and bool(op.operation.effects.writes)
    return computes and not op.pinned and not op.observed
