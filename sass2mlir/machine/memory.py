"""Storage as flat bytes. Registers are storage too, so that one kind of transfer describes them all."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from sass2mlir.isa.registers import CONSTANT_REGISTERS, FILE_OF, PT, RZ, UPT, URZ, File, Register
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.threads import Threads

POISON = 0xFFFAFFFA  # what nothing has written: a NaN in every format, and no valid address
WORD = 4
_UNSIGNED = {1: np.uint8, 2: np.uint16, 4: np.uint32}


class Space(StrEnum):
    REGISTERS = "register"
    GLOBAL = "global"  # the constant banks lie in it too
    SHARED = "shared"
    LOCAL = "local"


class Memory:
    def __init__(self, space: Space, words: Array) -> None:
        self.space = space
        self.data = words.reshape(-1).view(np.uint8)
        self.views = {size: self.data.view(kind) for size, kind in _UNSIGNED.items()}


class Cells(NamedTuple):
    """Places in one memory, in an array of any shape."""

    memory: Memory
    offsets: Array  # into `memory.data`, each a multiple of the size
    size: int = WORD  # 1, 2 or 4 bytes

    @staticmethod
    def run(memory: Memory, starts: Array, size: int) -> "Cells":
        """`size` bytes from each start, along a new last axis: as words, unless they are less than one."""
        return Cells(memory, starts[..., None] + np.arange(0, size, WORD), min(size, WORD))

    def at(self, index: slice | Array | tuple[slice | Array | int | None, ...]) -> "Cells":
        return Cells(self.memory, self.offsets[index], self.size)

    def read(self) -> Array:
        return self.memory.views[self.size].take(self.offsets >> (self.size >> 1))

    def write(self, values: Array | int) -> None:
        self.memory.views[self.size][self.offsets >> (self.size >> 1)] = values


def is_uniform(register: Register) -> bool:
    return FILE_OF[register] in (File.UR, File.UP)


class Registers(Memory):
    """A word for each register and thread. A uniform register is repeated in all the lanes of its warp."""

    def __init__(self, threads: int) -> None:
        self.values = np.full((len(FILE_OF), threads), POISON, np.uint32)
        self.values[File.P.first :] = self.values[[RZ, URZ]] = 0
        self.values[[PT, UPT]] = 1
        super().__init__(Space.REGISTERS, self.values)
        self.rows = list(self.values)
        self.threads = threads

    def read(self, register: Register, threads: Threads) -> Array:
        """Perhaps a view, which a later write changes."""
        values: Array = self.rows[register][threads.index]
        return values

    def cells(self, first: Register, threads: Threads, count: int = 1) -> Cells:
        """A tuple's words, by thread and then by register."""
        return Cells(self, (threads.ids[:, None] + self.threads * tuple_of(first, count)) * WORD)


def tuple_of(first: Register, count: int) -> Array:
    """Past the end of its file a tuple reads as zero, which also makes RZ a tuple of any length."""
    if first in CONSTANT_REGISTERS:
        return np.full(count, first)
    return np.minimum(np.arange(first, first + count), FILE_OF[first](FILE_OF[first].size - 1))
