"""The ledger's values beside the bytes of one memory."""

import functools

import numpy as np

from sass2mlir.contracts.equivalence.meanings import WORD, read
from sass2mlir.equiv.ledger import INPUT, STEADY, Ledger, Opaque
from sass2mlir.isa.meaning.formula import Expr, join
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.memory import Cells, Memory, Space

# What stands for a word where no value does: nothing has written it; the machine has it; `bytes` has it.
UNTOUCHED, CONCRETE, MIXED = range(3)
_BYTES = np.arange(4)


class Shade:
    def __init__(self, memory: Memory, ledger: Ledger, inputs: int) -> None:
        """`inputs`: how many of the first bytes hold unknown data."""
        self.memory, self._ledger, self._inputs = memory, ledger, inputs
        self.words = np.zeros(len(memory.data) // 4, np.int64)

    @functools.cached_property
    def _bytes(self) -> Array:
        """Four times a value, and which byte of it this is."""
        return np.zeros(len(self.memory.data), np.int64)

    def read(self, cells: Cells, signed: bool = False) -> Array:
        """A cell that is less than a word is extended to one."""
        if cells.size == 4:
            return self.read_words(cells.offsets >> 2)
        self._split(cells.offsets >> 2)
        return self._packed(cells, signed)

    def read_words(self, places: Array) -> Array:
        values: Array = self.words[places]
        if values.size and values.min() >= STEADY:
            return values
        if (fresh := values == UNTOUCHED).any():
            self._touch(np.unique(places[fresh]))
            values = self.words[places]
        mixed = values == MIXED
        values = np.where(values == CONCRETE, self.memory.views[4][places], values)
        if mixed.any():
            values[mixed] = self._packed(Cells(self.memory, places[mixed] << 2), False)
        return values

    def write(self, cells: Cells, values: Array) -> None:
        if cells.size == 4:
            self.words[cells.offsets >> 2] = np.where(values < STEADY, CONCRETE, values)
        else:
            self._split(cells.offsets >> 2)
            within = _BYTES[: cells.size]
            self._bytes[cells.offsets[..., None] + within] = values[..., None] << 2 | within

    def _touch(self, places: Array) -> None:
        if self.memory.space is Space.GLOBAL:
            self.words[places] = np.where(places << 2 < self._inputs, INPUT + places, CONCRETE)
        else:
            self.words[places] = self._ledger.add(Opaque("unwritten"), np.empty((len(places), 0), np.int64))

    def _split(self, places: Array) -> None:
        whole = np.unique(places[self.words[places] != MIXED])
        self._bytes[(whole << 2)[:, None] + _BYTES] = self.read_words(whole)[:, None] << 2 | _BYTES
        self.words[whole] = MIXED

    def _packed(self, cells: Cells, signed: bool) -> Array:
        held = self._bytes[cells.offsets.reshape(-1, 1) + _BYTES[: cells.size]]
        sources, positions, concrete = held >> 2, held & 3, cells.read().ravel()
        values = (concrete.view(f"i{cells.size}") if signed else concrete).astype(np.int64) & 0xFFFFFFFF
        patterns = np.where((sources >= STEADY).any(axis=1), positions @ 4 ** _BYTES[: cells.size], -1)
        for pattern in np.unique(patterns[patterns >= 0]).tolist():
            rows = patterns == pattern
            values[rows] = self._ledger.add(_packing(pattern, cells.size, signed), sources[rows])
        return values.reshape(cells.offsets.shape)


@functools.cache
def _packing(pattern: int, size: int, signed: bool) -> Expr:
    """A byte of each operand, the lowest first. Two bits of the pattern say which."""
    parts = [read(index).parts(8)[pattern >> 2 * index & 3] for index in range(size)]
    return join(*reversed(parts)).extended(WORD, signed)
