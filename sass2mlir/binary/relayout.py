"""Write an ELF file again after some of its sections changed size, keeping their order and alignment."""

import bisect
from collections.abc import Mapping
from typing import NamedTuple

from sass2mlir.binary.elf import (
    FILE_HEADER,
    SECTION_HEADER,
    SEGMENT_HEADER,
    TABLE_ALIGNMENT,
    Elf,
    Section,
    Segment,
    round_up,
)

_SECTION_TABLE, _SEGMENT_TABLE = -1, -2


class _Piece(NamedTuple):
    """A section or a header table. Pieces sort in file order, the empty ones first."""

    offset: int
    size: int
    key: int
    alignment: int


def lay_out(elf: Elf, contents: Mapping[int, bytes | bytearray], sections: list[Section]) -> bytes:
    """The file with these contents, by section index, and these headers, whose offsets and sizes it sets."""
    pieces = _pieces(elf)
    source = memoryview(elf.data)
    image = bytearray(source[: FILE_HEADER.size])
    moved: dict[int, tuple[int, int]] = {}
    cursor = FILE_HEADER.size
    for offset, size, key, alignment in pieces:
        # Bytes between pieces are kept, unless they are only the padding of a piece that has moved.
        if len(image) == cursor or offset != round_up(cursor, alignment):
            image += source[cursor:offset]
        if offset % alignment == 0 and (size or offset >= cursor):
            image += bytes(-len(image) % alignment)
        start = len(image) - max(cursor - offset, 0)  # an empty section may lie inside another
        image += contents.get(key, source[offset : offset + size])
        moved[key] = (start, len(image) if size else start)
        cursor = max(cursor, offset + size)
    image += source[cursor:]
    _write_headers(image, elf, sections, contents, _Shift(pieces, moved))
    return bytes(image)


def _pieces(elf: Elf) -> list[_Piece]:
    header = elf.header
    pieces = [
        _Piece(section.offset, elf.file_size(index), index, section.alignment or 1)
        for index, section in enumerate(elf.sections)
        if FILE_HEADER.size <= section.offset <= len(elf.data)
    ]
    tables = (
        (header.sections_at, len(elf.sections) * SECTION_HEADER.size, _SECTION_TABLE),
        (header.segments_at, len(elf.segments) * SEGMENT_HEADER.size, _SEGMENT_TABLE),
    )
    pieces += (_Piece(*table, TABLE_ALIGNMENT) for table in tables if table[1])
    return sorted(pieces)


class _Shift:
    """Where the old file's offsets are in the new one."""

    def __init__(self, pieces: list[_Piece], moved: dict[int, tuple[int, int]]) -> None:
        self.moved = moved
        self._pieces = pieces
        self._offsets = [piece.offset for piece in pieces]
        self._ends = {piece.offset + piece.size: moved[piece.key][1] for piece in pieces if piece.size}

    def start(self, offset: int) -> int:
        number = bisect.bisect_right(self._offsets, offset) - 1
        if number < 0:
            return offset
        piece = self._pieces[number]
        start, end = self.moved[piece.key]
        beyond = offset - piece.offset - piece.size
        return end + beyond if beyond >= 0 else min(start + offset - piece.offset, end)

    def segment(self, segment: Segment) -> Segment:
        start, old_end = self.start(segment.offset), segment.offset + segment.file_size
        end = self._ends.get(old_end, self.start(old_end))
        size = max(end - start, 0) if segment.file_size else 0
        memory_size = segment.memory_size + size - segment.file_size
        return segment._replace(offset=start, file_size=size, memory_size=memory_size)


def _write_headers(
    image: bytearray,
    elf: Elf,
    sections: list[Section],
    contents: Mapping[int, bytes | bytearray],
    shift: _Shift,
) -> None:
    header = elf.header._replace(sections_at=shift.moved[_SECTION_TABLE][0])
    for index, section in enumerate(sections):
        offset = shift.moved[index][0] if index in shift.moved else section.offset
        size = len(contents[index]) if index in contents else section.size
        at = header.sections_at + index * SECTION_HEADER.size
        SECTION_HEADER.pack_into(image, at, *section._replace(offset=offset, size=size))
    if elf.segments:
        header = header._replace(segments_at=shift.moved[_SEGMENT_TABLE][0])
    for number, segment in enumerate(elf.segments):
        at = header.segments_at + number * SEGMENT_HEADER.size
        SEGMENT_HEADER.pack_into(image, at, *shift.segment(segment))
    FILE_HEADER.pack_into(image, 0, *header)
