"""Which landmarks may not have finished when each later one issues."""

from collections import defaultdict
from collections.abc import Sequence
from operator import or_
from typing import NamedTuple

from sass2mlir.contracts.completion.code import Code
from sass2mlir.contracts.dataflow import settle
from sass2mlir.isa.control import SCOREBOARDS
from sass2mlir.isa.timing.counters import counted_wait, signals
from sass2mlir.kernel.flow import Block

READ, WRITE = 1, 2


class Ahead(NamedTuple):
    """What has finished, if it issued earlier, once a landmark has read, and once it has written."""

    reads: int
    writes: int


def queued(code: Code, landmarks: Sequence[int]) -> list[Ahead]:
    """For each landmark, all that share its queues."""
    units = [code.profiles[index].unit for index in landmarks]
    readers, writers = defaultdict[str | None, int](int), defaultdict[str | None, int](int)
    for number, unit in enumerate(units):
        readers[unit.read_queue] |= READ << 2 * number if unit.read_queue else 0
        writers[unit.write_queue] |= WRITE << 2 * number if unit.write_queue else 0
    return [Ahead(readers[unit.read_queue], writers[unit.write_queue]) for unit in units]


def overtaken(places: Sequence[int]) -> list[Ahead]:
    """For each landmark, the reads of those that stood before it and whose places are now after it."""
    ahead, later = [Ahead(0, 0)] * len(places), 0
    for number in sorted(range(len(places)), key=places.__getitem__, reverse=True):
        own = READ << 2 * number
        ahead[number], later = Ahead(later & own - 1, 0), later | own
    return ahead


def unfinished(code: Code, landmarks: Sequence[int], followed: int, ahead: Sequence[Ahead]) -> dict[int, int]:
    """By the number of each reachable landmark, a mask with READ and WRITE at bit 2n for landmark n.

    A bit is set only if it is among those `followed`.
    """
    flight = _Flight(code, landmarks, followed, ahead)
    idle = {entry: [0] * (SCOREBOARDS + 1) for entry in code.flow.entries}
    settle(code.flow, idle, flight.through, lambda a, b: list(map(or_, a, b)))
    return flight.found


class _Flight:
    """A state holds, by scoreboard, what would outlast a wait on it, and last, all that is in flight."""

    def __init__(self, code: Code, landmarks: Sequence[int], followed: int, ahead: Sequence[Ahead]) -> None:
        self._code, self._followed, self._ahead = code, followed, ahead
        self._numbers = {index: number for number, index in enumerate(landmarks)}
        self.found: dict[int, int] = {}

    def through(self, block: Block, state: list[int]) -> list[int]:
        code = self._code
        for index in range(block.start, block.end):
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
        when_read, when_written = signals(self._code.operations[index], self._code.controls[index])
        own = (READ | WRITE) << 2 * number & self._followed
        state = [mask | own for mask in state] if own else state.copy()
        for board in range(SCOREBOARDS) if when_read else ():
            if when_read >> board & 1:
                state[board] &= ~(READ << 2 * number | self._ahead[number].reads)
            if when_written >> board & 1:
                state[board] &= ~(WRITE << 2 * number | self._ahead[number].writes)
        return state


def _waited(state: list[int], boards: int) -> list[int]:
    for board in range(boards.bit_length()):
        if boards >> board & 1:
            left = state[board]
            state = [mask & left for mask in state]
    return state
