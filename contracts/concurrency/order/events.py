"""An operation on a barrier, by the lanes of one warp that execute it together."""

from collections.abc import Iterable
from typing import NamedTuple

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
