"""Registers, shared memory and stacks that hold values of any kind, a word in each cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from sass2mlir.launch.arrays import Array
from sass2mlir.tiles.recovery.data.terms import UNWRITTEN, Value

NO_WRITER = -1


class FirstUse(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


def boxed(values: Sequence[Value]) -> Array:
    """NumPy would take a tuple apart."""
    return np.fromiter(values, object, len(values))


@dataclass
class Words:
    values: Array
    writers: Array  # the offset of the instruction that wrote each
    first_uses: Array  # since they were last cleared

    @staticmethod
    def blank(count: int) -> "Words":
        return Words(boxed([UNWRITTEN]).repeat(count), np.full(count, NO_WRITER), np.zeros(count, np.uint8))

    def copy(self) -> "Words":
        return Words(self.values.copy(), self.writers.copy(), self.first_uses.copy())

    def read(self, cells: Array, sources: set[int]) -> Array:
        """Adds their writers to `sources`."""
        sources.update(self.writers[cells].ravel().tolist())
        self._use(cells, FirstUse.READ.value)
        values: Array = self.values[cells]
        return values

    def write(self, cells: Array, values: Array, offset: int) -> None:
        self._use(cells, FirstUse.WRITE.value)
        self.values[cells], self.writers[cells] = values, offset

    def spare(self, cells: Array, sources: set[int], offset: int) -> None:
        """A guard has kept the instruction from writing, so it has had a say in what the cells hold."""
        sources.update(self.writers[cells].ravel().tolist())
        self.writers[cells] = offset

    def _use(self, cells: Array, use: int) -> None:
        earlier = self.first_uses[cells]
        if not earlier.all():
            self.first_uses[cells[earlier == 0]] = use
