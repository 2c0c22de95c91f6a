"""Where the entries of the DWARF sections begin and end. Their programs are left as bytes."""

import struct
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from sass2mlir.binary import leb128
from sass2mlir.binary.elf import corrupt
from sass2mlir.binary.function import LineFormat

FRAME_SECTION = ".debug_frame"
LINE_SECTIONS = (".debug_line", ".nv_debug_line_sass")
ADDRESS_BYTES = 8
SET_ADDRESS, END_SEQUENCE = b"\x00\x09\x02", b"\x00\x01\x01"
_WIDE_LENGTH = b"\xff" * 4
_LOW_PC, _HIGH_PC, _ADDRESS_FORM, _IMPLICIT_CONSTANT_FORM = 0x11, 0x12, 0x01, 0x21
_RANGES, _ENTRY_PC = 0x55, 0x52


class Unit(NamedTuple):
    """A record that begins with its own length."""

    length_at: int
    width: int  # of that length and of the offsets in the record: 4, or 8 in 64-bit DWARF
    end: int

    @property
    def body(self) -> int:
        return self.length_at + self.width


class FrameSpan(NamedTuple):
    end: int
    scale: int
    preamble: bytes


class LineUnit(NamedTuple):
    unit: Unit
    program_at: int
    format: LineFormat


def _units(data: bytes, section: str) -> Iterator[Unit]:
    at = 0
    while at < len(data):
        length_at, width = (at + 4, 8) if data.startswith(_WIDE_LENGTH, at) else (at, 4)
        at = length_at + width + int.from_bytes(data[length_at : length_at + width], "little")
        if at > len(data):
            raise corrupt(f"an entry of {section} runs past the section's end")
        yield Unit(length_at, width, at)


def frame_spans(data: bytes) -> dict[int, FrameSpan]:
    """Each unwind entry, by the place of its start address. ptxas puts its CIE just before it."""
    spans = {}
    scale, preamble = 0, b""
    for unit in _units(data, FRAME_SECTION):
        fields_at = unit.body + unit.width
        if data[unit.body : fields_at] == b"\xff" * unit.width:
            # Version 1 or 3, no augmentation, then the scale. Anything else leaves its entries unread.
            head = data[fields_at : fields_at + 3]
            scale = head[2] if len(head) == 3 and head[0] in (1, 3) and not head[1] and head[2] < 0x80 else 0
            preamble = _after_numbers(data[fields_at + 3 : unit.end], 2)  # data alignment, return column
        elif scale and fields_at + 2 * ADDRESS_BYTES <= unit.end:
            spans[fields_at] = FrameSpan(unit.end, scale, preamble)
    return spans


def _after_numbers(data: bytes, count: int) -> bytes:
    """What follows this many variable-length numbers."""
    ends = (at + 1 for at, byte in enumerate(data) if byte < 0x80)
    return data[next(islice(ends, count - 1, None), len(data)) :]


def line_units(data: bytes, section: str) -> list[LineUnit]:
    units = []
    for unit in _units(data, section):
        fields_at = unit.body + 2 + unit.width
        version = int.from_bytes(data[unit.body : unit.body + 2], "little")
        program_at = fields_at + int.from_bytes(data[unit.body + 2 : fields_at], "little")
        if version in (2, 3) and fields_at + 5 <= program_at <= unit.end:
            units.append(
                LineUnit(unit, program_at, LineFormat(*struct.unpack_from("<B?bBB", data, fields_at)))
            )
    return units


def has_only_relocated_addresses(abbreviations: bytes) -> bool:
    """Whether .debug_info, given its .debug_abbrev, names code by plain addresses and never by distances."""
    try:
        return all(
            form == _ADDRESS_FORM
            for attribute, form in _attribute_forms(abbreviations)
            if attribute in (_LOW_PC, _HIGH_PC, _ENTRY_PC, _RANGES)
        )
    except IndexError:
        return False


def _attribute_forms(data: bytes) -> Iterator[tuple[int, int]]:
    at = 0
    while at < len(data):
        code, at = leb128.read_unsigned(data, at)
        if not code:
            continue
        at = leb128.read_unsigned(data, at)[1] + 1  # the tag, and whether it has children
        while True:
            attribute, at = leb128.read_unsigned(data, at)
            form, at = leb128.read_unsigned(data, at)
            if form == _IMPLICIT_CONSTANT_FORM:
                _, at = leb128.read_signed(data, at)
            if not attribute:
                break
            yield attribute, form
