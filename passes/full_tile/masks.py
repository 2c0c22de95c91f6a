"""The guards and branches that only keep a thread within bounds, and the path of a thread that passes all."""

from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.binary.function import PARAMETERS
from sass2mlir.graphs import reach
from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.isa.operation import Operand, opposite
from sass2mlir.isa.registers import PT, UPT
from sass2mlir.machine.instructions.operands import is_predicate
from sass2mlir.machine.memory import Space
from sass2mlir.traffic.symbols import BLOCK, THREAD, constant_offset, is_block_wide, leaves
from sass2mlir.traffic.trace import Trace


class Mask(NamedTuple):
    at: int  # the instruction's index
    guard: Operand  # true there in a full block
    truth: Expr


class Route:
    """Where a branch is no mask, it takes the side with more accesses. It goes round no loop twice."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._graph = trace, trace.graph
        self._accesses = {index for index, each in trace.accesses.items() if each.space is Space.GLOBAL}
        self.instructions: list[int] = []
        self.masks: list[Mask] = []
        block: int | None = 0
        while block is not None:
            span = self._graph.span(block)
            self.instructions += span
            guarded = (index for index in span if index in self._accesses)
            self.masks += (Mask(i, trace.operations[i].guard, trace.predicate(i)) for i in guarded)
            block = self._onward(block)
        self.masks = [mask for mask in self.masks if _is_a_bound(mask.truth)]

    def _onward(self, block: int) -> int | None:
        graph, last = self._graph, self._graph.outline.last(block)
        ways = {way: self._accesses_from(way) for way in self._forward(block)}
        best = max(ways, key=lambda way: (len(ways[way]), -way), default=None)
        operation = self._trace.operations[last]
        if best is not None and operation.opcode in ("BRA", "EXIT") and _has_only_a_guard(operation.operands):
            others = set().union(*(found for way, found in ways.items() if way != best))
            if ways[best] > others and not graph.is_in_loop(last):
                is_taken = best != block + 1
                guard = operation.guard if is_taken else opposite(operation.guard)
                self.masks.append(Mask(last, guard, self._trace.leaving(last).equals(is_taken)))
        return best

    def _forward(self, block: int) -> Iterator[int]:
        return (
            way for way in self._graph.outline.successors[block] if not self._graph.is_back_edge(block, way)
        )

    def _accesses_from(self, block: int) -> set[int]:
        return {i for each in reach([block], self._forward) for i in self._graph.span(each)} & self._accesses


def _has_only_a_guard(operands: tuple[Operand, ...]) -> bool:
    return all(each.registers[0] in (PT, UPT) for each in operands if is_predicate(each))


def _is_a_bound(truth: Expr) -> bool:
    """It holds a thread's place against a size. `tid == 0` does not, and neither does a flag."""
    symbols = leaves(truth)
    is_sized = any(leaf in BLOCK or (constant_offset(leaf) or 0) >= PARAMETERS for leaf in symbols)
    is_placed = not symbols.isdisjoint(THREAD + BLOCK)
    return is_sized and is_placed and all(leaf in THREAD or is_block_wide(leaf) for leaf in symbols)
