"""Global, shared and local memory: from addresses to offsets, or to a fault.

`locate` takes addresses in an array whose first axis runs over the threads, and keeps its shape.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from sass2mlir.binary.elf import round_up
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.errors import FaultError
from sass2mlir.machine.memory import POISON, WORD, Memory, Space
from sass2mlir.machine.threads import Threads

# The high words of generic addresses in the two windows.
SHARED_WINDOW, LOCAL_WINDOW = 0x7F00, 0x7F01
STACK_TOP = 0xFFFDC0
RANK_SHIFT = 24  # a shared address has its block's rank in the cluster above this bit
WIDEST_ACCESS = 16

# Each region has a zone to itself, so that no stray index reaches another. It starts just short of a multiple
# of 4 GiB, so that a lost carry shows.
ZONE_SHIFT = 36
_START_IN_ZONE = (1 << ZONE_SHIFT - 1) - 1024


class Region(NamedTuple):
    name: str
    address: int
    offset: int  # in the memory's data
    size: int


class GlobalMemory(Memory):
    """Regions of the given sizes, zeroed. Their addresses depend on their order alone."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.regions: dict[str, Region] = {}
        end = 0
        for zone, (name, size) in enumerate(sizes.items(), start=1):
            self.regions[name] = Region(name, (zone << ZONE_SHIFT) + _START_IN_ZONE, end, size)
            end += round_up(size, WIDEST_ACCESS)
        super().__init__(Space.GLOBAL, np.zeros(end // WORD, np.uint32))
        zones = [(0, 0, 0), *(region[1:] for region in self.regions.values()), (0, 0, 0)]
        self._addresses, self._offsets, self._sizes = np.array(zones, np.int64).T.copy()

    def contents(self, name: str) -> Array:
        """A view of a region's bytes."""
        region = self.regions[name]
        return self.data[region.offset : region.offset + region.size]

    def locate(self, threads: Threads, addresses: Array, size: int, alignment: int = 0) -> Array:
        addresses = addresses.astype(np.int64, copy=False)
        zones = addresses >> ZONE_SHIFT
        within = addresses - self._addresses.take(zones, mode="clip")
        outside = (within < 0) | (within + size > self._sizes.take(zones, mode="clip"))
        _check(self.space, threads, addresses, size, alignment, outside, self._nearest)
        offsets: Array = within + self._offsets.take(zones)
        return offsets

    def _nearest(self, address: int) -> str:
        region = min(self.regions.values(), key=lambda region: abs(region.address - address))
        return f"the nearest is byte {address - region.address} of {region.name}, which has {region.size}"


class SharedMemory(Memory):
    """That of each resident block, one after the other."""

    def __init__(self, blocks: int, size: int, block_threads: int, cluster_blocks: int) -> None:
        self.size = round_up(size, WIDEST_ACCESS)  # ptxas widens loads past the end of an array
        self.pitch = round_up(size, 1024)  # so that an offset is aligned as its address is
        super().__init__(Space.SHARED, np.full(blocks * self.pitch // WORD, POISON, np.uint32))
        self._block_threads, self._cluster_blocks = block_threads, cluster_blocks

    def locate(self, threads: Threads, addresses: Array, size: int, alignment: int = 0) -> Array:
        """In each thread's own block."""
        _, within = self._parts(threads, addresses, size, alignment)
        offsets: Array = _by_thread(threads.ids // self._block_threads, addresses) * self.pitch + within
        return offsets

    def locate_in_cluster(self, threads: Threads, addresses: Array, size: int, alignment: int = 0) -> Array:
        """In the block whose rank each address holds."""
        ranks, within = self._parts(threads, addresses, size, alignment)
        blocks = _by_thread(threads.ids // self._block_threads, addresses)
        offsets: Array = (blocks - blocks % self._cluster_blocks + ranks) * self.pitch + within
        return offsets

    def _parts(self, threads: Threads, addresses: Array, size: int, alignment: int) -> tuple[Array, Array]:
        addresses = addresses.astype(np.int64, copy=False) & 0xFFFFFFFF
        ranks, within = addresses >> RANK_SHIFT, addresses & (1 << RANK_SHIFT) - 1
        outside = (within > self.size - size) | (ranks >= self._cluster_blocks)
        _check(self.space, threads, addresses, size, alignment, outside, self._extent)
        return ranks, within

    def _extent(self, _address: int) -> str:
        return f"the block's shared memory ends at {self.size:#x}"


class LocalMemory(Memory):
    """Each thread's stack."""

    def __init__(self, threads: int, size: int) -> None:
        self.size = round_up(size, WIDEST_ACCESS)
        super().__init__(Space.LOCAL, np.full(threads * self.size // WORD, POISON, np.uint32))

    def locate(self, threads: Threads, addresses: Array, size: int, alignment: int = 0) -> Array:
        addresses = addresses.astype(np.int64, copy=False) & 0xFFFFFFFF
        within = addresses - (STACK_TOP - self.size)
        outside = (within < 0) | (within > self.size - size)
        _check(self.space, threads, addresses, size, alignment, outside, self._extent)
        offsets: Array = _by_thread(threads.ids, addresses) * self.size + within
        return offsets

    def _extent(self, _address: int) -> str:
        return f"the thread's stack is {STACK_TOP - self.size:#x} to {STACK_TOP:#x}"


def _by_thread(values: Array, like: Array) -> Array:
    return values.reshape(-1, *[1] * (like.ndim - 1))


def _check(
    space: Space,
    threads: Threads,
    addresses: Array,
    size: int,
    alignment: int,
    outside: Array,
    surroundings: Callable[[int], str],
) -> None:
    misaligned = addresses & (alignment or size) - 1
    for problem, culprits in (("out of bounds", outside), ("misaligned", misaligned)):
        if np.count_nonzero(culprits):
            first = tuple(np.argwhere(culprits)[0])
            address = int(addresses[first])
            access = f"a {space} access of {size} bytes at {address % (1 << 64):#x}"
            thread = threads.ids[first[0]] if len(addresses) == threads.count else threads.first
            raise FaultError(f"{access} is {problem} ({surroundings(address)})", int(thread))
