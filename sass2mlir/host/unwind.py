"""Function bounds and exception handlers, from the unwind tables that even a stripped file keeps."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.binary import leb128
from sass2mlir.host.image import Image, UnreadableError

_OMITTED, _FROM_HERE, _ULEB128 = 0xFF, 0x10, 0x01
_FORMATS = {0x0: "<Q", 0x2: "<H", 0x3: "<I", 0x4: "<Q", 0xA: "<h", 0xB: "<i", 0xC: "<q"}
_DEFINES_FRAME = (0x0C, 0x0D, 0x0E, 0x0F)  # DW_CFA_def_cfa and its variants
_MAX_TABLE_BYTES = 1 << 20


class Extent(NamedTuple):
    """A function, or the cold part that the compiler split from one."""

    start: int
    end: int
    handlers: int = 0  # the address of its table of exception handlers
    previous: int = 0  # the start of the entry before it: of a cold part, that is the function
    has_frame: bool = False  # at its first instruction already, so it cannot be called


class Handler(NamedTuple):
    start: int
    end: int
    landing: int


class _Cursor:
    def __init__(self, data: bytes, address: int) -> None:
        self.data, self.address, self.at = data, address, 0

    def byte(self) -> int:
        self.at += 1
        return self.data[self.at - 1]

    def number(self, encoding: int = _ULEB128) -> int:
        if encoding & 0xF == _ULEB128:
            value, self.at = leb128.read_unsigned(self.data, self.at)
            return value
        layout = _FORMATS[encoding & 0xF]
        (value,) = struct.unpack_from(layout, self.data, self.at)
        self.at += struct.calcsize(layout)
        return int(value)

    def pointer(self, encoding: int) -> int:
        if encoding & 0x70 not in (0, _FROM_HERE):
            raise UnreadableError(f"the unwind tables use the pointer encoding {encoding:#x}")
        here = self.address + self.at
        value = self.number(encoding)
        return value + here if value and encoding & _FROM_HERE else value


def read_extents(image: Image) -> Iterator[Extent]:
    for region in image.named(".eh_frame"):
        cursor = _Cursor(bytes(region.data), region.start)
        encodings: dict[int, dict[str, int]] = {}
        following = previous = 0
        while following + 8 <= len(cursor.data):
            at = following
            length, back = struct.unpack_from("<II", cursor.data, at)
            cursor.at, following = at + 8, at + 4 + length
            if length and not back:
                encodings[at] = _read_common(cursor)
            elif length:
                extent = _read_extent(cursor, encodings[at + 4 - back], following, previous)
                previous = extent.start
                yield extent


def _read_common(cursor: _Cursor) -> dict[str, int]:
    """The encoding that each letter of a common entry's augmentation gives."""
    end = cursor.data.index(b"\0", cursor.at + 1)
    letters = cursor.data[cursor.at + 1 : end].decode("latin-1")
    cursor.at = end + 1
    for _ in range(3 + letters.startswith("z")):  # two factors, the return column and the length of the rest
        cursor.number()
    encodings = {}
    for letter in letters:
        encodings[letter] = cursor.byte() if letter in "LPR" else 0
        if letter == "P":
            cursor.number(encodings[letter])
    return encodings


def _read_extent(cursor: _Cursor, encodings: dict[str, int], end: int, previous: int) -> Extent:
    start = cursor.pointer(encodings.get("R", 0))
    size = cursor.number(encodings.get("R", 0))
    length = cursor.number() if "z" in encodings else 0
    program = cursor.at + length
    handlers = cursor.pointer(encodings["L"]) if encodings.get("L", _OMITTED) != _OMITTED else 0
    return Extent(
        start, start + size, handlers, previous, program < end and cursor.data[program] in _DEFINES_FRAME
    )


def read_handlers(image: Image, extent: Extent) -> Iterator[Handler]:
    if not extent.handlers:
        return
    cursor = _Cursor(bytes(image.read(extent.handlers, 32)), extent.handlers)
    encoding = cursor.byte()
    base = extent.start if encoding == _OMITTED else cursor.pointer(encoding)
    if cursor.byte() != _OMITTED:
        cursor.number()  # where the types are
    encoding = cursor.byte()
    end = min(cursor.number(), _MAX_TABLE_BYTES) + cursor.at
    cursor.data = bytes(image.read(extent.handlers, end))
    while cursor.at < end:
        start, size, landing = (cursor.number(encoding) for _ in range(3))
        cursor.number()  # the action
        if landing:
            yield Handler(extent.start + start, extent.start + start + size, base + landing)
