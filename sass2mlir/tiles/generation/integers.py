"""A schedule's arithmetic. It emits code when it is given registers, and is proved when it is given terms.

Every value is a signed 32-bit integer.
"""

import itertools
import operator
from collections.abc import Callable
from dataclasses import astuple, dataclass, fields
from typing import Any, Generic, Protocol, Self, TypeVar

MAX_COUNT = 1 << 28  # of rows, tiles and the like, so that no sum of them leaves 32 bits
BATCH_RANK = 3  # with the rows and the columns, all the dimensions that a tensor map has


class Value(Protocol):
    """A comparison gives a truth, on which `&` and `~` work."""

    def __add__(self, other: Self | int, /) -> Self: ...
    def __sub__(self, other: Self | int, /) -> Self: ...
    def __mul__(self, other: Self | int, /) -> Self: ...
    def __rshift__(self, count: Self | int, /) -> Self: ...
    def __lt__(self, other: Self | int, /) -> Self: ...
    def __gt__(self, other: Self | int, /) -> Self: ...
    def __and__(self, other: Self, /) -> Self: ...
    def minimum(self, other: Self, /) -> Self: ...
    def high_product(self, other: Self | int, /) -> Self: ...


V = TypeVar("V", bound=Value)
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Divisor(Generic[T]):
    """With the multiplier that divides any number below 2**30 by it."""

    value: T
    multiplier: T
    shift: T

    def quotient(self, number: Any) -> Any:
        return (number * 2).high_product(self.multiplier) >> self.shift


def divisor(value: int) -> Divisor[int]:
    shift = (value - 1).bit_length()
    return Divisor(value, -(-(1 << 31 + shift) // value), shift)


def divided(number: V, by: Divisor[V] | Divisor[int]) -> tuple[V, V]:
    quotient = by.quotient(number)
    return quotient, number - quotient * by.value


def coordinates(problem: V, inner: Divisor[V], middle: Divisor[V]) -> tuple[V, V, V]:
    """In a batch with these first two extents."""
    rest, first = divided(problem, inner)
    third, second = divided(rest, middle)
    return first, second, third


def words_of(sizes: Any) -> list[int]:
    """Of a dataclass of integers and divisors."""
    return [word for field in astuple(sizes) for word in (field if isinstance(field, tuple) else (field,))]


def from_words(
    kind: Callable[..., T], word: Callable[[int], object], divisor: Callable[..., object] = Divisor
) -> T:
    """From the value of each of `words_of`."""
    words = map(word, itertools.count())
    is_divisor = ("Divisor" in str(field.type) for field in fields(kind))  # type: ignore[arg-type]
    return kind(*(divisor(*itertools.islice(words, 3)) if each else next(words) for each in is_divisor))


def _staying_plain(operation: Callable[[int, int], int]) -> Any:
    return lambda a, b: Plain(operation(int(a), int(b)))


class Plain(int):
    """A value that is just a number."""

    __add__, __sub__, __mul__ = map(_staying_plain, (operator.add, operator.sub, operator.mul))
    __rshift__, __and__ = map(_staying_plain, (operator.rshift, operator.and_))
    minimum = _staying_plain(min)
    high_product = _staying_plain(lambda a, b: a * b >> 32)
