"""Integers that differ between blocks, between trips of a loop, or with the addresses of the buffers.

A form is a number, plus a table over the grid, plus multiples of symbols. Its arithmetic is exact.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias
from weakref import WeakValueDictionary

from sass2mlir.isa.meaning.primitives import signed
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.tiles.recovery.positions.tables import (
    FLAT,
    Table,
    shifted_table,
    summed,
    tabulated,
    wrapped_table,
)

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


@dataclass(frozen=True, slots=True)
class Blend:
    """The exclusive or of these words. ptxas swaps two registers with three of them."""

    words: frozenset["Integer"]


Symbol: TypeAlias = Trip | Base | High | SecondCarry | Blend
TRIP = Trip()


@dataclass(slots=True, weakref_slot=True, eq=False)
class Drift:
    """All of a form but its number. Threads share it, and equal ones are one object."""

    table: Table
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

    def __radd__(self, other: int) -> "Integer":
        return Form(self.number + other, self.drift)


Integer: TypeAlias = int | Form

_LIVING: WeakValueDictionary[tuple[object, ...], Drift] = WeakValueDictionary()


def _drift(table: Table, symbols: Mapping[Symbol, int]) -> Drift:
    symbols = {symbol: factor for symbol, factor in symbols.items() if factor}
    key = table, frozenset(symbols.items())
    return _LIVING.get(key) or _LIVING.setdefault(key, Drift(table, symbols))


STILL = _drift(FLAT, {})


def _form(number: int, drift: Drift) -> Integer:
    return number if drift is STILL else Form(number, drift)


@functools.lru_cache(maxsize=1 << 12)
def _sum(a: Drift, b: Drift, factor: int) -> Drift:
    symbols = dict(a.symbols)
    for symbol, multiple in b.symbols.items():
        symbols[symbol] = symbols.get(symbol, 0) + multiple * factor
    return _drift(summed(a.table, b.table, factor), symbols)


def total(values: Iterable[Integer]) -> Integer:
    return functools.reduce(operator.add, values, 0)


def parts(value: Integer) -> tuple[int, Drift]:
    if isinstance(value, int):
        return value, STILL
    return value


def of_symbols(symbols: Mapping[Symbol, int]) -> Integer:
    return _form(0, _drift(FLAT, symbols))


def of_table(table: Array) -> Integer:
    table = table.astype(object)
    return _form(int(table.flat[0]), _drift(tabulated(table - table.flat[0]), {}))


def table_of(value: Integer) -> Array:
    """With every symbol at zero."""
    number, drift = parts(value)
    return drift.table.entries + number


def floor_of_table(value: Form, bits: int) -> Integer:
    """Of the value over 2 ** bits, with every symbol at zero."""
    whole, rest = divmod(value.number, 1 << bits)
    return _form(whole, _drift(shifted_table(value.drift.table, bits, rest), {}))


def wrapped(value: Integer, bits: int = WORD_BITS) -> Integer:
    """The one form that stands for all that are congruent to it. A plain number comes out unsigned."""
    number, drift = parts(value)
    drift = _wrapped(drift, bits)
    return number % (1 << bits) if drift is STILL else Form(centred(number, bits), drift)


def centred(number: int, bits: int = WORD_BITS) -> int:
    return signed(number % (1 << bits), bits)


@functools.lru_cache(maxsize=1 << 12)
def _wrapped(drift: Drift, bits: int) -> Drift:
    symbols = {symbol: centred(factor, bits) for symbol, factor in drift.symbols.items()}
    return _drift(wrapped_table(drift.table, bits), symbols)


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
    symbols = {symbol: factor >> WORD_BITS for symbol, factor in drift.symbols.items()}
    return _drift(shifted_table(drift.table, WORD_BITS), symbols)


def blended(words: Iterable[Integer]) -> Integer:
    """Congruent to their exclusive or, in which equal words cancel."""
    odd = functools.reduce(operator.xor, map(_blended_words, words)) - {0}
    return of_symbols({Blend(odd): 1}) if len(odd) > 1 else total(odd)


def _blended_words(word: Integer) -> frozenset[Integer]:
    number, drift = parts(word := wrapped(word))
    match list(drift.symbols.items()):
        case [(Blend(words), 1)] if number == 0 and drift.table is FLAT:
            return words
    return frozenset([word])


def at_trip(trip: Integer) -> Callable[[Integer], Integer]:
    """Puts a value in the place of TRIP."""

    def replaced(symbol: Symbol) -> Integer:
        match symbol:
            case High(address):
                return high_word(substitute(address))
            case SecondCarry(carries):
                return of_symbols({SecondCarry(substitute(carries)): 1})
            case Blend(words):
                return blended(map(substitute, words))
        return trip if symbol == TRIP else of_symbols({symbol: 1})

    @functools.cache
    def moved(drift: Drift) -> Integer:
        multiples = (replaced(symbol) * factor for symbol, factor in drift.symbols.items())
        return total([_form(0, _drift(drift.table, {})), *multiples])

    def substitute(value: Integer) -> Integer:
        return value if isinstance(value, int) else moved(value.drift) + value.number

    return substitute
