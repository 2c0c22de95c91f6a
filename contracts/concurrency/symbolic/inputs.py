"""The values that come from outside a thread: special registers, constant banks and global memory."""

import bisect
import functools

import numpy as np

from sass2mlir.binary.function import PARAMETERS
from sass2mlir.contracts.concurrency.findings import Rule
from sass2mlir.contracts.concurrency.setting import Setting
from sass2mlir.contracts.concurrency.slices.assertions import ADDRESS_BANK
from sass2mlir.contracts.concurrency.symbolic.solver import Fact
from sass2mlir.contracts.concurrency.symbolic.terms import LOAD, TERM, Symbol, Taint, Terms
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.kernel.tables import TABLE_BANK
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.file import MAX_GRID, MAX_SHARED
from sass2mlir.machine.environment import SPECIALS, Environment
from sass2mlir.machine.memory import WORD
from sass2mlir.machine.module import BANK_BYTES, BANK_ZERO
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads

_AXES = "XYZ"
# Of bank 0: the words that follow from the grid and from the size of dynamic shared memory, and those that
# differ from one launch or GPU to the next.
_GRID, _CLUSTER_COUNTS, _DYNAMIC_SHARED = range(0xC, 0x18, WORD), range(0x15C, 0x168, WORD), 0x2C
_UNSTEADY = (0x30, 0x34, 0x44, 0x48, 0x10C)
_UNSTEADY_SPECIALS = ("SR_CLOCK", "SR_GLOBALTIMER", "SR_VIRT")


class Inputs:
    def __init__(self, setting: Setting, terms: Terms, trusted: set[Rule]) -> None:
        self._setting, self._terms, self._trusted = setting, terms, trusted
        self._module = setting.grid.module
        self.word = functools.cache(self._word)
        self._variable = functools.cache(self._variable_at)
        taint = Taint.BLOCK if setting.knows_grid else Taint.FREE
        counts = setting.clusters if setting.knows_grid else self._most_clusters
        unit = "cluster" if max(setting.grid.cluster) > 1 else "block"
        self.places = [  # of the cluster in the grid
            terms.symbol(Symbol(f"the {unit}'s index {axis.lower()}", axis, taint, 0, count - 1))
            if count > 1
            else 0
            for axis, count in zip(_AXES, counts, strict=True)
        ]

    def assumptions(self) -> list[Fact]:
        """That the cluster lies in the grid, where that is not known."""
        if self._setting.knows_grid:
            return []
        counts = (self.word(0, offset) for offset in _CLUSTER_COUNTS)
        return [
            (self._terms.one(read(0).below(read(1)), *pair), 1)
            for pair in zip(self.places, counts, strict=True)
        ]

    def special(self, name: str, machine: Machine, threads: Threads) -> Array | None:
        """None for one that may have any value."""
        is_unsized = name == "SR_SMEMSZ" and not self._setting.knows_shared_size
        if name not in SPECIALS or name.startswith(_UNSTEADY_SPECIALS) or is_unsized:
            return None
        environment = machine.unit(Environment)
        environment.threads = threads
        values = environment.special(name).astype(np.int64)
        if not name.startswith("SR_CTAID"):
            return values
        axis = _AXES.index(name[-1])  # the machine holds the first cluster, whose indices count within it
        return self._terms.apply(
            read(0) * self._setting.grid.cluster[axis] + read(1), self.places[axis], values
        )

    def entry(self, bank: int, address: int) -> int:
        """A word of a bank at an address that is a term."""
        return self._terms.symbol(
            Symbol(f"a word of c[{bank:#x}]", (bank, address), Taint.FREE | Taint.LOOSE)
        )

    def loaded(self, low: Array, high: Array) -> Array:
        """The words of global memory at these aligned addresses."""
        values = np.full(len(low), -1)
        if self._module.data.sections:
            rows = np.flatnonzero((low < TERM) & (high < TERM >> 1))
            values[rows] = [*map(self._variable, (high[rows] << 32 | low[rows]).tolist())]
        if (is_data := values < 0).any():
            self._trusted.add(Rule.STEADY_INPUTS)
            values[is_data] = self._terms.apply(LOAD, low[is_data], high[is_data])
        return values

    @property
    def _most_clusters(self) -> list[int]:
        return list(map(int.__floordiv__, MAX_GRID, self._setting.grid.cluster))

    def _word(self, bank: int, offset: int) -> int:
        if bank == 0:
            return self._driver_word(offset % BANK_BYTES)
        section, own = f".nv.constant{bank}", self._setting.grid.kernel.constants
        if bank == TABLE_BANK and offset < len(own):
            return int.from_bytes(own[offset : offset + WORD], "little")
        if section in self._module.data.sections and (
            bank == ADDRESS_BANK or self._is_built(section, offset)
        ):
            return self._word_of(section, offset)
        return self._terms.symbol(Symbol(f"c[{bank:#x}][{offset:#x}]", (bank, offset), Taint.FREE))

    def _driver_word(self, offset: int) -> int:
        setting, name = self._setting, f"c[0x0][{offset:#x}]"
        if not setting.knows_grid and offset in _CLUSTER_COUNTS:
            axis = _CLUSTER_COUNTS.index(offset)
            name = f"the grid's size along {_AXES[axis].lower()}"
            return self._terms.symbol(Symbol(name, offset, Taint.FREE, 1, self._most_clusters[axis]))
        if not setting.knows_grid and offset in _GRID:
            axis = _GRID.index(offset)
            return self._terms.one(read(0) * setting.grid.cluster[axis], self.word(0, _CLUSTER_COUNTS[axis]))
        if not setting.knows_shared_size and offset == _DYNAMIC_SHARED:
            return self._terms.symbol(
                Symbol("the size of dynamic shared memory", offset, Taint.FREE, 0, MAX_SHARED)
            )
        if offset >= PARAMETERS and (parameter := setting.unknown_parameter(offset - PARAMETERS)):
            return self._terms.symbol(Symbol(parameter, offset, Taint.FREE))
        if offset in _UNSTEADY or not setting.grid.known_words[offset // WORD]:
            return self._terms.symbol(Symbol(f"the driver's word {name}", offset, Taint.FREE | Taint.LOOSE))
        return self._word_of(BANK_ZERO, offset)

    def _variable_at(self, address: int) -> int:
        """-1 unless it is known."""
        for name in self._module.data.sections:
            region = self._module.memory.regions[name]
            if 0 <= (offset := address - region.address) < region.size and self._is_built(name, offset):
                return self._word_of(name, offset)
        return -1

    def _word_of(self, region: str, offset: int) -> int:
        return int.from_bytes(
            self._module.memory.contents(region)[offset : offset + WORD].tobytes(), "little"
        )

    def _is_built(self, section: str, offset: int) -> bool:
        """A variable that is all zeros in the cubin is one that the host fills, or an earlier launch."""
        data = self._module.data
        starts = sorted({0, *(each.offset for each in data.symbols.values() if each.section == section)})
        place = bisect.bisect_right(starts, offset)
        start, end = starts[place - 1], [*starts, None][place]
        if is_built := any(data.sections[section].contents[start:end]):
            self._trusted.add(Rule.VARIABLES)
        return is_built
