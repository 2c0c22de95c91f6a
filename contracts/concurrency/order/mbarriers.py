"""Every execution has this one's phases if each operation on an mbarrier lies between the right two ends.

An arrival, an announcement and a copy must follow the end of the phase before theirs. An announcement must
precede an arrival of its phase, or a copy without which the arrivals' own bytes stay owed. A wait names only
a parity, so it must follow the end of the phase before the one that it waits for, and precede the end of the
one after. A copy counts as soon as it is issued.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from sass2mlir.contracts.concurrency.findings import Contract, GiveUpError
from sass2mlir.contracts.concurrency.naming import mbarrier_at, who
from sass2mlir.contracts.concurrency.order.clocks import Clocks
from sass2mlir.contracts.concurrency.order.events import Event, first_unknown, summarize_events
from sass2mlir.contracts.concurrency.reporting import Reporter
from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.contracts.verdict import Action
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.hopper.barrier_word import BarrierWord
from sass2mlir.machine.site import Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads


@dataclass
class _Phase:
    arrivals: dict[Threads, Event] = field(default_factory=dict)
    announcements: dict[Threads, Event] = field(default_factory=dict)
    deliveries: dict[Threads, Event] = field(default_factory=dict)  # by complete_tx, which acts at once
    waits: dict[Threads, Event] = field(default_factory=dict)  # that saw the end of the phase before
    promised: int = 0  # bytes announced with arrivals
    delivered: int = 0
    # By announcement, the bytes that may come before it.
    unaware: dict[Threads, int] = field(default_factory=dict)
    is_async: bool = False  # its end also waits for work in the background
    end: Event | None = None


class Mbarrier:
    def __init__(self, machine: Machine, clocks: Clocks, reporter: Reporter, offset: int, word: int) -> None:
        self._machine, self._clocks, self._reporter = machine, clocks, reporter
        self.offset, self.word, self.slot = offset, BarrierWord.of(word), clocks.slot(offset)
        self.sleepers: list[Callable[[], None]] = []  # to be woken when the phase ends
        self._arrived = clocks.blank()  # what all who have arrived knew
        self._gathered = clocks.blank()  # and those whose bytes it has counted
        self._released = clocks.blank()  # that, when a phase last ended
        self._phases = [_Phase()]  # the present one, after at most two that have ended

    def __str__(self) -> str:
        return mbarrier_at(self._machine, self.offset)

    def arrive(
        self, lanes: Threads, count: int, size: int, drops: bool = False, later: Array | None = None
    ) -> None:
        """They may announce bytes with it. `later`: what is known when an arrival in the background comes."""
        self.note(lanes, Action.ARRIVES)
        vector = self._clocks.release(lanes) if later is None else later
        event = self._entry(lanes, vector, "arrive on" if count else "announce bytes to")
        phase = self._phases[-1]
        if count:
            np.maximum(self._arrived, vector, out=self._arrived)
            np.maximum(self._gathered, vector, out=self._gathered)
            phase.is_async |= later is not None
            phase.arrivals[lanes], phase.promised = event, phase.promised + size
        else:
            phase.announcements[lanes], phase.unaware[lanes] = event, phase.delivered
        self._change(event, count, size, drops)

    def deliver(self, lanes: Threads, size: int, vector: Array) -> None:
        self.note(lanes, Action.SENDS)
        event, phase = self._entry(lanes, vector, "send bytes to"), self._phases[-1]
        phase.delivered += size
        for announcers, announcement in phase.announcements.items():
            if first_unknown(vector, [announcement]):
                phase.unaware[announcers] += size
        np.maximum(self._gathered, vector, out=self._gathered)
        if event.site.operation.opcode == "SYNCS":
            phase.deliveries[lanes] = event
        else:
            phase.is_async = True
        self._change(event, 0, -size)

    def is_known_over(self, lanes: Threads, parity: int) -> bool:
        """Whether a test of this parity gives them the same answer, yes, in every execution."""
        lag, has_ended = self._lag(self._clocks.release(lanes)), self.word.phase != parity
        if lag > has_ended:
            event = Event(self._machine.site, lanes, self._clocks.now)
            self._report(event, "test", "on either side of the end of a phase", self._phases[-1 - lag].end)
        return has_ended and not lag

    def note(self, lanes: Threads, action: Action, site: Site | None = None) -> None:
        self._reporter.trail.note(lanes, action, self, site)

    def passed(self, event: Event) -> None:
        self.note(event.threads, Action.PASSES, event.site)
        self._clocks.acquire(event.threads, self._released)
        self._phases[-1].waits[event.threads] = event

    def state(self) -> str:
        """For the report of a deadlock."""
        arrived = [phase.arrivals for phase in self._phases if phase.arrivals][-1:]
        latest = [[*each.values()][-1] for each in arrived]
        senders = (f"; the last arrival was of {who(self._machine, e.threads)} at {e.site}" for e in latest)
        return f"{self}, which is {self.word}{next(senders, '; nobody has arrived')}"

    def summarize(self, summary: Summary) -> None:
        summary.add(self.offset, self.word, vectors=(self._arrived, self._gathered, self._released))
        present = self._phases[-1]
        summary.add(present.promised, present.delivered, *((e.bits, n) for e, n in present.unaware.items()))
        # Those before these have ended for everyone, so `_lag` would say the same without them.
        lag = self._lag(self._clocks.common(summary.observers)) if summary.observers else 0
        for phase in self._phases[-1 - lag :]:
            summary.add(phase.is_async)
            if phase.end:
                summary.add_event(phase.end.time, self.slot)
            for events in (phase.arrivals, phase.announcements, phase.deliveries, phase.waits):
                summarize_events(summary, events.values())

    def _change(self, event: Event, count: int, size: int, drops: bool = False) -> None:
        try:
            before, self.word = self.word, self.word.after(count, size, drops)
        except ValueError as error:
            text = f"from {who(self._machine, event.threads)} at {event.site}, {self} {error}"
            self._reporter.fault(Contract.BARRIERS, text, event.site)
            raise GiveUpError(text, event.site) from None
        if self.word.phase != before.phase:
            self._complete(event)

    def _complete(self, end: Event) -> None:
        phase = self._phases[-1]
        loose = (
            each for lanes, each in phase.announcements.items() if phase.unaware[lanes] >= phase.promised
        )
        if early := first_unknown(self._arrived, loose):
            self._report(early, "announce bytes to", "after its phase has ended", end)
        if late := first_unknown(self._gathered, phase.waits.values()):
            self._report(late, "test", "after the next phase has ended too, and miss the one awaited", end)
        self._gathered[self.slot] = end.time
        self._released = self._gathered.copy()
        phase.waits, phase.announcements, phase.end = {}, {}, end
        self._phases = [*self._phases[-2:], _Phase()]
        sleepers, self.sleepers = self.sleepers, []
        for wake in sleepers:
            wake()

    def _entry(self, lanes: Threads, vector: Array, verb: str) -> Event:
        event = Event(self._machine.site, lanes, self._clocks.now)
        if self._lag(vector):
            self._report(
                event, verb, "before the previous phase has ended, and count in that", self._phases[-2].end
            )
        return event

    def _lag(self, vector: Array) -> int:
        """How many of the last two ends of a phase are not known."""
        for lag, phase in enumerate(reversed(self._phases[:-1])):
            assert phase.end
            has_heard = vector[self.slot] >= phase.end.time
            causes = chain(phase.arrivals.values(), phase.deliveries.values())
            if has_heard or not (phase.is_async or first_unknown(vector, causes)):
                return lag
        return len(self._phases) - 1

    def _report(self, event: Event, verb: str, when: str, end: Event | None) -> None:
        assert end
        text = (
            f"at {event.site}, {who(self._machine, event.threads)} may {verb} {self} {when}; "
            f"{who(self._machine, end.threads)} ended that phase at {end.site}"
        )
        culprits = [self._reporter.trail.at(*each, subject=self) for each in (event, end)]
        self._reporter.fault(Contract.BARRIERS, text, event.site, end.site, culprits=culprits)
