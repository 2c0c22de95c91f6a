"""Results on their way out of a sum's layout. Lanes trade them until each has 16 bytes that lie together."""

from collections.abc import Iterator, Sequence

from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.tiles.generation.parameters import VECTOR_BYTES
from sass2mlir.tiles.generation.ptx import Register, exchanged
from sass2mlir.tiles.generation.scalars import Translation

LANES = 4  # that share a row
_BLOCK = 8  # columns, of which each of those lanes has two


def span_of(function: Expr) -> int:
    """The columns in one vector of each of the lanes."""
    return LANES * VECTOR_BYTES * 8 // function.width


def first_column(function: Expr, lane: Register) -> Register:
    """Of the lane's vector, within a span."""
    return lane * _BLOCK if function.width == 16 else (lane & 1) * _BLOCK + (lane & 2) * 2


def vector_of(function: Expr, elements: Sequence[Translation], lane: Register) -> list[Register]:
    """From the lane's own elements of one span."""
    pairs = zip(elements[::2], elements[1::2], strict=True)
    if function.width == 16:
        return _transposed([[low.packed_with(high, function)] for low, high in pairs], lane)
    return _transposed([[low(function), high(function)] for low, high in pairs], lane)


def _transposed(parts: list[list[Register]], lane: Register) -> list[Register]:
    """Among as many lanes as there are parts, lane i gets part i of each."""
    for distance in range(1, len(parts) // 2 + 1):
        is_upper = (lane & distance) > 0
        for low in (index for index in range(len(parts)) if not index & distance):
            swapped = zip(*_swapped(parts[low], parts[low + distance], is_upper, distance), strict=True)
            parts[low], parts[low + distance] = map(list, swapped)
    return [word for part in parts for word in part]


def _swapped(
    lows: Sequence[Register], highs: Sequence[Register], is_upper: Register, distance: int
) -> Iterator[tuple[Register, Register]]:
    """The lower lane's high words change places with the upper lane's low ones."""
    for low, high in zip(lows, highs, strict=True):
        received = exchanged(is_upper.select(low, high), distance)
        yield is_upper.select(received, low), is_upper.select(high, received)
