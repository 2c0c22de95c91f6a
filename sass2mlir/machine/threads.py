"""Sets of threads. A thread's number counts through the resident blocks, each padded to whole warps."""

import functools
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from sass2mlir.launch.arrays import Array

WARP = 32
ALL_LANES = (1 << WARP) - 1


class Threads:
    """Immutable. An array "over" a set has one row for each member, in ascending order."""

    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.count = bits.bit_count()
        self.first = (bits & -bits).bit_length() - 1

    @staticmethod
    @functools.lru_cache(maxsize=1 << 10)
    def of(bits: int) -> "Threads":
        """The same few sets recur, and sharing them shares their arrays."""
        return Threads(bits)

    @staticmethod
    def span(first: int, count: int) -> "Threads":
        return Threads.of(((1 << count) - 1) << first)

    @functools.cached_property
    def flags(self) -> Array:
        """Whether each thread is a member, by warp and lane, up to the last warp that has one."""
        packed = np.frombuffer(self.bits.to_bytes(-(-self.bits.bit_length() // WARP) * 4, "little"), np.uint8)
        return np.unpackbits(packed, bitorder="little").view(bool).reshape(-1, WARP)

    @functools.cached_property
    def ids(self) -> Array:
        return np.flatnonzero(self.flags)

    @functools.cached_property
    def index(self) -> slice | Array:
        """Picks the members from an array over all threads. A slice does so without copying."""
        end = self.bits.bit_length()
        return slice(self.first, end) if end - self.first == self.count else self.ids

    @functools.cached_property
    def whole_warps(self) -> "Threads":
        """Every lane of the warps that have a member."""
        return Threads.of(whole_warps(self.bits))

    @functools.cached_property
    def warp_starts(self) -> Array:
        """Where each warp begins in an array over these threads."""
        return np.flatnonzero(np.diff(self.ids // WARP, prepend=-1))

    @functools.cached_property
    def warp_ranks(self) -> Array:
        """For each member, the place of its warp in `warp_starts`."""
        return np.cumsum(np.diff(self.ids // WARP, prepend=-1) > 0) - 1

    def lanes_beside(self, threads: "Threads") -> Array:
        """For each of `threads`, the lane mask of this set's members in its warp."""
        size = -(-max(self.bits.bit_length(), threads.bits.bit_length()) // WARP) * 4
        return np.frombuffer(self.bits.to_bytes(size, "little"), np.uint32).take(threads.ids // WARP)

    def where(self, truths: Array) -> "Threads":
        """The members for which an array over them is not zero."""
        chosen = np.count_nonzero(truths)
        if chosen in (0, self.count):
            return self if chosen else NOBODY
        flags = np.zeros(self.flags.size, bool)
        flags[self.index] = truths
        return Threads.of(int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little"))

    def rows_in(self, larger: "Threads") -> slice | Array:
        """Picks the members from an array over a set that holds them."""
        return slice(None) if self.bits == larger.bits else np.searchsorted(larger.ids, self.ids)

    def split(self, size: int) -> Iterator[tuple[int, "Threads"]]:
        """The number and the members of each run of `size` threads that has any: by warp, say, or block."""
        rest = self.bits
        while rest:
            number = ((rest & -rest).bit_length() - 1) // size
            part = rest & ((1 << size) - 1) << number * size
            yield number, Threads.of(part)
            rest ^= part

    def __bool__(self) -> bool:
        return self.count > 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Threads) and self.bits == other.bits

    def __hash__(self) -> int:
        return hash(self.bits)

    def __and__(self, other: "Threads") -> "Threads":
        return Threads.of(self.bits & other.bits)

    def __or__(self, other: "Threads") -> "Threads":
        return Threads.of(self.bits | other.bits)

    def __sub__(self, other: "Threads") -> "Threads":
        return Threads.of(self.bits & ~other.bits)

    def __repr__(self) -> str:
        """Such as `0-31, 40`."""
        runs = (list(run) for _, run in groupby(enumerate(self.ids.tolist()), lambda x: x[1] - x[0]))
        return ", ".join(f"{run[0][1]}-{run[-1][1]}" if run[1:] else str(run[0][1]) for run in runs)


NOBODY = Threads.of(0)


def whole_warps(bits: int) -> int:
    """Adding 0x7fffffff to a warp's low lanes carries into its top lane if any of them is set."""
    low, top = _lane_patterns(-(-bits.bit_length() // WARP))
    occupied = (((bits & low) + low) | bits) & top
    return (occupied << 1) - (occupied >> WARP - 1)


@functools.cache
def _lane_patterns(warps: int) -> tuple[int, int]:
    lane_zero = ((1 << WARP * warps) - 1) // ALL_LANES
    return lane_zero * (ALL_LANES >> 1), lane_zero << WARP - 1
