"""The entry routine's blocks, with dominance and loops. A call is a step like any other."""

from collections.abc import Iterable, Iterator

from sass2mlir.graphs import reach, reverse_post_order
from sass2mlir.kernel.dominance import PostDominators
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.references import require_movable
from sass2mlir.kernel.transfers import Way, refusal


class Graph:
    """Use as `kernel.analysis(Graph)`. Blocks are those of the outline."""

    def __init__(self, kernel: Kernel) -> None:
        require_movable(kernel)
        self.outline = outline = kernel.analysis(Outline)
        if not kernel.function.is_entry:
            raise refusal("a device function does not know which thread runs it")
        for index in outline.indices(Way.TABLE):
            raise refusal("a jump table is not followed", index)
        reached = reverse_post_order(0, outline.successors.__getitem__)
        self.predecessors = {
            block: [p for p in outline.predecessors[block] if p in reached] for block in reached
        }
        self._dominators = self._dominate(reached)
        self.loops = dict(self._loops(reached))  # by header, the blocks of each
        self.order = reverse_post_order(0, self._later)  # a loop's blocks come before all that follows it
        self.instructions = [index for block in self.order for index in self.span(block)]
        self.rank = {index: rank for rank, index in enumerate(self.instructions)}
        self._join = PostDominators(list(map(self._onward, range(len(outline.spans))))).join

    def span(self, block: int) -> range:
        return range(*self.outline.spans[block])

    def is_back_edge(self, source: int, target: int) -> bool:
        return bool(self._dominators[source] >> target & 1)

    def is_in_loop(self, index: int) -> bool:
        return self.outermost_loop(index) is not None

    def outermost_loop(self, index: int) -> int | None:
        block = self.outline.block_of[index]
        return next((header for header, body in self.loops.items() if block in body), None)

    def dominates(self, first: int, second: int) -> bool:
        """Whether every path to the second instruction has passed the first."""
        block, other = self.outline.block_of[first], self.outline.block_of[second]
        return first < second if block == other else bool(self._dominators[other] >> block & 1)

    def is_on_every_trip(self, index: int, header: int) -> bool:
        """Whether the instruction runs just once in each whole trip of the loop."""
        block = self.outline.block_of[index]
        *_, innermost = (each for each, body in self.loops.items() if block in body)
        latches = (each for each in self.predecessors[header] if each in self.loops[header])
        return innermost == header and all(self._dominators[latch] >> block & 1 for latch in latches)

    def common_dominator(self, indices: Iterable[int]) -> int:
        """The last block outside loops that lies on every path to all these instructions."""
        common = -1
        for index in indices:
            common &= self._dominators[self.outline.block_of[index]]
        free = (b for b in reversed(self.order) if common >> b & 1 and not self.is_in_loop(self.span(b)[0]))
        return next(free, 0)

    def twin(self, block: int) -> int:
        """The first block outside loops that runs just when this one does."""
        if self.is_in_loop(self.span(block)[0]):
            return block
        for other in self.order:
            if self._dominators[block] >> other & 1 and not self.is_in_loop(self.span(other)[0]):
                joined = other
                while joined not in (block, len(self._join)):
                    joined = self._join[joined]
                if joined == block:
                    return other
        return block

    def following(self, index: int) -> list[int]:
        block = self.outline.block_of[index]
        if index < self.outline.last(block):
            return [index + 1]
        return [self.span(successor)[0] for successor in self.outline.successors[block]]

    def preceding(self, index: int) -> list[int]:
        block = self.outline.block_of[index]
        return (
            [index - 1]
            if index > self.span(block)[0]
            else list(map(self.outline.last, self.predecessors[block]))
        )

    def after(self, index: int) -> set[int]:
        return reach(self.following(index), self.following)

    def between(self, first: int, second: int) -> set[int]:
        """What a thread may run on its way to the second instruction, since it last ran the first."""
        onward = reach(self.following(first), lambda at: () if at == first else self.following(at))
        leading = reach(self.preceding(second), lambda at: () if at == first else self.preceding(at))
        return onward & leading - {first}

    def _dominate(self, order: list[int]) -> dict[int, int]:
        masks, before = dict.fromkeys(order, -1) | {0: 1}, None
        while masks != before:
            before = masks.copy()
            for block in order[1:]:
                common = -1
                for predecessor in self.predecessors[block]:
                    common &= masks[predecessor]
                masks[block] = common | 1 << block
        return masks

    def _loops(self, order: list[int]) -> Iterator[tuple[int, frozenset[int]]]:
        """Outer ones first."""
        ranks = {block: rank for rank, block in enumerate(order)}
        for header in order:
            latches = [each for each in self.predecessors[header] if ranks[each] >= ranks[header]]
            if not all(self.is_back_edge(latch, header) for latch in latches):
                raise refusal("a loop with two entries is not followed", self.span(header)[0])
            if latches:
                ways = self.predecessors | {header: list[int]()}
                yield header, frozenset({header, *reach(latches, ways.__getitem__)})

    def _later(self, block: int) -> Iterator[int]:
        for target in self.outline.successors[block]:
            yield from self._beyond(target) if self.is_back_edge(block, target) else [target]

    def _beyond(self, header: int) -> Iterator[int]:
        """Where the loop is left for."""
        for block in sorted(body := self.loops[header]):
            for target in (each for each in self.outline.successors[block] if each not in body):
                yield from self._beyond(target) if self.is_back_edge(block, target) else [target]

    def _onward(self, block: int) -> tuple[int, ...]:
        transfer = self.outline.transfers.get(self.outline.last(block))
        ends = transfer is not None and transfer.way is Way.END
        return (*self.outline.successors[block], *[len(self.outline.spans)] * ends)
