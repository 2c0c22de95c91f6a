"""The faults of a protocol, by visiting every state of every interleaving. It knows no happens-before.

A thread is a lane that the protocol names. The lanes of a warp meet only at BAR.SYNC. They pass BAR.ARV one
by one, and the last makes the warp count: in PTX's memory model, no arrival synchronizes with another.
"""

from enum import StrEnum
from itertools import combinations
from typing import NamedTuple

from tests.support.protocols import Arrive, Bar, Init, Load, Store, Wait


class Fault(StrEnum):
    DEADLOCK = "deadlock"
    DRIFT = "drift"  # an operation's generation or phase depends on the interleaving
    MISUSE = "misuse"  # counts disagree or overflow, or an mbarrier is not initialized: the rest is undefined
    RACE = "race"
    UNWRITTEN = "unwritten"


class _Named(NamedTuple):
    generation: int = 0
    counts: tuple[int, ...] = ()  # one for each arrival
    waiting: frozenset[int] = frozenset()  # warps


class _Mbarrier(NamedTuple):
    expected: int
    pending: int
    phase: int = 0
    bytes: int = 0


class _State(NamedTuple):
    places: tuple[int, ...]  # by thread. One beyond its last operation, it has yet to exit; at two, it has
    named: tuple[_Named, ...]
    mbarriers: tuple[_Mbarrier | None, ...]
    written: frozenset[int] = frozenset()


def faults_of(protocol):
    return _Search(protocol).run()


class _Search:
    def __init__(self, protocol):
        self.warps, self.code = [], []  # by thread
        for warp, operations in enumerate(protocol):
            for lane in sorted({0, *map(_lane, operations)}):
                self.warps.append(warp)
                self.code.append(
                    [each for each in operations if isinstance(each, Bar) or _lane(each) == lane]
                )
        self.faults, self.landings = set(), {}

    def run(self):
        named, mbarriers = (
            1 + max(getattr(each, field, 0) for code in self.code for each in (None, *code))
            for field in ("number", "mbarrier")
        )
        start = _State((0,) * len(self.code), (_Named(),) * named, (None,) * mbarriers)
        seen, stack = {start}, [start]
        while stack:
            state = stack.pop()
            ready = self._ready(state)
            if any(_conflict(*pair) for pair in combinations(ready.values(), 2)):
                self.faults.add(Fault.RACE)
            if not ready and self._live(state):
                self.faults.add(Fault.DEADLOCK)
            for thread, operation in ready.items():
                if (after := self._step(state, thread, operation)) is None:
                    self.faults.add(Fault.MISUSE)
                elif after not in seen:
                    seen.add(after)
                    stack.append(after)
        return self.faults

    def _live(self, state):
        return {
            warp
            for warp, code, at in zip(self.warps, self.code, state.places, strict=True)
            if at <= len(code)
        }

    def _lanes(self, thread):
        return [other for other, warp in enumerate(self.warps) if warp == self.warps[thread]]

    def _bars_passed(self, state, thread):
        return sum(isinstance(each, Bar) for each in self.code[thread][: state.places[thread]])

    def _ready(self, state):
        """By thread, the operation that it can do now. None is its exit."""
        waiting = {warp for barrier in state.named for warp in barrier.waiting}
        ahead = {
            thread: code[at] if at < len(code) else None
            for thread, (code, at) in enumerate(zip(self.code, state.places, strict=True))
            if at <= len(code) and self.warps[thread] not in waiting
        }

        def can_go(thread, operation):
            if isinstance(operation, Bar) and operation.waits:
                lanes, passed = self._lanes(thread), self._bars_passed(state, thread)
                return all(
                    ahead[each] == operation and self._bars_passed(state, each) == passed for each in lanes
                )
            if isinstance(operation, Wait) and (barrier := state.mbarriers[operation.mbarrier]):
                return barrier.phase % 2 != operation.parity
            return True

        return {thread: operation for thread, operation in ahead.items() if can_go(thread, operation)}

    def _step(self, state, thread, operation):
        """The next state, or None if that is undefined."""
        movers = self._lanes(thread) if isinstance(operation, Bar) and operation.waits else [thread]
        state = state._replace(places=tuple(at + (each in movers) for each, at in enumerate(state.places)))
        match operation:
            case None:
                return self._opened(state)
            case Load(word):
                if word not in state.written:
                    self.faults.add(Fault.UNWRITTEN)
                return state
            case Store(word):
                return state._replace(written=state.written | {word})
            case Bar(number, warps, waits):
                passed = self._bars_passed(state, thread)
                if any(self._bars_passed(state, lane) < passed for lane in self._lanes(thread)):
                    return state
                generation, counts, waiting = state.named[number]
                self._land((Bar, self.warps[thread], passed), generation)
                waiting |= {self.warps[thread]} if waits else set()
                barrier = _Named(generation, tuple(sorted((*counts, warps))), waiting)
                return self._opened(state._replace(named=_with(state.named, number, barrier)))
            case Init(number, arrivals):
                barrier = _Mbarrier(arrivals, arrivals)
            case Arrive(number) | Wait(number):
                if (barrier := state.mbarriers[number]) is None:
                    return None
                self._land((thread, state.places[thread]), barrier.phase)
                if isinstance(operation, Arrive) and (barrier := _arrived(barrier, operation)) is None:
                    return None
        return state._replace(mbarriers=_with(state.mbarriers, number, barrier))

    def _opened(self, state):
        """With each full named barrier in its next generation. None if the counts of one disagree."""
        named, live = [], len(self._live(state))
        for barrier in state.named:
            if len(awaited := {count or live for count in barrier.counts}) > 1:
                return None
            is_full = awaited and len(barrier.counts) >= min(awaited)
            named.append(_Named(barrier.generation + 1) if is_full else barrier)
        return state._replace(named=tuple(named))

    def _land(self, event, generation):
        if self.landings.setdefault(event, generation) != generation:
            self.faults.add(Fault.DRIFT)


def _lane(operation):
    return getattr(operation, "lane", 0)


def _with(items, index, item):
    return *items[:index], item, *items[index + 1 :]


def _arrived(barrier, operation):
    pending, owed = barrier.pending - operation.arrivals, barrier.bytes + operation.bytes
    if pending < 0:
        return None
    if pending or owed:
        return barrier._replace(pending=pending, bytes=owed)
    return _Mbarrier(barrier.expected, barrier.expected, barrier.phase + 1)


def _conflict(one, other):
    """Stores of one value are no race."""
    match one, other:
        case Store(), Store():
            return one.word == other.word and one.value != other.value
        case (Store(), Load()) | (Load(), Store()):
            return one.word == other.word
    return False
