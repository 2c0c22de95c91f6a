"""What a buffer holds before the first launch: a seeded fill, or an .npy file."""

import hashlib
import tokenize
from pathlib import Path
from typing import NoReturn

import numpy as np

from sass2mlir.errors import BadInputError
from sass2mlir.launch.arrays import Array, bits, round_to_bf16, storage_type
from sass2mlir.launch.model import POISON, Buffer, Element, Fill

_CHUNK = 1 << 18  # elements drawn at a time, so that temporaries stay in the cache


def initial_contents(buffer: Buffer) -> Array:
    if isinstance(buffer.source, Path):
        return _load(buffer, buffer.source)
    stored = np.zeros(buffer.count, storage_type(buffer.element))
    if buffer.source is Fill.POISON:
        stored.view(np.uint8).fill(POISON)
    elif buffer.source is not Fill.ZERO:
        # Seeded by the name alone: a buffer's contents do not depend on which other launches run.
        random = np.random.default_rng(int.from_bytes(hashlib.sha256(buffer.name.encode()).digest()))
        draw = _uniform if buffer.source is Fill.UNIFORM else _normal
        for start in range(0, buffer.count, _CHUNK):
            stored[start : start + _CHUNK] = draw(random, buffer.element, min(_CHUNK, buffer.count - start))
    return stored


def check_source(buffer: Buffer) -> None:
    """Find a wrong .npy file without reading its data."""
    if isinstance(buffer.source, Path):
        _map(buffer, buffer.source)


def _uniform(random: np.random.Generator, element: Element, count: int) -> Array:
    if not element.is_float:
        return np.frombuffer(random.bytes(count), np.uint8) & np.uint8(0x7F)  # far quicker than integers()
    if element is Element.F64:
        return random.random(count) * 2 - 1
    numbers = random.random(count, np.float32) * np.float32(2) - np.float32(1)
    # Rounding to a narrow type must not reach 1.
    if element is Element.BF16:
        return bits(numbers) >> 16
    return np.minimum(numbers, np.float32(1 - 2**-11)) if element is Element.F16 else numbers


def _normal(random: np.random.Generator, element: Element, count: int) -> Array:
    if element is Element.F64:
        return random.standard_normal(count)
    numbers = random.standard_normal(count, np.float32)
    if element.is_float:
        return round_to_bf16(numbers) if element is Element.BF16 else numbers
    return np.rint(numbers if element.is_signed else np.abs(numbers))


def _load(buffer: Buffer, path: Path) -> Array:
    array = _map(buffer, path)
    if array.dtype.kind == "V":
        array = array.view(np.uint16)
    elif buffer.element is Element.BF16 and array.dtype.kind == "f":
        return round_to_bf16(np.array(array, np.float32, order="C").ravel())
    return np.array(array, storage_type(buffer.element), order="C").ravel()


def _map(buffer: Buffer, path: Path) -> Array:
    def fail(cause: str) -> NoReturn:
        raise BadInputError(f"{path}: {cause}")

    try:
        array: Array = np.lib.format.open_memmap(path, "r")
    except OSError as error:
        fail(f"cannot read it: {error.strerror}")
    except (ValueError, TypeError, OverflowError, SyntaxError, tokenize.TokenError):
        fail("not a whole .npy file of numbers")
    accepted = [storage_type(buffer.element)]
    if buffer.element is Element.BF16:
        accepted += [np.dtype(np.float32), np.dtype("V2")]  # ml_dtypes saves its bfloat16 as two raw bytes
    if array.dtype.newbyteorder("<") not in accepted:
        fail(f"holds {array.dtype.name}, but the buffer {buffer.name!r} is {buffer.element}")
    if array.size != buffer.count:
        fail(f"holds {array.size} elements, but the buffer {buffer.name!r} has {buffer.count}")
    return array
