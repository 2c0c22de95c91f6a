"""Buffers as NumPy arrays. NumPy has no bf16, so such an array holds the bits, as uint16."""

import io
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sass2mlir.launch.model import Buffer, Element

Array = NDArray[Any]


def storage_type(element: Element) -> np.dtype[Any]:
    kind = "u" if element is Element.BF16 else element[0]
    return np.dtype(f"<{kind}{element.size}")


def values(element: Element, stored: Array) -> Array:
    """The numbers that the stored elements stand for. bf16 widens exactly, to float32."""
    return (stored.astype(np.uint32) << 16).view(np.float32) if element is Element.BF16 else stored


def bits(stored: Array) -> Array:
    return stored.view(f"u{stored.itemsize}")


def count_poison(stored: Array) -> int:
    return int(np.count_nonzero(bits(stored) == (1 << 8 * stored.itemsize) - 1))


def round_to_bf16(numbers: Array) -> Array:
    """From float32: to nearest, ties to even. A NaN stays one, even if its payload is all in the low half."""
    word = bits(numbers)
    high = word >> 16
    rounded = (word + (0x7FFF + (high & 1))) >> 16
    return np.where(np.isnan(numbers), np.where(high & 0x7F, high, high | 0x40), rounded).astype(np.uint16)


def archive(arrays: Mapping[Buffer, Array]) -> bytes:
    """An .npz file. numpy.savez takes names as keywords, so it could not save a buffer called `file`."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as members:
        for buffer, stored in arrays.items():
            # A bare ZipInfo has a fixed date, so the same buffers give the same bytes.
            with members.open(zipfile.ZipInfo(f"{buffer.name}.npy"), "w", force_zip64=True) as member:
                np.save(member, values(buffer.element, stored))
    return data.getvalue()
