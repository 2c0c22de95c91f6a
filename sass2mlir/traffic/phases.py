"""What other threads of a block may run while one goes from an instruction to another."""

import functools

from sass2mlir.graphs import reach
from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.traffic.accesses import Role
from sass2mlir.traffic.symbols import is_block_wide, leaves
from sass2mlir.traffic.trace import Trace

_ENTRY = -1


class Phases:
    """A phase is all that can be reached from a barrier, or from the entry, without passing a barrier."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._graph = trace, trace.graph
        self._barriers = {index for index, role in trace.roles.items() if role is Role.BARRIER}

    def window(self, first: int, between: set[int]) -> set[int]:
        if not self._are_in_step:
            return set(self._trace.roles)
        starts = {start for start, phase in self._phases.items() if first in phase} | between & self._barriers
        return set().union(*map(self._phases.__getitem__, starts))

    @functools.cached_property
    def _phases(self) -> dict[int, set[int]]:
        starts = {_ENTRY: [0]} | {barrier: self._graph.following(barrier) for barrier in self._barriers}
        return {start: self._until_a_barrier(indices) for start, indices in starts.items()}

    def _until_a_barrier(self, starts: list[int]) -> set[int]:
        return reach(starts, lambda index: () if index in self._barriers else self._graph.following(index))

    @functools.cached_property
    def _are_in_step(self) -> bool:
        """Whether the threads that meet at a barrier meet at one instruction."""
        trace, graph = self._trace, self._graph
        if any(each.opcode == "BAR" and at not in self._barriers for at, each in enumerate(trace.operations)):
            return False  # one for some of the threads, or in a function
        return all(
            len(self._until_a_barrier(ways) & self._barriers) < 2 or self._is_common(trace.leaving(index))
            for index in map(graph.outline.last, graph.order)
            if len(ways := graph.following(index)) > 1
        )

    def _is_common(self, value: Expr) -> bool:
        return all(is_block_wide(leaf) or leaf in self._common_trips for leaf in leaves(value))

    @functools.cached_property
    def _common_trips(self) -> set[Expr]:
        """Of the loops that the threads of a block go round equally often, and together."""
        trace, graph, outline, common = self._trace, self._graph, self._graph.outline, set[Expr]()
        for loop in trace.induction.loops:
            body = graph.loops[loop.header]
            ends = [outline.last(block) for block in body if not body.issuperset(outline.successors[block])]
            barriers = [index for index in self._barriers if outline.block_of[index] in body]
            symbols = {leaf for index in ends for leaf in leaves(trace.leaving(index))}
            if (
                all(graph.is_on_every_trip(index, loop.header) for index in ends)
                and (not barriers or any(graph.is_on_every_trip(index, loop.header) for index in barriers))
                and all(is_block_wide(leaf) or leaf in common or leaf is loop.trip for leaf in symbols)
            ):
                common.add(loop.trip)
        return common
