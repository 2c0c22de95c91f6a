"""The branches of a kernel, as a slice sees them: calls come back, and paths into a trap do not count."""

import functools
from collections.abc import Iterator

from sass2mlir.graphs import reach
from sass2mlir.isa.control import SCOREBOARDS
from sass2mlir.kernel.dominance import PostDominators
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.transfers import RETURNING_WAYS, Way

_IDLE = ("EXIT", "BSYNC", "BRA", "NOP", "WARPSYNC")


class Paths:
    """Blocks are those of the outline. The number after the last stands for the end of a routine."""

    def __init__(self, kernel: Kernel, busy: set[int], aborts: set[int]) -> None:
        """`busy`: the instructions that matter even on the way to a trap. `aborts`: calls that are traps."""
        kernel.analysis(control_flow)  # shows that calls return where the outline assumes
        self.outline = outline = kernel.analysis(Outline)
        self.end, self.waits = len(outline.spans), [each.control.wait for each in kernel.instructions]
        doomed = self._doomed(*({outline.block_of[index] for index in each} for each in (busy, aborts)))
        self.checks = dict(self._checks(doomed))  # the branches into a trap, and whether that is if taken
        self.successors = [
            (*(each for each in onward if each not in doomed), *[self.end] * self._ends(block))
            for block, onward in enumerate(outline.successors)
        ]
        dominators = PostDominators(self.successors)
        self.join, self.deciders = dominators.join, dominators.deciders()
        self.between, self.awaited = functools.cache(self._between), functools.cache(self._awaited)
        self._busy, self.is_spent = busy, functools.cache(self._is_spent)
        self.rejoins = functools.cache(self._rejoins)
        self.routine_blocks = functools.cache(self._routine_blocks)

    def indices(self, block: int) -> range:
        return range(*self.outline.spans[block])

    def is_branch(self, index: int) -> bool:
        """Whether it may go more than one way."""
        block, transfer = self.outline.block_of[index], self.outline.transfers.get(index)
        if transfer is None or transfer.way in (Way.NAMES, Way.OUTSIDE) or block in self.outline.callees:
            return False
        return transfer.falls_through or transfer.way is Way.TABLE

    def is_jump(self, index: int) -> bool:
        transfer = self.outline.transfers.get(index)
        return transfer is not None and transfer.way not in (Way.NAMES, Way.OUTSIDE)

    def _is_spent(self, block: int) -> bool:
        """Whether threads in it can never again touch a barrier or shared memory."""
        outline = self.outline
        return block in outline.body(0) and all(
            each not in outline.callees and self._busy.isdisjoint(self.indices(each))
            for each in reach([block], outline.successors.__getitem__)
        )

    def _rejoins(self, index: int, other: int) -> bool:
        """Whether threads at an instruction go on to work that all threads at the other come to later."""
        block_of, operations = self.outline.block_of, self.outline.operations
        if operations[index].opcode == "EXIT":
            return False
        own = self._onward(block_of[index])
        if self.is_jump(index):
            own.discard(block_of[index])
        common = own & self._onward(block_of[other]) - {block_of[other]}
        return any(operations[at].opcode not in _IDLE for block in common for at in self.indices(block))

    def _awaited(self, branch: int) -> int:
        """The scoreboards that every path waits for, from a block's end to its join."""

        def is_awaited(board: int) -> bool:
            def onward(block: int) -> tuple[int, ...]:
                if block in (self.join[branch], self.end):
                    return ()
                return (
                    ()
                    if any(self.waits[at] >> board & 1 for at in self.indices(block))
                    else self.successors[block]
                )

            return self.join[branch] not in reach(self.successors[branch], onward)

        return sum(1 << board for board in filter(is_awaited, range(SCOREBOARDS)))

    def _onward(self, block: int) -> set[int]:
        """The blocks that all of its paths pass."""
        return reach([block], lambda each: [self.join[each]] * (self.join[each] != self.end))

    def _between(self, branch: int) -> frozenset[int]:
        """The blocks that may run after a branch and before its join."""
        stops = {self.join[branch], self.end}
        onward = reach(
            self.successors[branch], lambda block: () if block in stops else self.successors[block]
        )
        return frozenset(onward - stops)

    def _routine_blocks(self, routine: int) -> frozenset[int]:
        """With those of its callees."""
        return frozenset().union(*map(self.outline.body, reach([routine], self.outline.called_from)))

    def _ends(self, block: int) -> bool:
        last = self.outline.last(block)
        transfer = self.outline.transfers.get(last)
        return transfer is not None and transfer.way in (Way.END, *RETURNING_WAYS) and not self._traps(block)

    def _traps(self, block: int) -> bool:
        return self.outline.operations[self.outline.last(block)].opcode == "BPT"

    def _checks(self, doomed: set[int]) -> Iterator[tuple[int, bool]]:
        outline = self.outline
        for block in set(range(self.end)) - doomed:
            last = outline.last(block)
            is_plain = self.is_branch(last) and outline.transfers[last].way is not Way.TABLE
            if is_plain and (self._traps(block) or not doomed.isdisjoint(outline.successors[block])):
                yield last, block + 1 not in doomed

    def _doomed(self, busy: set[int], aborting: set[int]) -> set[int]:
        outline, doomed = self.outline, aborting - busy
        pending = [block for block in range(self.end) if self._traps(block)]
        pending += (each for block in doomed for each in outline.predecessors[block])
        while pending:
            block = pending.pop()
            is_idle = block not in busy and not self._ends(block)
            if block not in doomed and is_idle and doomed.issuperset(outline.successors[block]):
                doomed.add(block)
                pending += outline.predecessors[block]
        return doomed
