"""Infers what the two kernels' registers have in common at each block, to a fixed point.

A state is one term for each slot: the original's registers, then the candidate's. Where paths meet, a slot
keeps its term if every path brings the same one. The others get a new symbol, shared by the slots that agree
on every path. Loops start from the hope that nothing changes in them, and give it up slot by slot.
"""

from sass2mlir.contracts.equivalence.execution import Executor, Run
from sass2mlir.contracts.equivalence.terms import Sort, Term, Terms
from sass2mlir.errors import RefusalError
from sass2mlir.isa.registers import FILE_OF
from sass2mlir.kernel.flow import Flow

SLOTS_PER_SIDE = len(FILE_OF)
# It takes a sweep for each loop nested in another, and for each step that a difference takes round one.
_MAX_SWEEPS = 200


class Relation:
    def __init__(self, flow: Flow, terms: Terms, original: Executor, candidate: Executor) -> None:
        self.flow, self.terms = flow, terms
        self.original, self.candidate = original, candidate
        self.exits: dict[int, list[Term]] = {}
        self.runs: dict[int, tuple[Run, Run]] = {}
        self._entries: dict[int, list[Term]] = {}
        self._symbols: dict[tuple[int, int], Term] = {}
        self._joined: dict[int, dict[int, Term]] = {}  # at each loop head, the slots that have been given up
        self.rank = {block: rank for rank, block in enumerate(flow.order)}
        self._initial = {
            entry: 2 * [terms.make(Sort.INITIAL, (entry, register)) for register in range(SLOTS_PER_SIDE)]
            for entry in flow.entries
        }
        self._solve()

    def arrivals(self, block: int) -> list[list[Term]]:
        states = [
            self.exits[source] for source in self.flow.blocks[block].predecessors if source in self.exits
        ]
        return [self._initial[block], *states] if block in self._initial else states

    def _solve(self) -> None:
        stale = set(self.flow.order)
        for _ in range(_MAX_SWEEPS):
            for block in self.flow.order:
                if block in stale:
                    stale.remove(block)
                    if self._visit(block):
                        stale.update(self.flow.blocks[block].successors)
            if not stale:
                return
        raise RefusalError(f"the relation between the two kernels did not settle in {_MAX_SWEEPS} sweeps")

    def _visit(self, block: int) -> bool:
        """Whether the state at the block's end has changed."""
        state = self._meet(block)
        if state == self._entries.get(block):
            return False
        self._entries[block] = state
        before, after = state[:SLOTS_PER_SIDE], state[SLOTS_PER_SIDE:]
        self.runs[block] = self.original.run(block, before), self.candidate.run(block, after)
        previous, self.exits[block] = self.exits.get(block), before + after
        return self.exits[block] != previous

    def _meet(self, block: int) -> list[Term]:
        first, *others = arrivals = self.arrivals(block)
        if not others:
            return first
        earlier = self._joined.get(block, {})
        differing = set(earlier)
        for other in others:
            differing.update([slot for slot, term in enumerate(other) if term != first[slot]])
        classes: dict[tuple[Term | None, ...], Term] = {}
        state = first.copy()
        for slot in sorted(differing):
            # A loop head's classes only ever split, which is why the sweeps end.
            key = (earlier.get(slot), *[arrival[slot] for arrival in arrivals])
            if key not in classes:
                classes[key] = self._symbol(block, slot)
            state[slot] = classes[key]
        if any(
            self.rank.get(source, -1) >= self.rank[block] for source in self.flow.blocks[block].predecessors
        ):
            self._joined[block] = {slot: state[slot] for slot in differing}
        return state

    def _symbol(self, block: int, slot: int) -> Term:
        if (block, slot) not in self._symbols:
            self._symbols[block, slot] = self.terms.make(Sort.JOIN, (block, slot))
        return self._symbols[block, slot]
