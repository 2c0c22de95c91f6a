"""One mbarrier in shared memory."""

from typing import NamedTuple

import numpy as np

from sass2mlir.launch.arrays import Array
from sass2mlir.machine.errors import FaultError
from sass2mlir.machine.hopper.barrier_word import BarrierWord
from sass2mlir.machine.memory import POISON, WORD, Cells
from sass2mlir.machine.observer import Signal
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads

SIZE = 8


class Mbarrier(NamedTuple):
    machine: Machine
    offset: int  # in the shared memory of all resident blocks

    @classmethod
    def at(cls, machine: Machine, thread: Threads, address: int) -> "Mbarrier":
        """In the block of the cluster that the address names."""
        return cls(machine, int(machine.shared.locate_in_cluster(thread, np.array([address]), SIZE)[0]))

    @property
    def cells(self) -> Cells:
        return Cells(self.machine.shared, np.array([[self.offset, self.offset + WORD]]))

    @property
    def phase(self) -> int:
        """Unseen by observers, for those who only wait for a change."""
        return int(self.machine.shared.data[self.offset + SIZE - 1]) >> 7

    def read(self, threads: Threads) -> BarrierWord:
        low, high = self.machine.inspect(leader(threads), self.cells)[0].tolist()
        if POISON in (low, high):
            raise FaultError(f"{self} is not initialized", threads.first)
        return BarrierWord.of(high << 32 | low)

    def arrive(self, lanes: Threads, arrivals: Array, announced: Array, drops: bool = False) -> BarrierWord:
        """Some lanes of one warp, each with its own counts. Gives the word from before."""
        before = self.read(lanes)
        if arrivals.sum() <= before.pending:
            self._change(lanes, int(arrivals.sum()), int(announced.sum()), drops)
        else:  # they reach into the next phase
            for (_, lane), count, size in zip(lanes.split(1), arrivals, announced, strict=True):
                self._change(lane, int(count), int(size), drops)
        return before

    def _change(self, threads: Threads, arrivals: int, announced: int, drops: bool = False) -> None:
        before = self.read(threads)
        try:
            after = before.after(arrivals, announced, drops)
        except ValueError as error:
            raise FaultError(f"{self} {error}", threads.first) from None
        if arrivals or announced < 0:
            self.signal(threads, Signal.ARRIVE, before.phase)
        self.machine.fill(leader(threads), self.cells, np.array([divmod(int(after), 1 << 32)[::-1]]))

    def deliver(self, threads: Threads, size: int) -> None:
        self._change(threads, 0, -size)

    def signal(self, threads: Threads, signal: Signal, parity: int) -> None:
        self.machine.signal(
            threads, signal, "mbarrier", *divmod(self.offset, self.machine.shared.pitch), parity
        )

    def __str__(self) -> str:
        block, address = divmod(self.offset, self.machine.shared.pitch)
        return f"the mbarrier at {address:#x} of block {self.machine.blocks[block]}"


def leader(threads: Threads) -> Threads:
    return Threads.span(threads.first, 1)


def by_value(threads: Threads, values: Array) -> list[tuple[int, Threads]]:
    """Each value of an array over the threads, with those that have it."""
    return [(value, threads.where(values == value)) for value in dict.fromkeys(values.tolist())]
