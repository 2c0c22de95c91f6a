"""The cluster's barrier, and the hand-over between a grid and its programmatic dependent."""

from functools import partial

from sass2mlir.machine.observer import Signal
from sass2mlir.machine.site import Handler, Preparer, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import WARP, Threads


class _ClusterBarriers:
    """A warp's n-th wait ends once every warp of its cluster has arrived n times, or has exited."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._size = machine.cluster_blocks * machine.block_threads
        self._arrivals = [0] * (machine.registers.threads // WARP)
        self._waits = self._arrivals.copy()

    def arrive(self, threads: Threads) -> None:
        for number, warp in threads.split(WARP):
            self._arrivals[number] += 1
            self._signal(Signal.ARRIVE, warp)

    def wait(self, threads: Threads) -> None:
        for number, warp in threads.split(WARP):
            self._waits[number] += 1
            self._signal(Signal.WAIT, warp)
            is_open = partial(self._is_open, warp.first // self._size, self._waits[number])
            self._machine.scheduler.block(
                warp, "the cluster's barrier", is_open, partial(self._signal, Signal.PASS)
            )

    def _is_open(self, cluster: int, count: int) -> bool:
        live = self._machine.scheduler.live & Threads.span(cluster * self._size, self._size)
        return all(self._arrivals[number] >= count for number, _ in live.split(WARP))

    def _signal(self, signal: Signal, warp: Threads) -> None:
        self._machine.signal(warp, signal, "cluster", warp.first // self._size)


def _arrive(_site: Site) -> Handler:
    return lambda machine, threads: machine.unit(_ClusterBarriers).arrive(threads)


def _wait(_site: Site) -> Handler:
    return lambda machine, threads: machine.unit(_ClusterBarriers).wait(threads)


def _hand_over(signal: Signal, other: str, _site: Site) -> Handler:
    """Launches run one after the other, so only an observer has anything to do."""
    return lambda machine, threads: machine.signal(threads, signal, other)


PREPARERS: dict[str, Preparer] = {
    "UCGABAR_ARV": _arrive,
    "UCGABAR_WAIT": _wait,
    "ACQBULK": partial(_hand_over, Signal.PASS, "previous grid"),
    "PREEXIT": partial(_hand_over, Signal.ARRIVE, "next grid"),
}
