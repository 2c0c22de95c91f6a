"""The control-flow graph of one thread."""

from typing import NamedTuple

from sass2mlir.graphs import invert, reverse_post_order
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.references import references
from sass2mlir.kernel.transfers import Way, refusal


class Block(NamedTuple):
    """Instructions `start` to `end`. Only the first is named as a target, and only the last jumps."""

    start: int
    end: int
    jumps: tuple[int, ...]  # blocks: a branch's target, a callee, a table's entries, a RET's return sites
    falls_through: bool  # to the next block
    successors: tuple[int, ...]  # both of those, without repeats
    predecessors: tuple[int, ...]


class Flow(NamedTuple):
    blocks: tuple[Block, ...]  # in layout order, covering every instruction
    order: tuple[int, ...]  # the reachable blocks, in reverse post-order
    entries: tuple[int, ...]  # block 0, and callees that only their address reaches
    block_of: tuple[int, ...]  # by instruction
    escapes: frozenset[int]  # the blocks whose RET may go to a caller that is not in this graph

    def after(self, index: int) -> list[int]:
        """The instructions that may run next."""
        block = self.blocks[self.block_of[index]]
        return [index + 1] if index + 1 < block.end else [self.blocks[to].start for to in block.successors]

    def before(self, index: int) -> list[int]:
        """The instructions that may have just run."""
        block = self.blocks[self.block_of[index]]
        return [index - 1] if index > block.start else [self.blocks[at].end - 1 for at in block.predecessors]


def control_flow(kernel: Kernel) -> Flow:
    """Use as `kernel.analysis(control_flow)`. Raises RefusalError where control flow is not understood."""
    kernel.analysis(references)  # shows that calls return, and tables lead, where the outline assumes
    outline = kernel.analysis(Outline)
    count = len(outline.spans)
    jumps = _jumps(outline)
    falls = [outline.falls_through(block) for block in range(count - 1)] + [False]
    successors = [
        (*jumps[block], block + 1) if falls[block] and block + 1 not in jumps[block] else jumps[block]
        for block in range(count)
    ]
    entries, order = _entries_and_order(successors, [0, *outline.symbols])
    if count - 1 in order and outline.falls_through(count - 1):
        raise refusal("control runs past the end of the function", outline.last(count - 1))
    blocks = tuple(
        Block(start, end, jumps[block], falls[block], successors[block], predecessors)
        for block, ((start, end), predecessors) in enumerate(
            zip(outline.spans, invert(successors), strict=True)
        )
    )
    returns = outline.indices(Way.ABSOLUTE_RETURN) + [
        at for entry in entries for at in outline.returns(entry)
    ]
    escapes = frozenset(outline.block_of[index] for index in returns)
    return Flow(blocks, order, entries, tuple(outline.block_of), escapes)


def _jumps(outline: Outline) -> list[tuple[int, ...]]:
    jumps = list(outline.jumps)
    sites: dict[int, list[int]] = {}
    for block, callees in sorted(outline.callees.items()):
        jumps[block] = callees
        for callee in callees:
            sites.setdefault(callee, []).append(block + 1)
    for callee, blocks in sites.items():
        for index in outline.returns(callee):
            returning = outline.block_of[index]
            jumps[returning] = tuple(sorted({*jumps[returning], *blocks}))
    return jumps


def _entries_and_order(
    successors: list[tuple[int, ...]], roots: list[int]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The roots that no earlier one reaches, and all that they reach."""
    seen: set[int] = set()
    entries: list[int] = []
    order: list[int] = []
    for root in roots:
        if root not in seen:
            entries.append(root)
            order += reverse_post_order(root, successors.__getitem__, seen)
    return tuple(entries), tuple(order)
