"""Integers that differ between blocks, between trips of a loop, or with the addresses of the buffers.

A form is a number, plus a table over the grid, plus multiples of symbols. Its arithmetic is exact.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from sass2mlir.isa.meaning.primitives import signed
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.sidecar.model import Place

WORD_BITS = 32


@dataclass(frozen=True, slots=True)
class Trip:
    """How often a loop's period has been repeated."""


@dataclass(frozen=True, slots=True)
class Base:
    """A pointer among the parameters, divided by its alignment."""

    place: Place
    alignment: int


@dataclass(frozen=True, slots=True)
class High:
    """An address, shifted right by a word. The carries of a 64-bit sum are differences of these."""

    address: "Form"


@dataclass(frozen=True, slots=True)
class SecondCarry:
    """Whether a sum of three words has carried twice. It cancels once both carries are added."""

    carries: "Integer"


Symbol: TypeAlias = Trip | Base | High | SecondCarry
TRIP = Trip()


@dataclass(slots=True, weakref_slot=True, eq=False)
class Drift:
    """All of a form but its number. Threads share it, and equal ones are one object."""

    table: Array  # of Python's integers, by block. It broadcasts to the grid, and starts with a zero
    symbols: Mapping[Symbol, int]


class Form(NamedTuple):
    number: int
    drift: Drift

    def __add__(self, other: "Integer") -> "Integer":  # type: ignore[override]
        if isinstance(other, int):
            return Form(self.number + other, self.drift)
        return _form(self.number + other.number, _sum(self.drift, other.drift, 1))

    def __sub__(self, other: "Integer") -> "Integer":
        if isinstance(other, int):
            return Form(self.number - other, self.drift)
        return _form(self.number - other.number, _sum(self.drift, other.drift, -1))

    def __rsub__(self, other: int) -> "Integer":
        return self * -1 + other

    def __mul__(self, factor: int) -> "Integer":  # type: ignore[override]
        return _form(self.number * factor, _sum(STILL, self.drift, factor))

    __radd__ = __add__


Integer: TypeAlias = int | Form

_FLAT = np.zeros((1, 1, 1), object)
_LIVING: WeakValueDictionary[tuple[object, ...], Drift] = WeakValueDictionary()


def _drift(table: Array, symbols: Mapping[Symbol, int]) -> Drift:
    for axis in range(table.ndim):
        if table.shape[axis] > 1 and (table == (first := table.take([0], axis))).all():
            table = first
    symbols = {symbol: factor for symbol, factor in symbols.items() if factor}
    key = table.shape, tuple(table.flat), frozenset(symbols.items())
    return _LIVING.get(key) or _LIVING.setdefault(key, Drift(table, symbols))


STILL = _drift(_FLAT, {})


def _form(number: int, drift: Drift) -> Integer:
    return number if drift is STILL else Form(number, drift)


@functools.lru_cache(maxsize=1 << 12)
def _sum(a: Drift, b: Drift, factor: int) -> Drift:
    symbols = dict(a.symbols)
    for symbol, multiple in b.symbols.items():
        symbols[symbol] = symbols.get(symbol, 0) + multiple * factor
    return _drift(a.table + b.table * factor, symbols)


def parts(value: Integer) -> tuple[int, Drift]:
    return (value, STILL) if isinstance(value, int) else value


def of_symbols(symbols: Mapping[Symbol, int]) -> Integer:
    return _form(0, _drift(_FLAT, symbols))


def of_table(table: Array) -> Integer:
    table = table.astype(object)
    return _form(int(table.flat[0]), _drift(table - table.flat[0], {}))


def table_of(value: Integer) -> Array:
    """With every symbol at zero."""
    number, drift = parts(value)
    return drift.table + number


def wrapped(value: Integer, bits: int = WORD_BITS) -> Integer:
    """The one form that stands for all that are congruent to it. A plain number comes out unsigned."""
    number, drift = parts(value)
    drift = _wrapped(drift, bits)
    return number % (1 << bits) if drift is STILL else Form(centred(number, bits), drift)


def centred(number: int, bits: int = WORD_BITS) -> int:
    return signed(number % (1 << bits), bits)


@functools.lru_cache(maxsize=1 << 12)
def _wrapped(drift: Drift, bits: int) -> Drift:
    half = 1 << bits - 1
    symbols = {symbol: centred(factor, bits) for symbol, factor in drift.symbols.items()}
    return _drift((drift.table + half) % (2 * half) - half, symbols)


def high_word(address: Integer) -> Integer:
    low = wrapped(address)
    assert isinstance(low, Form)
    number, drift = parts(address - low)
    return _high_symbol(low) + _form(number >> WORD_BITS, _shifted(drift))


def whole_address(high: Integer) -> Integer | None:
    """One of which this is the high word."""
    match list(parts(high)[1].symbols.items()):
        case [(High(low), 1)]:
            return low + (high - _high_symbol(low)) * (1 << WORD_BITS)
    return None


@functools.lru_cache(maxsize=1 << 15)
def _high_symbol(low: Form) -> Integer:
    return of_symbols({High(low): 1})


@functools.lru_cache(maxsize=1 << 10)
def _shifted(drift: Drift) -> Drift:
    return _drift(drift.table >> WORD_BITS, {s: factor >> WORD_BITS for s, factor in drift.symbols.items()})


def at_trip(trip: Integer) -> Callable[[Integer], Integer]:
    """Puts a value in the place of TRIP."""

    def replaced(symbol: Symbol) -> Integer:
        match symbol:
            case High(address):
                return high_word(substitute(address))
            case SecondCarry(carries):
                return of_symbols({SecondCarry(substitute(carries)): 1})
        return trip if symbol == TRIP else of_symbols({symbol: 1})

    @functools.cache
    def moved(drift: Drift) -> Integer:
        return sum((replaced(s) * factor for s, factor in drift.symbols.items()), of_table(drift.table))

    def substitute(value: Integer) -> Integer:
        return value if isinstance(value, int) else moved(value.drift) + value.number

    return substitute
