"""The shared-memory swizzles. Only operators are used, so ints, NumPy arrays and z3 bit-vectors all work."""

from typing import Any, TypeVar

CHUNK = 16  # the bytes that stay together; a span of one chunk is no swizzle
SPANS = (CHUNK, 32, 64, 128)
ATOM_ROWS = 8

_Address = TypeVar("_Address", bound=Any)


def swizzle(address: _Address, span: int, first_line: Any = 0) -> _Address:
    """Permute the chunks of each `span` bytes by the number of the 128-byte line in which they lie.

    Lines are counted from the start of shared memory, not of the tile, less `first_line`.
    """
    swizzled: _Address = address ^ ((address >> 7) - first_line << 4) & (span - CHUNK)
    return swizzled
