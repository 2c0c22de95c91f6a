"""Which landmarks may not have finished when each later one issues."""

from collections import defaultdict
from collections.abc import Sequence

from sass2mlir.contracts.completion.code import Code
from sass2mlir.isa.control import SCOREBOARDS
from sass2mlir.isa.timing.counters import counted_wait, signals

READ, WRITE = 1, 2


def unfinished(code: Code, landmarks: Sequence[int], followed: int, *, by_queue: bool) -> dict[int, int]:
    """By the number of each reachable landmark, a mask with READ and WRITE at bit 2n for landmark n.

    Only the bits `followed` are. With `by_queue`, a wait also ends what came earlier in the same queue.
    """
    flight = _Flight(code, landmarks, followed, by_queue)
    entering = {block: [0] * (SCOREBOARDS + 1) for block in code.flow.order}
    stale = set(entering)
    while stale:
        for number in entering:
            if number in stale:
                stale.remove(number)
                block = code.flow.blocks[number]
                state = flight.through(range(block.start, block.end), entering[number])
                for successor in block.successors:
                    merged = [ours | theirs for ours, theirs in zip(state, entering[successor], strict=True)]
                    if merged != entering[successor]:
                        entering[successor] = merged
                        stale.add(successor)
    return flight.found


class _Flight:
    """A state holds, for each scoreboard, what would outlast a wait on it, and last, all that is in flight."""

    def __init__(self, code: Code, landmarks: Sequence[int], followed: int, by_queue: bool) -> None:
        self._code, self._followed = code, followed
        self._numbers = {index: number for number, index in enumerate(landmarks)}
        self._readers: dict[str | None, int] = defaultdict(int)
        self._writers: dict[str | None, int] = defaultdict(int)
        for number, index in enumerate(landmarks if by_queue else ()):
            unit = code.profiles[index].unit
            self._readers[unit.read_queue] |= READ << 2 * number if unit.read_queue else 0
            self._writers[unit.write_queue] |= WRITE << 2 * number if unit.write_queue else 0
        self.found: dict[int, int] = {}

    def through(self, span: range, state: list[int]) -> list[int]:
        code = self._code
        for index in span:
            state = _waited(state, code.controls[index].wait)
            if (number := self._numbers.get(index)) is None:
                continue
            self.found[number] = state[-1]
            profile = code.profiles[index]
            if profile.orders and not profile.guarded and (wait := counted_wait(code.operations[index])):
                state = _waited(state, wait.drained)
            state = self._issued(state, index, number)
        return state

    def _issued(self, state: list[int], index: int, number: int) -> list[int]:
        unit = self._code.profiles[index].unit
        when_read, when_written = signals(self._code.operations[index], self._code.controls[index])
        own = (READ | WRITE) << 2 * number & self._followed
        state = [mask | own for mask in state] if own else state.copy()
        for board in range(SCOREBOARDS) if when_read else ():
            if when_read >> board & 1:
                state[board] &= ~(READ << 2 * number | self._readers[unit.read_queue])
            if when_written >> board & 1:
                state[board] &= ~(WRITE << 2 * number | self._writers[unit.write_queue])
        return state


def _waited(state: list[int], boards: int) -> list[int]:
    for board in range(boards.bit_length()):
        if boards >> board & 1:
            left = state[board]
            state = [mask & left for mask in state]
    return state
