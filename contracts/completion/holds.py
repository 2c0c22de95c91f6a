"""Registers that variable-latency instructions hold, followed along every path until a wait frees them.

A hold stands for some instructions in flight that the same waits would retire, so the state at any point is a
small dictionary from holds to register masks. Paths merge by union. Each fact moves on by itself, so a loop
is gone through again only with the facts that are new to it.
"""

import functools
import heapq
from collections.abc import Generator, Iterator
from typing import NamedTuple, TypeAlias

from sass2mlir.contracts.completion.code import Code
from sass2mlir.isa.registers import File
from sass2mlir.isa.timing.counters import COUNTERS, CountedWait, counted_wait, signals
from sass2mlir.isa.timing.profile import PROMPT_RESULTS, Profile
from sass2mlir.isa.timing.units import WGMMA


class Hold(NamedTuple):
    writes: bool  # the registers are yet to be written; otherwise they are yet to be read
    queue: str | None
    guard: int  # as `Profile.guard`, for as long as that predicate keeps its value
    producer: int | None  # kept only for the registers being traced, since it stops holds from merging
    boards: int = 0  # the counters that cannot reach zero before the hold is over
    counts: tuple[int, ...] = (0,) * COUNTERS  # and the least that each of them reads until then


class Conflict(NamedTuple):
    hold: Hold
    user: int  # the instruction that comes too early
    registers: int


_State: TypeAlias = dict[Hold, int]


def conflicts(code: Code, traced: int = 0) -> Iterator[Conflict]:
    """Every use of a held register. The holds on the registers `traced` name their producer."""
    blocks, order = code.flow.blocks, code.flow.order
    rank = {block: place for place, block in enumerate(order)}
    machine = _Machine(code, traced)
    known: dict[int, _State] = {block: {} for block in order}
    fresh: dict[int, _State] = {block: {} for block in order}
    work = [(0, place) for place in range(len(order))]
    while work:
        sweep, place = heapq.heappop(work)
        block = blocks[order[place]]
        state = yield from machine.run(block.start, block.end, fresh.pop(order[place]), issuing=sweep == 0)
        for successor in block.successors:
            news = {
                hold: new for hold, mask in state.items() if (new := mask & ~known[successor].get(hold, 0))
            }
            if news and successor not in fresh:
                fresh[successor] = {}
                heapq.heappush(work, (sweep + (rank[successor] <= place), rank[successor]))
            for hold, mask in news.items():
                _add(known[successor], hold, mask)
                _add(fresh[successor], hold, mask)


class _Machine:
    def __init__(self, code: Code, traced: int) -> None:
        self._code, self._traced = code, traced
        self._counted: dict[int, CountedWait] = {}
        ceilings = [1] * COUNTERS
        for index, profile in enumerate(code.profiles):
            if profile.orders and (wait := counted_wait(code.operations[index])):
                self._counted[index] = wait
                ceilings[wait.counter] = max(ceilings[wait.counter], wait.allowed + 1)
        self._ceilings = tuple(ceilings)  # no wait in this kernel tells higher counts apart

    def run(self, start: int, end: int, state: _State, *, issuing: bool) -> Generator[Conflict, None, _State]:
        """Carry holds through a block. Its own instructions add theirs only when `issuing`."""
        profiles, controls = self._code.profiles, self._code.controls
        unwritten, busy, boards = _summary(state)
        for index in range(start, end):
            profile, wait = profiles[index], controls[index].wait
            if wait & boards or (profile.orders and index in self._counted):
                state = self._retire(state, index, wait)
                unwritten, busy, boards = _summary(state)
                if not (state or issuing):
                    break
            if profile.reads & unwritten or profile.writes & busy:
                yield from _conflicts_at(index, profile, state)
                state = _overwrite(state, profile)
            if profile.unit.variable:
                state = self._issue(state, index, issuing=issuing)
                unwritten, busy, boards = _summary(state)
        return state

    def _retire(self, state: _State, index: int, wait: int) -> _State:
        counted = self._counted.get(index)
        if counted and not self._code.profiles[index].guarded:
            wait |= counted.drained
            state = {
                hold: mask for hold, mask in state.items() if hold.counts[counted.counter] <= counted.allowed
            }
        return {hold: mask for hold, mask in state.items() if not hold.boards & wait}

    def _issue(self, state: _State, index: int, *, issuing: bool) -> _State:
        code, ceilings = self._code, self._ceilings
        profile = code.profiles[index]
        unit = profile.unit
        when_read, when_written = signals(code.operations[index], code.controls[index])
        if when_read:
            older, state = state, {}
            for hold, mask in older.items():
                if hold.queue and hold.queue == (unit.write_queue if hold.writes else unit.read_queue):
                    hold = _signalled(hold, when_written if hold.writes else when_read, ceilings)
                _add(state, hold, mask)
        if issuing:
            guard = 0 if profile.writes >> abs(profile.guard) & 1 else profile.guard
            prompt = profile.held_writes & PROMPT_RESULTS.get(profile.name, 0)
            for writes, queue, held, boards in (
                (False, unit.read_queue, profile.held_reads, when_read),
                (True, None, prompt, when_read),
                (True, unit.write_queue, profile.held_writes ^ prompt, when_written),
            ):
                if held:
                    producer = index if held & self._traced else None
                    _add(state, _signalled(Hold(writes, queue, guard, producer), boards, ceilings), held)
        return state


def _conflicts_at(index: int, profile: Profile, state: _State) -> Iterator[Conflict]:
    unit = profile.unit
    for hold, mask in state.items():
        if hold.guard and hold.guard == -profile.guard:
            continue
        in_order = hold.queue and hold.queue == (unit.write_queue if hold.writes else unit.read_queue)
        touched = 0 if in_order else profile.writes
        if hold.writes:
            # One wgmma may accumulate onto the unfinished result of another.
            touched |= profile.reads & ~profile.writes if in_order and unit is WGMMA else profile.reads
        if touched & mask:
            yield Conflict(hold, index, touched & mask)


def _overwrite(state: _State, profile: Profile) -> _State:
    """A guard says nothing more once its predicate has changed."""
    if not profile.writes & (File.P.mask | File.UP.mask):
        return state
    result: _State = {}
    for hold, mask in state.items():
        _add(result, hold._replace(guard=0) if profile.writes >> abs(hold.guard) & 1 else hold, mask)
    return result


@functools.lru_cache(maxsize=1 << 14)
def _signalled(hold: Hold, boards: int, ceilings: tuple[int, ...]) -> Hold:
    """The hold after an instruction that cannot finish before it has raised these counters."""
    counts = (min(count + (boards >> board & 1), ceilings[board]) for board, count in enumerate(hold.counts))
    return hold._replace(boards=hold.boards | boards, counts=tuple(counts))


def _summary(state: _State) -> tuple[int, int, int]:
    """What may not be read, what may not be written unnoticed, and the counters that matter."""
    unwritten = busy = boards = 0
    for (writes, _, guard, _, counters, _), mask in state.items():
        busy |= mask | 1 << abs(guard) if guard else mask
        boards |= counters
        if writes:
            unwritten |= mask
    return unwritten, busy, boards


def _add(state: _State, hold: Hold, mask: int) -> None:
    state[hold] = state.get(hold, 0) | mask
