"""Named barriers. Every execution has this one's generations if each arrival follows the whole one before."""

from dataclasses import dataclass, field

import numpy as np

from sass2mlir.contracts.concurrency.findings import Contract
from sass2mlir.contracts.concurrency.naming import who
from sass2mlir.contracts.concurrency.order.clocks import Clocks, Plane
from sass2mlir.contracts.concurrency.order.events import Event, first_unknown, summarize_events
from sass2mlir.contracts.concurrency.order.lifetimes import Lifetimes
from sass2mlir.contracts.concurrency.reporting import Reporter
from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.site import Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import NOBODY, WARP, Threads


@dataclass
class _Barrier:
    slot: int
    gathered: Array
    count: int = 0
    arrivals: list[Event] = field(default_factory=list)
    earlier: list[Event] = field(default_factory=list)  # the arrivals of the generation before
    ended: int = 0  # and its end
    mixed: list[Event] = field(default_factory=list)  # of the latest that had both a count and "all"
    mixed_count: int = 0
    outlasted: Threads = NOBODY  # the warps that had exited before that one


class NamedBarriers:
    def __init__(self, machine: Machine, clocks: Clocks, lifetimes: Lifetimes, reporter: Reporter) -> None:
        self._machine, self._clocks, self._lifetimes, self._reporter = machine, clocks, lifetimes, reporter
        self._barriers: dict[tuple[int, int], _Barrier] = {}
        machine.scheduler.exit_watchers.append(self._check_exits)

    def count(self, warps: Threads, site: Site, block: int, number: int, count: int) -> None:
        clocks = self._clocks
        if (block, number) not in self._barriers:
            self._barriers[block, number] = _Barrier(clocks.slot((block, number)), clocks.blank())
        barrier = self._barriers[block, number]
        for _, warp in warps.split(WARP):
            clocks.mark(Plane.PERFORMED, clocks.now, warp)  # BAR stands in the queue of shared memory
            # A warp is not counted while one of its lanes is still on its way to its exit.
            vector = self._lifetimes.with_departed(clocks.release(warp), warp.whole_warps)
            arrival = Event(site, warp, clocks.now)
            if vector[barrier.slot] < barrier.ended and (overtaken := first_unknown(vector, barrier.earlier)):
                self._overtakes(arrival, overtaken, number)
            if barrier.arrivals and count != barrier.count:
                if 0 in (count, barrier.count) and self._are_left(count or barrier.count, block, vector):
                    barrier.mixed, barrier.mixed_count = barrier.arrivals, count or barrier.count
                    barrier.outlasted = self._exited(block)
                else:
                    self._disagrees(arrival, barrier, number, count)
            np.maximum(barrier.gathered, vector, out=barrier.gathered)
            barrier.arrivals.append(arrival)
            barrier.count = count

    def open(self, waiters: Threads, block: int, number: int, may_be_awaited: bool) -> None:
        barrier, clocks = self._barriers[block, number], self._clocks
        vector, barrier.gathered = barrier.gathered, clocks.blank()
        vector[barrier.slot] = barrier.ended = clocks.now
        if waiters:
            awaited_exits = NOBODY if barrier.count else self._exited(block)
            clocks.acquire(waiters, self._lifetimes.with_departed(vector, awaited_exits))
        elif not may_be_awaited:  # otherwise arrivals alone are a way to drain a barrier
            self._unheard(barrier.arrivals, number)
        barrier.earlier, barrier.arrivals = barrier.arrivals, []

    def summarize(self, summary: Summary) -> None:
        for name, barrier in sorted(self._barriers.items()):
            summary.add(
                name, barrier.count, barrier.mixed_count, barrier.outlasted, vectors=[barrier.gathered]
            )
            summary.add_event(barrier.ended, barrier.slot)
            for events in (barrier.arrivals, barrier.earlier, barrier.mixed):
                summarize_events(summary, events)

    def _exited(self, block: int) -> Threads:
        size = self._machine.block_threads
        return Threads.span(block * size, size) - self._machine.scheduler.live.whole_warps

    def _are_left(self, count: int, block: int, vector: Array) -> bool:
        """Whether the block has this many threads left, and the others are known to have exited."""
        exited = self._exited(block)
        is_known = np.array_equal(self._lifetimes.with_departed(vector, exited), vector)
        return is_known and count == self._machine.block_threads - exited.count

    def _check_exits(self) -> None:
        """An exit lowers "all" and no other count, so it must follow a generation that has both."""
        for (block, number), barrier in self._barriers.items():
            if not barrier.mixed:
                continue
            for _, warp in (self._exited(block) - barrier.outlasted).split(WARP):
                known = self._lifetimes.with_departed(self._clocks.blank(), warp)
                if len(barrier.mixed) * WARP < barrier.mixed_count or first_unknown(known, barrier.mixed):
                    self._deserts(warp, barrier, number)

    def _deserts(self, warp: Threads, barrier: _Barrier, number: int) -> None:
        text = (
            f"in one generation of barrier {number}, some warps count all threads and others "
            f"{barrier.mixed_count}, but {who(self._machine, warp)} may exit before it ends"
        )
        self._reporter.fault(Contract.BARRIERS, text, *(each.site for each in barrier.mixed))

    def _overtakes(self, arrival: Event, overtaken: Event, number: int) -> None:
        machine = self._machine
        text = (
            f"barrier {number} is reused too soon: {who(machine, arrival.threads)} may arrive at "
            f"{arrival.site} before {who(machine, overtaken.threads)} at {overtaken.site}, "
            "and be counted in their generation"
        )
        culprits = [self._reporter.trail.at(*event) for event in (overtaken, arrival)]
        self._reporter.fault(Contract.BARRIERS, text, overtaken.site, arrival.site, culprits=culprits)

    def _unheard(self, arrivals: list[Event], number: int) -> None:
        arrived = f"{who(self._machine, arrivals[-1].threads)} at {arrivals[-1].site}"
        text = f"{arrived} end a generation of barrier {number}, for which no instruction waits"
        self._reporter.fault(Contract.BARRIERS, text, arrivals[0].site, arrivals[-1].site)

    def _disagrees(self, arrival: Event, barrier: _Barrier, number: int, count: int) -> None:
        machine, other = self._machine, barrier.arrivals[-1]
        text = (
            f"in one generation of barrier {number}, {who(machine, other.threads)} at {other.site} count "
            f"{barrier.count or 'all'} threads, and {who(machine, arrival.threads)} at {arrival.site} "
            f"{count or 'all'}"
        )
        self._reporter.fault(Contract.BARRIERS, text, other.site, arrival.site)
