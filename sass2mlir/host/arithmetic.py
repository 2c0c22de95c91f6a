"""Integer operations and conditions on what is known of their operands."""

import operator
from collections.abc import Callable, Hashable
from typing import NamedTuple

from sass2mlir.host.values import (
    ALL,
    UNKNOWN,
    Plain,
    Vague,
    Value,
    bits_of,
    both,
    choose,
    each,
    extract,
    is_address,
    is_stack,
    leaves,
    made_from,
    number,
    partly,
)

Operation = Callable[[Plain, Plain], Plain]
_REACH = 1 << 32  # an offset beyond this leaves any object


def signed(value: int, size: int) -> int:
    return value - (value >> 8 * size - 1 << 8 * size)


def sign_extend(value: Value, size: int) -> Value:
    def extend(leaf: Plain) -> Plain:
        known = number(leaf)
        return made_from(leaf) if known is None else signed(known, size) & ALL

    return value if size == 8 else each(extend, extract(value, 0, size))


def numeric(function: Callable[[int, int], int]) -> Operation:
    def operation(left: Plain, right: Plain) -> Plain:
        a, b = number(left), number(right)
        return made_from(left, right) if a is None or b is None else function(a, b) & ALL

    return operation


def add(left: Plain, right: Plain) -> Plain:
    if isinstance(left, int) and isinstance(right, int):
        offset = right if is_address(left) else left if is_address(right) else 0
        if (offset + _REACH) & ALL < 2 * _REACH:
            return (left + right) & ALL
    return made_from(left, right)


def subtract(left: Plain, right: Plain) -> Plain:
    if not isinstance(right, int):
        return made_from(left, right)
    if isinstance(left, int) and is_stack(left) and is_stack(right):
        return (left - right) & ALL
    return made_from(left, right) if is_address(right) else add(left, -right & ALL)


def bit_and(left: Plain, right: Plain) -> Plain:
    a, b = bits_of(left), bits_of(right)
    return partly(
        a.bits & b.bits, a.known & b.known | a.known & ~a.bits | b.known & ~b.bits, a.sources | b.sources
    )


def bit_or(left: Plain, right: Plain) -> Plain:
    a, b = bits_of(left), bits_of(right)
    return partly(a.bits | b.bits, a.known & b.known | a.bits | b.bits, a.sources | b.sources)


def shift_left(value: Plain, count: Plain) -> Plain:
    if not isinstance(count, int):
        return made_from(value, count)
    bits, known, origins = bits_of(value)
    return partly(bits << count & ALL, (known << count | (1 << count) - 1) & ALL, origins)


def shift_right(value: Plain, count: Plain) -> Plain:
    if not isinstance(count, int):
        return made_from(value, count)
    bits, known, origins = bits_of(value)
    return partly(bits >> count, known >> count | ALL ^ ALL >> count, origins)


multiply = numeric(operator.mul)
bit_xor = numeric(operator.xor)
shift_signed = numeric(lambda value, count: signed(value, 8) >> count)


class Flags(NamedTuple):
    """The flags are those of `cmp left, right`."""

    left: Value
    right: Value
    size: int
    tag: Hashable  # of the choice between the outcomes, where they are not known


# The conditions that are followed, each with the name of its opposite.
_TESTS: dict[str, tuple[str, Callable[[int, int, int], bool]]] = {
    "e": ("ne", lambda a, b, size: a == b),
    "b": ("ae", lambda a, b, size: a < b),
    "be": ("a", lambda a, b, size: a <= b),
    "l": ("ge", lambda a, b, size: signed(a, size) < signed(b, size)),
    "le": ("g", lambda a, b, size: signed(a, size) <= signed(b, size)),
    "s": ("ns", lambda a, b, size: bool((a - b) >> 8 * size - 1 & 1)),
}
_OPPOSITES = {opposite: name for name, (opposite, _) in _TESTS.items()}


def decide(flags: Flags | None, condition: str) -> Value:
    """1 where the condition holds and 0 where it does not."""
    name = _OPPOSITES.get(condition, condition)
    if flags is None or name not in _TESTS:
        return UNKNOWN

    def test(a: Plain, b: Plain) -> Plain:
        if isinstance(a, Vague) or isinstance(b, Vague):
            return UNKNOWN
        if (is_address(a) or is_address(b)) and not all(is_stack(each) or not each for each in (a, b)):
            return UNKNOWN
        return int(_TESTS[name][1](a, b, flags.size) == (name == condition))

    return both(test, flags.left, flags.right)


def outcome(flags: Flags | None, condition: str, here: Hashable) -> Value:
    """Like `decide`, but a choice between 0 and 1 where that gives no answer."""
    decided = decide(flags, condition)
    if all(isinstance(leaf, int) for leaf in leaves(decided)):
        return decided
    name = _OPPOSITES.get(condition, condition)
    holds = name == condition
    return choose((flags.tag if flags else here, name), [(True, int(holds)), (False, int(not holds))])
