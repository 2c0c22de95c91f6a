"""Values that may be anything, and are never the same twice. Most results of float arithmetic need no more.

They are negative, and cost no term. Some of their bits may be known all the same, since ptxas parks
predicates in the bits of a register whose other bits are left over.
"""

from collections.abc import Iterable

import numpy as np

from sass2mlir.contracts.concurrency.symbolic.terms import TERM
from sass2mlir.launch.arrays import Array

VAGUE = -1  # with no known bit
_KEPT = 31  # of its bits, for each of which it holds whether that is known and what it is
_LOW = (1 << _KEPT) - 1


def is_vague(values: Array) -> bool:
    """Whether any of them is."""
    return bool(values.min(initial=0) < 0)


def extremes(values: Array) -> tuple[Array, Array]:
    """With each bit that is not known cleared, and set. Nothing is known of a term."""
    packed = np.where(values < 0, ~values, 0)
    is_number = values >> 32 == 0
    least = np.where(is_number, values, packed & _LOW)
    return least, np.where(is_number, values, least | ~(packed >> _KEPT) & TERM - 1)


def spanning(candidates: Iterable[Array]) -> Array:
    """What they all agree on."""
    lows, highs = zip(*map(extremes, candidates), strict=True)
    least, most = np.bitwise_and.reduce(lows), np.bitwise_or.reduce(highs)
    values: Array = np.where(least == most, least, ~((~(least ^ most) & _LOW) << _KEPT | least & _LOW))
    return values
