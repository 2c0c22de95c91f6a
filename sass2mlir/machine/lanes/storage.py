"""How lanes hold a value: in the low bits of a uint32 or a uint64, with the others clear, or in a bool."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def storage(width: int) -> type[np.generic]:
    return np.bool_ if width == 1 else np.uint32 if width <= 32 else np.uint64


def as_signed(value: Array, width: int) -> Array:
    if width == 1:
        return -value.astype(np.int32)
    unused = 8 * value.itemsize - width
    signed: Array = (value << unused if unused else value).view(np.int32 if width <= 32 else np.int64)
    return signed >> unused if unused else signed


def stored(value: Array, width: int) -> Array:
    """The low bits of integers of any type."""
    if width == 1:
        return (value & 1).astype(np.bool_)
    value = value.astype(storage(width), copy=False)
    return value if width in (32, 64) else value & (1 << width) - 1
