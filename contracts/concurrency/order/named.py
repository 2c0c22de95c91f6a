"""Named barriers. Every execution has this one's generations if each arrival follows the whole one before."""

from dataclasses import dataclass, field

import numpy as np

from sass2mlir.contracts.concurrency.findings import Contract
from sass2mlir.contracts.concurrency.naming import who
from sass2mlir.contracts.concurrency.order.clocks import Clocks, Plane
from sass2mlir.contracts.concurrency.order.events import Event, first_unknown
from sass2mlir.contracts.concurrency.order.lifetimes import Lifetimes
from sass2mlir.contracts.concurrency.reporting import Reporter
from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.site import Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import WARP, Threads


@dataclass
class _Barrier:
    slot: int
    gathered: Array
    count: int = 0
    arrivals: list[Event] = field(default_factory=list)
    earlier: list[Event] = field(default_factory=list)  # the arrivals of the generation before
    ended: int = 0  # and its end


class NamedBarriers:
    def __init__(self, machine: Machine, clocks: Clocks, lifetimes: Lifetimes, reporter: Reporter) -> None:
        self._machine, self._clocks, self._lifetimes, self._reporter = machine, clocks, lifetimes, reporter
        self._barriers: dict[tuple[int, int], _Barrier] = {}

    def count(self, warps: Threads, site: Site, block: int, number: int, count: int) -> None:
        clocks, machine = self._clocks, self._machine
        if (block, number) not in self._barriers:
            self._barriers[block, number] = _Barrier(clocks.slot((block, number)), clocks.blank())
        barrier = self._barriers[block, number]
        for _, warp in warps.split(WARP):
            clocks.mark(Plane.PERFORMED, clocks.now, warp)  # BAR stands in the queue of shared memory
            vector, arrival = clocks.release(warp), Event(site, warp, clocks.now)
            if vector[barrier.slot] < barrier.ended and (overtaken := first_unknown(vector, barrier.earlier)):
                self._overtakes(arrival, overtaken, number)
            if barrier.arrivals and (count or machine.block_threads) != (
                barrier.count or machine.block_threads
            ):
                self._disagrees(arrival, barrier, number, count)
            np.maximum(barrier.gathered, vector, out=barrier.gathered)
            barrier.arrivals.append(arrival)
            barrier.count = count

    def open(self, waiters: Threads, block: int, number: int, may_be_awaited: bool) -> None:
        barrier, clocks = self._barriers[block, number], self._clocks
        vector, barrier.gathered = barrier.gathered, clocks.blank()
        vector[barrier.slot] = barrier.ended = clocks.now
        if waiters:
            # It could not have opened while a thread that it counts was still on its way to its exit.
            counted = Threads.of(sum({each.threads.whole_warps.bits for each in barrier.arrivals}))
            everyone = Threads.span(block * self._machine.block_threads, self._machine.block_threads)
            clocks.acquire(
                waiters, self._lifetimes.with_departed(vector, counted if barrier.count else everyone)
            )
        elif not may_be_awaited:  # otherwise arrivals alone are a way to drain a barrier
            self._unheard(barrier.arrivals, number)
        barrier.earlier, barrier.arrivals = barrier.arrivals, []

    def summarize(self, summary: Summary) -> None:
        for name, barrier in sorted(self._barriers.items()):
            summary.add(name, barrier.count, times=[barrier.ended], vectors=[barrier.gathered])
            for events in (barrier.arrivals, barrier.earlier):
                summary.add(*(event.threads for event in events), times=(event.time for event in events))

    def _overtakes(self, arrival: Event, overtaken: Event, number: int) -> None:
        machine = self._machine
        text = (
            f"barrier {number} is reused too soon: {who(machine, arrival.threads)} may arrive at "
            f"{arrival.site} before {who(machine, overtaken.threads)} at {overtaken.site}, "
            "and be counted in their generation"
        )
        self._reporter.fault(Contract.BARRIERS, text, overtaken.site, arrival.site)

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
