"""Matrix descriptors: where in shared memory each byte of a wgmma operand lies."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sass2mlir.machine.hopper.swizzles import ATOM_ROWS, CHUNK, swizzle

DEPTH_BYTES = 32  # of one row of either operand, whatever its type
_SPAN_OF_MODE = (CHUNK, 128, 64, 32)
_ADDRESS_MASK = (1 << 18) - CHUNK


class Descriptor(NamedTuple):
    start: int
    leading: int  # the two steps from one atom to the next, in bytes
    stride: int
    span: int
    first_line: int

    @classmethod
    def of(cls, word: int) -> "Descriptor":
        start, leading, stride = (word >> bit << 4 & _ADDRESS_MASK for bit in (0, 16, 32))
        return cls(start, leading, stride, _SPAN_OF_MODE[word >> 62], word >> 49 & 7)


@functools.lru_cache(maxsize=1 << 10)
def chunk_addresses(descriptor: Descriptor, rows: int, is_transposed: bool) -> NDArray[np.int64]:
    """The address of each chunk of an operand that has `rows` along M or N.

    A row of the result is one of those rows. A transposed operand has 16-bit elements and lies the other way
    round, so a row of the result is one of its 16 steps along K.
    """
    start, leading, stride, span, first_line = descriptor
    if is_transposed:
        line, byte = np.ogrid[: DEPTH_BYTES // 2, : 2 * rows : CHUNK]
        if span == CHUNK:
            leading, stride = stride, leading
    else:
        line, byte = np.ogrid[:rows, :DEPTH_BYTES:CHUNK]
    inside = line % ATOM_ROWS * span + byte % span
    addresses: NDArray[np.int64] = start + line // ATOM_ROWS * stride + byte // span * leading + inside
    return swizzle(addresses & _ADDRESS_MASK, span, first_line)
