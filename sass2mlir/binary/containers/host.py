"""The tables of a host ELF file, checked against the file and read without copying it."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from sass2mlir.binary.containers.splice import Edit, Shift, overwrite
from sass2mlir.binary.elf import (
    ET_DYN,
    ET_EXEC,
    ET_REL,
    FILE_HEADER,
    NOBITS,
    SECTION_HEADER,
    SEGMENT_HEADER,
    FileHeader,
    Section,
    Segment,
    names_section,
    printable,
)
from sass2mlir.errors import BadInputError

PT_LOAD, PT_DYNAMIC, PT_PHDR = 1, 2, 6
X86_64 = 62
PROGBITS, DYNSYM, _RELR = 1, 11, 19
SYMBOLS = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("value", "<u8"), ("size", "<u8")]
)
RELOCATIONS = np.dtype([("offset", "<u8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])
_DYNAMIC = struct.Struct("<qQ")
_MAX_NAME_BYTES = 256  # enough to show, where C++ sections have names of any length


class Tag(NamedTuple):
    """An entry of the dynamic section."""

    tag: int
    value: int
    value_at: int


def damaged(cause: str) -> BadInputError:
    return BadInputError(f"truncated or corrupt ELF file: {cause}")


class HostElf:
    def __init__(self, data: memoryview) -> None:
        self.data = data
        self.header = FileHeader(*FILE_HEADER.unpack(self.slice("the ELF header", 0, FILE_HEADER.size)))
        if self.header.identity[4:6] != b"\x02\x01":
            raise BadInputError("unsupported ELF file: it is not 64-bit little-endian")
        if self.header.type not in (ET_REL, ET_EXEC, ET_DYN):
            raise BadInputError("unsupported ELF file: it is no object, shared library or executable")
        self.sections = self._read_sections()
        self.segments = self._read_segments()
        self.loads = [segment for segment in self.segments if segment.type == PT_LOAD]
        self.names = self._read_names()
        for index, section in self.filled_sections():
            self.slice(f"section {self.names[index]}", section.offset, section.size)

    def slice(self, what: str, offset: int, size: int) -> memoryview:
        if offset + size > len(self.data):
            raise damaged(f"{what} ends at byte {offset + size}, and the file has {len(self.data)}")
        return self.data[offset : offset + size]

    def filled_sections(self) -> Iterator[tuple[int, Section]]:
        """Those that take room in the file, with their indices."""
        for index, section in enumerate(self.sections):
            if section.size and section.type not in (0, NOBITS):
                yield index, section

    def sections_of(self, *types: int) -> Iterator[tuple[int, Section]]:
        return ((index, section) for index, section in self.filled_sections() if section.type in types)

    def table(self, section: Section, record: npt.DTypeLike) -> npt.NDArray[Any]:
        data = self.slice("a table", section.offset, section.size)
        return np.frombuffer(data, record, len(data) // np.dtype(record).itemsize)

    def packed_relocations(self) -> Iterator[int]:
        """Their addresses. An even entry is one, and an odd entry is a bitmap of the next 63 words."""
        for _, table in self.sections_of(_RELR):
            address = 0
            for entry in self.table(table, "<u8").tolist():
                if entry & 1:
                    yield from (address + 8 * bit for bit in range(63) if entry >> bit + 1 & 1)
                    address += 8 * 63
                else:
                    yield entry
                    address = entry + 8

    def word(self, offset: int) -> int:
        return int.from_bytes(self.data[offset : offset + 8], "little")

    def loaded_end(self) -> int:
        return max((load.offset + load.file_size for load in self.loads if load.file_size), default=0)

    def has_trailer(self) -> bool:
        """Such as a signature or an appended archive, which may hold offsets of the file."""
        ends = [section.offset + section.size for _, section in self.filled_sections()]
        table_end = self.header.sections_at + len(self.sections) * SECTION_HEADER.size
        return bool(np.frombuffer(self.data[max(table_end, self.loaded_end(), *ends) :], np.uint8).any())

    def new_headers(
        self, sections: list[Section], segments: list[Segment], shift: Shift, *, reach: int = 0
    ) -> list[Edit]:
        """Edits that write these tables. Zeros follow the program headers up to the offset `reach`."""
        old = self.header
        new = old._replace(
            sections_at=shift(old.sections_at),
            segments_at=shift(old.segments_at),
            segment_count=len(segments),
        )
        try:
            section_table = b"".join(SECTION_HEADER.pack(*section) for section in sections)
            segment_table = b"".join(SEGMENT_HEADER.pack(*segment) for segment in segments)
            edits = [overwrite(0, FILE_HEADER.pack(*new)), overwrite(old.sections_at, section_table)]
        except struct.error:
            raise damaged("a header has an impossible offset, address or size") from None
        room = max(len(self.segments) * SEGMENT_HEADER.size, reach - old.segments_at)
        return [*edits, overwrite(old.segments_at, segment_table.ljust(room, b"\0"))] if segments else edits

    def address_of(self, offset: int) -> int | None:
        for load in self.loads:
            if 0 <= offset - load.offset < load.file_size:
                return load.address + offset - load.offset
        return None

    def offset_of(self, address: int) -> int | None:
        for load in self.loads:
            if 0 <= address - load.address < load.file_size:
                return load.offset + address - load.address
        return None

    def tags(self) -> Iterator[Tag]:
        for segment in self.segments:
            if segment.type == PT_DYNAMIC:
                for at in range(segment.offset, segment.offset + segment.file_size - 15, _DYNAMIC.size):
                    tag, value = _DYNAMIC.unpack_from(self.data, at)
                    if not tag:
                        break
                    yield Tag(tag, value, at + 8)

    def _read_sections(self) -> list[Section]:
        header, what = self.header, "the section header table"
        if not header.sections_at:
            return []
        if header.section_bytes != SECTION_HEADER.size:
            raise damaged(f"{what} has a wrong entry size")
        first = Section(*SECTION_HEADER.unpack(self.slice(what, header.sections_at, SECTION_HEADER.size)))
        count = header.section_count or first.size  # extended numbering
        table = self.slice(what, header.sections_at, count * SECTION_HEADER.size)
        return [Section(*fields) for fields in SECTION_HEADER.iter_unpack(table)]

    def _read_segments(self) -> list[Segment]:
        header, what = self.header, "the program header table"
        if not header.segment_count:
            return []
        if header.segment_bytes != SEGMENT_HEADER.size:
            raise damaged(f"{what} has a wrong entry size")
        table = self.slice(what, header.segments_at, header.segment_count * SEGMENT_HEADER.size)
        segments = [Segment(*fields) for fields in SEGMENT_HEADER.iter_unpack(table)]
        for number, segment in enumerate(segments):
            if segment.file_size:
                self.slice(f"segment {number}", segment.offset, segment.file_size)
        return segments

    def _read_names(self) -> list[str]:
        index = names_section(self.header, self.sections)
        if not self.sections or not index:
            return [""] * len(self.sections)
        if index >= len(self.sections):
            raise damaged(f"its section names are in section {index}, which does not exist")
        table = self.slice(
            "the table of section names", self.sections[index].offset, self.sections[index].size
        )
        if any(section.name_at >= len(table) for section in self.sections):
            raise damaged("a section's name lies beyond the table of names")
        heads = (bytes(table[each.name_at : each.name_at + _MAX_NAME_BYTES]) for each in self.sections)
        return [printable(head.partition(b"\0")[0]) for head in heads]
