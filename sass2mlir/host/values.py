"""What is known of a 64-bit word: a number, some of its bits, or one value for each way that control came.

An address is a number with a mark in its top bits, which no real pointer has. Arithmetic moves it, and
anything that would look at its bits gives a vague value, since the loader decides those.

A value never forgets an address that went into it. That is how escapes are seen.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

ALL = (1 << 64) - 1
STACK, IMAGE = 0xA5A4 << 48, 0xA5A5 << 48
CALLER = 0  # a source: whatever the function under analysis was given
_LOW, _HIGH = 0xFFFF_FFFF, 0xFFFF_FFFF << 32
_MAX_OPTIONS = 32


class Vague(NamedTuple):
    bits: int
    known: int  # a mask
    sources: frozenset[int]  # the addresses that it may be, or be made from


class Choice(NamedTuple):
    """Values with one tag go together: where one has the option with some key, so have the others."""

    tag: Hashable
    options: tuple[tuple[Hashable, "Value"], ...]


Plain = int | Vague
Value = int | Vague | Choice
NOTHING: frozenset[int] = frozenset()
UNKNOWN = Vague(0, 0, NOTHING)
GIVEN = Vague(0, 0, frozenset({CALLER}))


def is_address(value: int) -> bool:
    return value >> 49 == STACK >> 49


def is_stack(value: int) -> bool:
    return value >> 48 == STACK >> 48


def number(value: Value) -> int | None:
    return value if isinstance(value, int) and not is_address(value) else None


def image_address(value: Value) -> int | None:
    """Where a pointer leads in the image. Code that is linked at a fixed address uses plain numbers."""
    if not isinstance(value, int) or is_stack(value):
        return None
    return value - IMAGE if is_address(value) else value


def sources(value: Value) -> frozenset[int]:
    if isinstance(value, Vague):
        return value.sources
    if isinstance(value, int):
        return frozenset({value}) if is_address(value) else NOTHING
    return NOTHING.union(*map(sources, leaves(value)))


def made_from(*values: Value) -> Vague:
    found = NOTHING.union(*map(sources, values))
    return Vague(0, 0, found) if found else UNKNOWN


def bits_of(value: Plain) -> Vague:
    if isinstance(value, Vague):
        return value
    return made_from(value) if is_address(value) else Vague(value, ALL, NOTHING)


def partly(bits: int, known: int, origins: frozenset[int]) -> Plain:
    return bits if known == ALL else Vague(bits & known, known, origins)


def leaves(value: Value) -> Iterator[Plain]:
    if isinstance(value, Choice):
        for _, option in value.options:
            yield from leaves(option)
    else:
        yield value


def merge(values: Iterable[Value]) -> Plain:
    """One value that covers them all. Halves are kept or lost whole, so that loops settle quickly."""
    first, *others = {leaf for value in values for leaf in leaves(value)}
    if not others:
        return first
    bits, known, origins = bits_of(first)
    for other in map(bits_of, others):
        known &= other.known & ~(bits ^ other.bits)
        origins |= other.sources
    return partly(bits, sum(half for half in (_LOW, _HIGH) if known & half == half), origins)


def choose(tag: Hashable, options: list[tuple[Hashable, Value]]) -> Value:
    if not options:
        return UNKNOWN
    first = options[0][1]
    if all(option == first for _, option in options):
        return first
    found = [leaf for _, option in options for leaf in leaves(option)]
    known = ALL
    for leaf in found:
        if isinstance(leaf, Vague):
            known &= leaf.known
    # Options are worth keeping only if they differ in bits that all of them know.
    told_apart = {(leaf.bits if isinstance(leaf, Vague) else leaf) & known for leaf in found}
    return Choice(tag, tuple(options)) if len(told_apart) > 1 and len(found) <= _MAX_OPTIONS else merge(found)


def assume(value: Value, tag: Hashable, keys: Iterable[Hashable]) -> Value | None:
    """The value where the choice with this tag went one of these ways; None if it cannot have."""
    if not isinstance(value, Choice):
        return value
    if value.tag == tag:
        options = [(key, option) for key, option in value.options if key in keys]
    else:
        narrowed = ((key, assume(option, tag, keys)) for key, option in value.options)
        options = [(key, option) for key, option in narrowed if option is not None]
    return choose(value.tag, options) if options else None


def each(function: Callable[[Plain], Value], value: Value) -> Value:
    if isinstance(value, Choice):
        return choose(value.tag, [(key, each(function, option)) for key, option in value.options])
    return function(value)


def both(function: Callable[[Plain, Plain], Value], left: Value, right: Value) -> Value:
    if isinstance(left, Choice):
        pairs = ((key, option, assume(right, left.tag, (key,))) for key, option in left.options)
        return choose(left.tag, [(key, both(function, a, b)) for key, a, b in pairs if b is not None])
    if isinstance(right, Choice):
        return choose(right.tag, [(key, both(function, left, option)) for key, option in right.options])
    return function(left, right)


def extract(value: Value, shift: int, size: int) -> Value:
    """`size` bytes from bit `shift` on, extended with zeros."""
    if size == 8 and not shift:
        return value
    mask = (1 << 8 * size) - 1
    if isinstance(value, int) and not is_address(value):
        return value >> shift & mask
    if isinstance(value, Choice):
        return each(lambda leaf: extract(leaf, shift, size), value)
    bits, known, origins = bits_of(value)
    return partly(bits >> shift & mask, known >> shift & mask | ALL ^ mask, origins)


def insert(word: Value, shift: int, size: int, value: Value) -> Value:
    """The word with `size` bytes from bit `shift` on replaced."""
    if size == 8:
        return value
    mask = (1 << 8 * size) - 1 << shift

    def combine(old: Plain, new: Plain) -> Plain:
        # What is left of an address that is partly overwritten leads nowhere.
        kept = UNKNOWN if isinstance(old, int) and is_address(old) else bits_of(old)
        put = bits_of(new)
        origins = (kept.sources if kept.known | mask != ALL else NOTHING) | put.sources
        return partly(
            kept.bits & ~mask | put.bits << shift & mask,
            kept.known & ~mask | put.known << shift & mask,
            origins,
        )

    return both(combine, word, value)


def select(condition: Value, taken: Value, otherwise: Value) -> Value:
    """`condition ? taken : otherwise`, where each option of the condition is 0 or 1."""
    if not isinstance(condition, Choice):
        return taken if condition else otherwise
    options = []
    for key, option in condition.options:
        a, b = (assume(value, condition.tag, (key,)) for value in (taken, otherwise))
        if a is not None and b is not None:
            options.append((key, select(option, a, b)))
    return choose(condition.tag, options)
