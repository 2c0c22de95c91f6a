"""What bulk and tensor copies share: when their work is done, and who hears of it."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from sass2mlir.machine.errors import FaultError
from sass2mlir.machine.hopper.mbarrier import Mbarrier, leader
from sass2mlir.machine.memory import Cells
from sass2mlir.machine.site import Handler
from sass2mlir.machine.spaces import RANK_SHIFT
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import WARP, Threads

STORES = "bulk stores"  # their stream in the backlog
# From a source to a destination, whose last axis holds the words of an element.
Transfer: TypeAlias = Callable[[Machine, Threads, Cells, Cells], None]


def once_a_warp(issue: Callable[[Machine, Threads], None]) -> Handler:
    """A uniform instruction acts once, however many lanes are active. The first of them stands for it."""

    def handle(machine: Machine, threads: Threads) -> None:
        for _, warp in threads.split(WARP):
            issue(machine, leader(warp))

    return handle


def uniform(machine: Machine, thread: Threads, first: int, width: int = 1) -> int:
    return int(machine.steering(first, thread, width)[0])


def receivers(
    machine: Machine, thread: Threads, target: int, barrier: int, ranks: int | None
) -> Iterator[tuple[int, Mbarrier]]:
    """The address and the barrier in each block that a copy goes to. `ranks` is the mask of a multicast."""
    if ranks is None:
        if target >> RANK_SHIFT != barrier >> RANK_SHIFT:
            raise FaultError("a copy and its mbarrier are in different blocks", thread.first)
        yield target, Mbarrier.at(machine, thread, barrier)
        return
    for rank in range(ranks.bit_length()):
        if ranks >> rank & 1:
            target, barrier = (
                rank << RANK_SHIFT | each & (1 << RANK_SHIFT) - 1 for each in (target, barrier)
            )
            yield target, Mbarrier.at(machine, thread, barrier)


def deliver_later(
    machine: Machine, threads: Threads, barrier: Mbarrier, size: int, work: Callable[[], None]
) -> None:
    """Only once some thread cannot go on without it."""

    def land(_: Threads) -> None:
        work()
        barrier.deliver(threads, size)

    machine.backlog.defer(threads, land)
