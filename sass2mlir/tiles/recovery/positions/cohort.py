"""The blocks that have gone the same way so far, and what can be said of a form in all of them."""

import functools
import math

import numpy as np

from sass2mlir.launch.arrays import Array
from sass2mlir.tiles.recovery.positions.forms import (
    TRIP,
    WORD_BITS,
    Base,
    Drift,
    Form,
    Integer,
    Symbol,
    floor_of_table,
    high_word,
    of_symbols,
    parts,
    table_of,
)
from sass2mlir.tiles.recovery.positions.tables import Table


class SplitError(Exception):
    """The blocks disagree on a value that must be a number. Those in `first` agree with the first of them."""

    def __init__(self, first: Array) -> None:
        self.first = first


class TripError(Exception):
    """A step cannot be taken for all trips at once."""


class OpaqueError(Exception):
    """A value is not followed. The message says what it is."""


class Cohort:
    """While TRIP is in use, an answer holds from trip 0 to `last_trip`, which it may lower."""

    def __init__(self, members: Array) -> None:
        self.members = members  # truths, by block
        self.last_trip: Array = np.full((1, 1, 1), math.inf, object)
        self._bounds = functools.cache(self._bounds_of)
        self._numbers = functools.cache(self._numbers_of)
        self._floor = functools.cache(self._floor_of)
        self._multiples = functools.cache(_multiples)

    def halves(self, first: Array) -> list["Cohort"]:
        halves = [Cohort(self.members & ~first), Cohort(self.members & first)]
        for half in halves:
            half.last_trip = self.last_trip
        return halves

    def values(self, table: Array) -> Array:
        """Of each member."""
        values: Array = np.broadcast_to(table, self.members.shape)[self.members]
        return values

    def numbers(self, value: Integer) -> Array:
        """Of each member, as int64."""
        number, drift = parts(value)
        assert not drift.symbols
        return self._numbers(drift.table) + number

    def number(self, value: Integer) -> int | None:
        """Its value, if that is the same throughout."""
        if isinstance(value, int):
            return value
        if value.drift.symbols:
            return None
        least, greatest = self._bounds(value.drift.table)
        return value.number + least if least == greatest else None

    def count_values(self, value: Integer) -> int:
        return len(set(self.values(self.table(value))))

    def are_equal(self, a: Integer, b: Integer) -> bool:
        return a == b or self.number(a - b) == 0

    def settle(self, value: Integer) -> int:
        if (number := self.number(value)) is not None:
            return number
        table = self.table(value)
        raise SplitError(self.members & (table == self.values(table)[0]))

    def table(self, value: Integer) -> Array:
        symbols = parts(value)[1].symbols
        if symbols.keys() - {TRIP}:
            raise OpaqueError("a function of an address")
        if symbols:
            raise TripError
        return table_of(value)

    def floor(self, value: Integer, bits: int) -> Integer:
        """Of the value over 2 ** bits."""
        if isinstance(value, int):
            return value >> bits
        return self._floor(value, bits) if bits else value

    def unsigned(self, value: Integer, bits: int) -> Integer:
        return value - self.floor(value, bits) * (1 << bits)

    def signed(self, value: Integer, bits: int) -> Integer:
        return value - self.floor(value + (1 << bits - 1), bits) * (1 << bits)

    def _numbers_of(self, table: Table) -> Array:
        return self.values(table.entries).astype(np.int64)

    def _bounds_of(self, table: Table) -> tuple[int, int]:
        flat = tuple(axis for axis, extent in enumerate(table.entries.shape) if extent == 1)
        values = table.entries[self.members.any(flat, keepdims=True)]
        return values.min(), values.max()

    def _floor_of(self, value: Form, bits: int) -> Integer:
        whole, rest = self._multiples(value.drift, bits)
        slope = rest.get(TRIP, 0)
        match [(symbol, factor) for symbol, factor in rest.items() if symbol != TRIP]:
            case []:
                pass
            case [(Base(_, alignment), factor)] if factor == alignment and bits == WORD_BITS:
                return whole + high_word(value - whole * (1 << bits))
            case _:
                raise OpaqueError("a function of an address")
        if slope:  # what is left of it may move the remainder, but not out of its range
            remainder = table_of(value) % (1 << bits)
            room = (1 << bits) - 1 - remainder if slope > 0 else remainder
            self.last_trip = np.minimum(self.last_trip, room // abs(slope))
        least, greatest = ((value.number + each) >> bits for each in self._bounds(value.drift.table))
        return whole + (least if least == greatest else floor_of_table(value, bits))


def _multiples(drift: Drift, bits: int) -> tuple[Integer, dict[Symbol, int]]:
    """The nearest multiples of 2 ** bits among its symbols, divided by that, and what is left of them."""
    whole = {symbol: factor + (1 << bits - 1) >> bits for symbol, factor in drift.symbols.items()}
    rest = {symbol: factor - (whole[symbol] << bits) for symbol, factor in drift.symbols.items()}
    return of_symbols(whole), {symbol: factor for symbol, factor in rest.items() if factor}
