"""Finds warps that share memory with no barrier between them, where one schedule would prove nothing.

What it finds is a race, and it does not find all: any barrier that a warp passes is taken to order its whole
block, only each byte's last reader is kept, and it stops at an atomic or at any other kind of barrier.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from sass2mlir.equiv.findings import GiveUpError
from sass2mlir.isa.meaning.formula import Formula
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.memory import Cells, Memory, Space
from sass2mlir.machine.observer import Observer, Signal
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import WARP, Threads

_READS, _WRITES = range(2)


class Races(Observer):
    def begin(self, machine: Machine) -> None:
        self._machine, self._time, self._is_lost = machine, 1, False
        self._passed = np.ones(machine.registers.threads, np.int32)  # what is older than this is ordered
        self._last: dict[Memory, Array] = {}  # by kind of access, its thread and its time, by byte

    def synchronize(self, threads: Threads, signal: Signal, barrier: Hashable) -> None:
        kind = barrier[0] if isinstance(barrier, tuple) else barrier
        self._is_lost |= kind not in ("named", "warp")
        if kind == "named" and signal is Signal.PASS:
            self._time += 1
            self._passed[threads.index] = self._time

    def update(
        self, threads: Threads, formula: Formula, reads: Sequence[Cells], writes: Sequence[Cells]
    ) -> None:
        self._is_lost = True

    def move(self, threads: Threads, source: Cells, destination: Cells, signed: bool) -> None:
        if self._watches(source):
            self._access(threads, source, np.ones(source.offsets.shape, bool), _READS)
        if self._watches(destination):  # several warps may well store one value
            self._access(threads, destination, source.read() != destination.read(), _WRITES)

    def _watches(self, cells: Cells) -> bool:
        return not self._is_lost and cells.memory.space in (Space.GLOBAL, Space.SHARED)

    def _access(self, threads: Threads, cells: Cells, counts: Array, kind: int) -> None:
        if cells.memory not in self._last:
            self._last[cells.memory] = np.zeros((2, 2, len(cells.memory.data)), np.int32)
        last, block = self._last[cells.memory], self._machine.block_threads
        ids = threads.ids[np.nonzero(counts)[0], None]
        places = cells.offsets[counts][:, None] + np.arange(cells.size)
        for others, times in last[:, :, places] if kind == _WRITES else last[_WRITES:, :, places]:
            is_ordered = (others // block == ids // block) & (times < self._passed[ids])
            if ((times > 0) & (others // WARP != ids // WARP) & ~is_ordered).any():
                raise GiveUpError(f"{self._machine.site} races with another warp")
        last[kind, 0, places], last[kind, 1, places] = ids, self._time
