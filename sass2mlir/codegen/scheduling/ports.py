"""What a block costs at the ports of the register file, with other warps to fill its stalls.

The model is measured (docs/timing.md). Even and odd registers lie in two banks, each of which gives one
register a cycle and may lag one read behind. An operand that the last read of its slot and bank left in the
reuse cache needs no port, but a stall lets other warps in, and they empty the cache.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

SLOTS = 3
# How far each bank lags, the name in each entry of the cache, and the nodes that have issued since a stall.
State: TypeAlias = tuple[int, int, tuple[int, ...], tuple[int, ...]]
_EMPTY = (-1,) * (2 * SLOTS)
_START: State = (0, 0, _EMPTY, ())
_STALL_COST = 0.3  # other warps fill most of a stall, unless they too are waiting
_RECALL = 4  # only the arithmetic latencies of up to five cycles can be hidden by a small move


class Reads(NamedTuple):
    """One instruction. A name stands for a register, whose bank is looked up."""

    cached: tuple[tuple[int, int], ...]  # a slot, and the name that is read through it
    direct: tuple[int, ...]  # the names that bypass the cache
    written: frozenset[int]
    needs: dict[int, int]  # the nodes of fixed latency that it depends on, each with its cycles


class Ports:
    """Keeps the state before each position, so that a change is costed only as far as it is felt."""

    def __init__(self, reads: list[Reads], banks: Sequence[int]) -> None:
        """`banks` is by name. It, `reads` and `order` may be changed, and then `revise` must be called."""
        self.reads, self.order = reads, list(range(len(reads)))
        self._banks = banks
        self._states: list[State] = [_START] * (len(reads) + 1)
        self._costs = [0.0] * len(reads)
        self._undo: list[tuple[int, State, float]] = []
        self.revise(range(len(reads)))

    def revise(self, positions: Iterable[int]) -> float:
        """By how much the cost has grown, after a change at these positions, which ascend."""
        states, costs, end = self._states, self._costs, len(self._costs)
        self._undo = undo = []
        growth, at = 0.0, 0
        for position in positions:
            is_felt, at = position >= at, max(at, position)
            while is_felt and at < end:
                state, cost = self._issue(states[at], self.order[at])
                undo.append((at, states[at + 1], costs[at]))
                is_felt, growth = state != states[at + 1], growth + cost - costs[at]
                states[at + 1], costs[at] = state, cost
                at += 1
        return growth

    def revert(self) -> None:
        for at, state, cost in self._undo:
            self._states[at + 1], self._costs[at] = state, cost

    def _issue(self, state: State, node: int) -> tuple[State, float]:
        even, odd, cache, recent = state
        cached, direct, written, needs = self.reads[node]
        banks, idle = self._banks, 0
        for distance, earlier in enumerate(recent, 1):
            if earlier in needs and needs[earlier] - distance > idle:
                idle = needs[earlier] - distance
        entries = list(_EMPTY if idle else cache)
        missed = set(direct)
        for slot, name in cached:
            entry = 2 * slot + banks[name]
            if entries[entry] != name:
                missed.add(name)
            entries[entry] = name
        if not written.isdisjoint(entries):
            entries = [-1 if name in written else name for name in entries]
        odds = sum([banks[name] for name in missed])
        evens = len(missed) - odds
        delay = max(even - (evens == 1) if evens else 0, odd - (odds == 1) if odds else 0, 0)
        even, odd = max(even - delay, 0) + evens - 1, max(odd - delay, 0) + odds - 1
        recent = (node,) if idle else (node, *recent[: _RECALL - 1])
        return (max(even, 0), max(odd, 0), tuple(entries), recent), 1 + delay + idle * _STALL_COST
