"""An operation on a barrier, by the lanes of one warp that execute it together."""

from collections.abc import Iterable
from typing import NamedTuple

from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import Threads


class Event(NamedTuple):
    site: Site
    threads: Threads
    time: int


def first_unknown(vector: Array, events: Iterable[Event]) -> Event | None:
    """An event is one instruction, so it is known through any of its lanes."""
    return next((event for event in events if vector[event.threads.index].max() < event.time), None)


def summarize_events(summary: Summary, events: Iterable[Event]) -> None:
    """As a set: the order in which this execution came to them decides nothing."""
    for event in sorted(events, key=lambda event: event.threads.bits):
        summary.add_event(event.time, event.threads)
    summary.add()
