"""An integer for each block of the grid. Equal tables are one object, so each sum is worked out once."""

import bisect
import functools
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np

from sass2mlir.launch.arrays import Array

_REMEMBERED = 1 << 10


@dataclass(slots=True, weakref_slot=True, eq=False)
class Table:
    entries: Array  # of Python's integers. It broadcasts to the grid, and starts with a zero


_LIVING: WeakValueDictionary[tuple[object, ...], Table] = WeakValueDictionary()


def tabulated(entries: Array) -> Table:
    for axis in range(entries.ndim):
        if entries.shape[axis] > 1 and (entries == (first := entries.take([0], axis))).all():
            entries = first
    return _LIVING.setdefault((entries.shape, tuple(entries.flat)), Table(entries))


FLAT = tabulated(np.zeros((1, 1, 1), object))


@functools.lru_cache(maxsize=_REMEMBERED)
def summed(a: Table, b: Table, factor: int) -> Table:
    return tabulated(a.entries + b.entries * factor)


@functools.lru_cache(maxsize=_REMEMBERED)
def wrapped_table(table: Table, bits: int) -> Table:
    half = 1 << bits - 1
    return tabulated((table.entries + half) % (2 * half) - half)


def shifted_table(table: Table, bits: int, addend: int = 0) -> Table:
    """(table + addend) >> bits, for an addend of so many bits. Those that carry alike share it."""
    gaps = _gaps(table, bits)
    return _shifted(table, bits, gaps[bisect.bisect_right(gaps, addend) - 1])


@functools.lru_cache(maxsize=_REMEMBERED)
def _gaps(table: Table, bits: int) -> list[int]:
    """From the entries up to multiples of 2 ** bits."""
    return sorted(set((-table.entries % (1 << bits)).flat))


@functools.lru_cache(maxsize=_REMEMBERED)
def _shifted(table: Table, bits: int, addend: int) -> Table:
    return tabulated(table.entries + addend >> bits)
