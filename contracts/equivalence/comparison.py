"""Holds the candidate's effects, block by block, to the original's."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING

from sass2mlir.contracts.equivalence.blame import Blame
from sass2mlir.contracts.equivalence.execution import Event, Run
from sass2mlir.contracts.equivalence.relation import SLOTS_PER_SIDE, Relation
from sass2mlir.contracts.verdict import Verdict, unknown, violated
from sass2mlir.isa.operation import WORD_BYTES, Operation
from sass2mlir.isa.registers import NAME_OF
from sass2mlir.isa.traits import Trait, traits_of

if TYPE_CHECKING:
    from sass2mlir.contracts.equivalence.solver import Solver


class Comparison:
    def __init__(self, relation: Relation, solver: "Solver | None") -> None:
        self._relation = relation
        self._before, self._after = relation.original.side, relation.candidate.side
        self._blame = Blame(relation, solver)

    def disorder(self) -> Verdict | None:
        """The order of effects comes first: the values that they give back are named by it."""
        return self._first(self._order)

    def first_difference(self) -> Verdict | None:
        return self._first(self._values)

    def drops_loads(self) -> bool:
        return any(len(after.loads) < len(before.loads) for before, after in self._relation.runs.values())

    def _first(self, compare: Callable[[int, Run, Run], Iterator[Verdict | None]]) -> Verdict | None:
        found = (compare(block, *self._relation.runs[block]) for block in self._relation.flow.order)
        return next((verdict for verdicts in found for verdict in verdicts if verdict), None)

    def _order(self, block: int, before: Run, after: Run) -> Iterator[Verdict]:
        for old, new in zip_longest(before.effects, after.effects):
            if new is None:
                span = self._after.spans[block]
                yield violated(f"{self._old(old)} is missing", max(span.start, span.stop - 1))
            elif old is None:
                yield violated(f"{self._new(new)} is an effect that the original lacks", new.instruction)
            elif old.function != new.function:
                lost = Counter(effect.function for effect in before.effects)
                lost.subtract(effect.function for effect in after.effects)
                yield self._replaced(old, new, rewritten=lost[old.function] > 0 > lost[new.function])
        for index in self._after.working(block)[:-1]:
            if Trait.JUMPS in traits_of(self._after.operations[index]):
                yield unknown("the intent puts instructions after the end of this block", index)

    def _replaced(self, old: Event, new: Event, rewritten: bool) -> Verdict:
        """`rewritten`: the one may be a new form of the other, and not a neighbour that has moved up."""
        source, result = self._operations(old, new)
        alike = (source.opcode, source.modifiers, old.shared) == (result.opcode, result.modifiers, new.shared)
        if not (alike and rewritten):
            return violated(f"{self._new(new)} stands where {self._old(old)} should", new.instruction)
        if old.inputs == new.inputs or new.instruction in self._after.symbolic:
            return violated(f"{self._new(new)} has another operand than {self._old(old)}", new.instruction)
        return unknown(
            f"no rule shows that {self._new(new)} does what {self._old(old)} does", new.instruction
        )

    def _values(self, block: int, before: Run, after: Run) -> Iterator[Verdict | None]:
        yield from self._loads(before.loads, after.loads)
        for old, new in zip(before.effects, after.effects, strict=True):
            if old[:3] != new[:3]:
                yield from self._inputs(old, new)
        if block in self._relation.flow.escapes:
            state, last = self._relation.exits[block], self._after.spans[block][-1]
            for slot, name in enumerate(NAME_OF):
                yield self._blame.difference(
                    state[slot], state[SLOTS_PER_SIDE + slot], None, f"the caller's {name}", last
                )

    def _loads(self, before: list[Event], after: list[Event]) -> Iterator[Verdict | None]:
        """A load may be dropped or repeated, but a new one could fault."""
        old_loads, new_loads = {load[:3] for load in before}, {load[:3] for load in after}
        unmatched = [load for load in before if load[:3] not in new_loads]
        for new in (load for load in after if load[:3] not in old_loads):
            old = next((load for load in unmatched if load.function == new.function), None)
            if old is not None:
                unmatched.remove(old)
                yield from self._inputs(old, new)
            elif unmatched:
                yield self._replaced(unmatched[0], new, rewritten=True)
            else:
                yield violated(f"{self._new(new)} is a load that the original lacks", new.instruction)

    def _inputs(self, old: Event, new: Event) -> Iterator[Verdict | None]:
        use, index = self._new(new), new.instruction
        if old.guard and new.guard and old.guard.truth == new.guard.truth:
            yield self._blame.difference(
                old.guard.predicate, new.guard.predicate, None, f"the guard of {use}", index
            )
        elif len(old.inputs) != len(new.inputs) or not self._blame.guards_agree(old.guard, new.guard):
            yield violated(f"{use} does not have the guard of {self._old(old)}", index)
        lanewise = Trait.COLLECTIVE not in traits_of(self._after.operations[index])
        for before, after in zip(old.inputs, new.inputs, strict=True):
            yield self._blame.difference(before, after, old.guard if lanewise else None, use, index)

    def _operations(self, old: Event, new: Event) -> tuple[Operation, Operation]:
        return self._before.operations[old.instruction], self._after.operations[new.instruction]

    def _old(self, event: Event) -> str:
        what = _describe(event, self._before.operations[event.instruction])
        return f"{what} at {event.instruction * WORD_BYTES:#x} of the original"

    def _new(self, event: Event) -> str:
        return _describe(event, self._after.operations[event.instruction])


def _describe(event: Event, operation: Operation) -> str:
    if event.shared is not None:
        return f"the write of {NAME_OF[event.shared]} that parked threads of the warp can see"
    return "the NOP that an attribute names" if operation.opcode == "NOP" else f"the {operation.opcode}"
