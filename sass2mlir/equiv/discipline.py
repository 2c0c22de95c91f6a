"""Watches whether a guessed launch suits a kernel: if it does not, threads race or read what nobody wrote.

This only sorts out guesses. It knows the block's barrier and no other order, and each byte's last reader.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from sass2mlir.equiv.findings import GiveUpError
from sass2mlir.isa.meaning.formula import Formula
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.memory import Cells, Memory, Space
from sass2mlir.machine.observer import Observer, Signal
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads

_READS, _WRITES = range(2)


class Discipline(Observer):
    """For a launch whose blocks are all resident at once."""

    def begin(self, machine: Machine) -> None:
        self._block_threads = machine.block_threads
        self._phases = np.ones(machine.registers.threads, np.int32)
        self._last: dict[Memory, Array] = {}  # by kind of access, its thread and that thread's phase, by byte

    def synchronize(self, threads: Threads, signal: Signal, barrier: Hashable) -> None:
        if signal is Signal.PASS and isinstance(barrier, tuple) and barrier[0] == "named":
            self._phases[threads.index] += 1

    def move(self, threads: Threads, source: Cells, destination: Cells, signed: bool) -> None:
        self._access(threads, source, _READS)
        self._access(threads, destination, _WRITES)

    def update(
        self, threads: Threads, formula: Formula, reads: Sequence[Cells], writes: Sequence[Cells]
    ) -> None:
        raise GiveUpError("atomic operations have no order")

    def _access(self, threads: Threads, cells: Cells, kind: int) -> None:
        if cells.memory.space not in (Space.GLOBAL, Space.SHARED):
            return
        if cells.memory not in self._last:
            self._last[cells.memory] = np.zeros((2, 2, len(cells.memory.data)), np.int32)
        last, ids = self._last[cells.memory], threads.ids[:, None]
        places = (cells.offsets[..., None] + np.arange(cells.size)).reshape(threads.count, -1)
        for others, phases in last[:, :, places] if kind == _WRITES else last[_WRITES:, :, places]:
            is_ordered = (others // self._block_threads == ids // self._block_threads) & (
                phases < self._phases[ids]
            )
            if ((phases > 0) & (others != ids) & ~is_ordered).any():
                raise GiveUpError("threads race")
        if kind == _READS and cells.memory.space is Space.SHARED and not last[_WRITES, 1, places].all():
            raise GiveUpError("shared memory is read before it is written")
        last[kind, 0, places], last[kind, 1, places] = ids, self._phases[ids]
        if kind == _WRITES and (last[kind, 0, places] != ids).any():
            raise GiveUpError("threads race")
