"""What a formula reads beside registers: the constant banks and the special registers."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from sass2mlir.binary.elf import round_up
from sass2mlir.kernel.tables import TABLE_BANK
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.errors import FaultError, NoMeaningError
from sass2mlir.machine.memory import POISON, WORD
from sass2mlir.machine.module import BANK_BYTES, BANK_ZERO
from sass2mlir.machine.spaces import LOCAL_WINDOW, SHARED_WINDOW, STACK_TOP
from sass2mlir.machine.threads import NOBODY, WARP

if TYPE_CHECKING:
    from sass2mlir.machine.state import Machine

_CYCLES_A_STEP = 32


def _thread_index(axis: int) -> "Callable[[Machine, Array], Array]":
    return lambda machine, ids: (
        (ids % machine.block_threads // np.prod(machine.grid.launch.block[:axis], dtype=int))
        % machine.grid.launch.block[axis]
    )


def _block_index(axis: int) -> "Callable[[Machine, Array], Array]":
    return lambda machine, ids: np.array(machine.blocks)[ids // machine.block_threads, axis]


_STEADY: "dict[str, Callable[[Machine, Array], Array | int]]" = {
    **{f"SR_TID.{name}": _thread_index(axis) for axis, name in enumerate("XYZ")},
    **{f"SR_CTAID.{name}": _block_index(axis) for axis, name in enumerate("XYZ")},
    "SR_LANEID": lambda _, ids: ids % WARP,
    "SR_EQMASK": lambda _, ids: 1 << ids % WARP,
    "SR_LTMASK": lambda _, ids: (1 << ids % WARP) - 1,
    "SR_LEMASK": lambda _, ids: (2 << ids % WARP) - 1,
    "SR_GTMASK": lambda _, ids: -2 << ids % WARP,
    "SR_GEMASK": lambda _, ids: -1 << ids % WARP,
    "SR_CgaCtaId": lambda machine, ids: ids // machine.block_threads % machine.cluster_blocks,
    "SR_SWINHI": lambda *_: SHARED_WINDOW,
    "SR_LWINHI": lambda *_: LOCAL_WINDOW,
    "SR_LMEMHIOFF": lambda machine, _: STACK_TOP - machine.grid.stack_size,
    "SR_SMEMSZ": lambda machine, _: round_up(machine.grid.shared_size, 128),
    # Where a block runs is the hardware's choice. Here each has a multiprocessor to itself.
    "SR_VIRTID": lambda machine, ids: ids % machine.block_threads // WARP << 8 | ids % WARP,
    "SR_VIRTUALSMID": lambda machine, ids: ids // machine.block_threads,
}
_CLOCKS = {"SR_CLOCKLO": 0, "SR_CLOCKHI": 32, "SR_GLOBALTIMERLO": 0, "SR_GLOBALTIMERHI": 32}
SPECIALS = frozenset((*_STEADY, *_CLOCKS))


class Environment:
    """Use as `machine.unit(Environment)`. It answers for `threads`."""

    def __init__(self, machine: "Machine") -> None:
        self._machine = machine
        self.threads = NOBODY
        self._steady = functools.cache(self._for_all_threads)
        self._one_constant = functools.cache(lambda bank, at, size: self._gather(bank, np.array([at]), size))

    def special(self, name: str) -> Array:
        if name in _CLOCKS:
            ticks = self._machine.steps * _CYCLES_A_STEP >> _CLOCKS[name] & 0xFFFFFFFF
            return np.full(self.threads.count, ticks, np.uint32)
        values: Array = self._steady(name)[self.threads.index]
        return values

    def constant(self, bank: int, addresses: Array, size: int) -> Array:
        if len(addresses) == 1 and bank != TABLE_BANK:
            return self._one_constant(bank, int(addresses[0]), size)
        return self._gather(bank, addresses, size)

    def _for_all_threads(self, name: str) -> Array:
        ids = np.arange(self._machine.registers.threads)
        return np.broadcast_to(_STEADY[name](self._machine, ids), ids.shape).astype(np.uint32)

    def _gather(self, bank: int, addresses: Array, size: int) -> Array:
        """A read past the end of a bank is no fault, and ptxas hoists such reads. It gives poison."""
        addresses = addresses.astype(np.int64) % BANK_BYTES
        if (misaligned := np.flatnonzero(addresses % size)).size:
            access = f"a read of {size} bytes at c[{bank:#x}][{addresses[misaligned[0]]:#x}]"
            raise FaultError(f"{access} is misaligned", int(self.threads.ids[misaligned[0]]))
        if bank == 0 and not (known := self._machine.grid.known_words[addresses // WORD]).all():
            raise NoMeaningError(f"the driver's word c[0x0][{addresses[~known][0]:#x}]")
        data = self._bank(bank)
        values = np.full(len(addresses), (POISON << 32 | POISON) % (1 << 8 * size), np.uint64)
        inside = addresses + size <= len(data)
        values[inside] = data[: len(data) // size * size].view(f"u{size}")[addresses[inside] // size]
        return values

    def _bank(self, bank: int) -> Array:
        memory, name = self._machine.memory, f".nv.constant{bank}" if bank else BANK_ZERO
        own = self._machine.site.function.constants if bank == TABLE_BANK else b""
        return memory.contents(name) if name in memory.regions and not own else np.frombuffer(own, np.uint8)
