"""Pruned SSA for code whose registers are already physical, as plain data.

Arguments are placed on iterated dominance frontiers (Cytron et al.), for all registers at once as masks.
No copy is folded, so none of them is trivial.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sass2mlir.graphs import reverse_post_order
from sass2mlir.isa.operation import Effects, Operation
from sass2mlir.isa.registers import FILE_OF, Register, registers_in
from sass2mlir.kernel.intent import Edge, IntentBlock, Value


class Span(NamedTuple):
    """A block before it has values. Block 0 is the root, which nothing leads to."""

    start: int
    end: int
    successors: tuple[int, ...]


class Wires(NamedTuple):
    inputs: tuple[Value, ...]
    olds: tuple[Value, ...]
    results: tuple[Value, ...]


class Wiring(NamedTuple):
    wires: list[Wires]  # by instruction
    blocks: tuple[IntentBlock, ...]
    registers: tuple[Register, ...]  # by value: all arguments in layout order, then results in `order`
    order: list[int]  # every block, each after its dominators


def connect(operations: Sequence[Operation], spans: Sequence[Span]) -> Wiring:
    """Give each read the value that reaches it. A block that the root does not reach loses its edges."""
    order = reverse_post_order(0, lambda block: spans[block].successors)
    predecessors: dict[int, list[int]] = {block: [] for block in order}
    for block in reversed(order):
        for successor in spans[block].successors:
            predecessors[successor].append(block)
    dominator = _dominators(order, predecessors)

    effects = [operation.effects for operation in operations]
    exposed, written = zip(*(_summarize(effects[span.start : span.end]) for span in spans), strict=True)
    live = _live_in(order, spans, exposed, written)
    merged = _merged(order, predecessors, dominator, written)
    held = [mask & merged[block] if block in dominator else mask for block, mask in enumerate(live)]

    unreachable = [block for block in range(len(spans)) if block not in predecessors]
    spans = [
        span if block in predecessors else span._replace(successors=()) for block, span in enumerate(spans)
    ]
    return _rename(effects, spans, order + unreachable, dominator, held)


def _dominators(order: list[int], predecessors: dict[int, list[int]]) -> dict[int, int]:
    """The immediate dominator of each reachable block but the root (Cooper, Harvey and Kennedy).

    Predecessors come latest first, so many branches to one exit climb the tree once between them.
    """
    rank = {block: position for position, block in enumerate(order)}
    dominator: dict[int, int] = {}
    changed = True
    while changed:
        changed = False
        for block in order[1:]:
            common, *others = (source for source in predecessors[block] if source == 0 or source in dominator)
            for other in others:
                while common != other:
                    if rank[common] > rank[other]:
                        common = dominator[common]
                    else:
                        other = dominator[other]
            changed |= dominator.get(block) != common
            dominator[block] = common
    return dominator


def _summarize(effects: Sequence[Effects]) -> tuple[int, int]:
    """The registers whose earlier value a block needs, and those that it gives a new value."""
    exposed = written = 0
    for _, _, _, _, reads, writes, keeps_old in effects:
        exposed |= (reads | writes if keeps_old else reads) & ~written
        written |= writes
    return exposed, written


def _live_in(
    order: list[int], spans: Sequence[Span], exposed: Sequence[int], written: Sequence[int]
) -> list[int]:
    live, before = list(exposed), None
    while live != before:
        before = live.copy()
        for block in reversed(order):
            for successor in spans[block].successors:
                live[block] |= live[successor] & ~written[block]
    return live


def _merged(
    order: list[int], predecessors: dict[int, list[int]], dominator: dict[int, int], written: Sequence[int]
) -> list[int]:
    """By block, the registers of which different definitions meet there."""
    frontier: dict[int, list[int]] = {block: [] for block in order}
    for block in order[1:]:
        for runner in predecessors[block]:
            while runner != dominator[block] and frontier[runner][-1:] != [block]:
                frontier[runner].append(block)
                runner = dominator[runner]
    merged, before = [0] * len(written), None
    while merged != before:
        before = merged.copy()
        for block in order:
            for join in frontier[block]:
                merged[join] |= written[block] | merged[block]
    return merged


def _rename(
    effects: list[Effects],
    spans: Sequence[Span],
    order: list[int],
    dominator: dict[int, int],
    held: list[int],
) -> Wiring:
    registers: list[Register] = []

    def define(written: Sequence[Register]) -> tuple[Value, ...]:
        first = len(registers)
        registers.extend(written)
        return tuple(range(first, len(registers)))

    arguments = [define(tuple(registers_in(mask))) for mask in held]
    wires = [Wires((), (), ())] * len(effects)
    at_end: dict[int, list[Value]] = {}
    for block in order:
        holds = at_end[dominator[block]].copy() if block in dominator else [-1] * len(FILE_OF)
        value_in = holds.__getitem__
        for value in arguments[block]:
            holds[registers[value]] = value
        for index in range(spans[block].start, spans[block].end):
            _, _, reads, writes, _, _, keeps_old = effects[index]
            results = define(writes)
            olds = tuple(map(value_in, writes)) if keeps_old else ()
            wires[index] = Wires(tuple(map(value_in, reads)), olds, results)
            for value in results:
                holds[registers[value]] = value
        at_end[block] = holds

    def edge(source: int, target: int) -> Edge:
        holds = at_end[source]
        return Edge(target, tuple([holds[registers[value]] for value in arguments[target]]))

    blocks = tuple(
        IntentBlock(start, end, arguments[block], tuple(edge(block, target) for target in successors))
        for block, (start, end, successors) in enumerate(spans)
    )
    return Wiring(wires, blocks, tuple(registers), order)
