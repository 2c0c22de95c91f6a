"""Which allocation an address lies in: as a framework's allocator knows it, or else as the driver does."""

import bisect
import operator
from typing import NamedTuple

from cuda.bindings import driver as cuda

_ADDRESSES = range(1 << 16, 1 << 57)  # that a process can have
_address_of = operator.attrgetter("address")


class Allocation(NamedTuple):
    address: int
    size: int
    is_fresh: bool = False  # made during the recording, so it holds nothing before the graph runs

    @property
    def end(self) -> int:
        return self.address + self.size

    def holds(self, address: int) -> bool:
        return self.address <= address < self.end


class Allocations:
    def __init__(self) -> None:
        self._known: list[Allocation] = []  # in order, and apart
        self._reserved: list[Allocation] = []
        self.held: list[int] = []  # addresses that were still in use when the recording had ended

    def add(self, new: Allocation) -> None:
        """Allocations that used the same memory one after the other become one."""
        if not new.size:
            return
        first = bisect.bisect_right(self._known, new.address, key=operator.attrgetter("end"))
        last = bisect.bisect_left(self._known, new.end, key=_address_of)
        parts = [new, *self._known[first:last]]
        start, end = min(part.address for part in parts), max(part.end for part in parts)
        self._known[first:last] = [Allocation(start, end - start, all(part.is_fresh for part in parts))]

    def add_unless_known(self, new: Allocation) -> None:
        """An array's idea of its memory, which may be less than its allocator's."""
        known = _search(self._known, new.address)
        if known is None or known.end < new.end:
            self.add(new)

    def reserve(self, address: int, size: int) -> None:
        """An allocator's own memory: whatever is not added of it is free, though the driver knows it."""
        bisect.insort(self._reserved, Allocation(address, size))

    def is_held(self, allocation: Allocation) -> bool:
        return any(map(allocation.holds, self.held))

    def find(self, address: int) -> Allocation | None:
        """The one that holds the address, or else the one that ends there."""
        if address not in _ADDRESSES:
            return None
        return self._holding(address) or self._holding(address - 1)

    def _holding(self, address: int) -> Allocation | None:
        if (known := _search(self._known, address)) or _search(self._reserved, address):
            return known
        status, base, size = cuda.cuMemGetAddressRange(address)
        return Allocation(int(base), size) if status == cuda.CUresult.CUDA_SUCCESS else None


def _search(ordered: list[Allocation], address: int) -> Allocation | None:
    index = bisect.bisect_right(ordered, address, key=_address_of)
    return ordered[index - 1] if index and ordered[index - 1].holds(address) else None
