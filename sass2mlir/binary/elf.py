"""The ELF64 tables of a cubin, with every offset, size and index checked against the file."""

import itertools
import struct
from typing import NamedTuple

from sass2mlir.errors import BadInputError

ELF_MAGIC = b"\x7fELF"
FILE_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
SEGMENT_HEADER = struct.Struct("<IIQQQQQQ")
SYMBOL = struct.Struct("<IBBHQQ")
TABLE_ALIGNMENT = 8  # of the section and program headers
ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
WRITABLE, ALLOCATED, EXECUTABLE = 0x1, 0x2, 0x4  # a section's flags
ENTRY = 0x10  # in a symbol's st_other: it is a kernel
REGISTER_COUNT_SHIFT = 24  # older toolkits repeat the count in the top byte of the text's sh_info
SYMTAB, RELA, NOBITS, REL, SYMTAB_SHNDX = 2, 4, 8, 9, 18
RELOCATION = {RELA: struct.Struct("<QIIq"), REL: struct.Struct("<QII")}
RESERVED_INDICES, EXTENDED_INDEX = 0xFF00, 0xFFFF
_SECTION_SYMBOL = 3
# Before linking, NVIDIA gives these sections types of its own, though they take no room in the file.
_WITHOUT_BYTES = (".nv.shared", ".nv_debug.shared", ".nv.local")
_MAX_ALIGNMENT = 1 << 20


class FileHeader(NamedTuple):
    identity: bytes
    type: int
    machine: int
    version: int
    entry: int
    segments_at: int
    sections_at: int
    flags: int
    size: int
    segment_bytes: int
    segment_count: int
    section_bytes: int
    section_count: int
    names_section: int


class Section(NamedTuple):
    name_at: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_size: int
    memory_size: int
    alignment: int


class ElfSymbol(NamedTuple):
    name: str
    is_section: bool
    other: int
    section: int  # 0 where it lies in none
    value: int
    size: int


class ElfRelocation(NamedTuple):
    offset: int
    type: int
    symbol: int
    addend: int = 0


def corrupt(cause: str) -> BadInputError:
    return BadInputError(f"corrupt cubin: {cause}")


def round_up(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


def has_bytes(section: Section, name: str) -> bool:
    return not (section.type in (0, NOBITS) or name == ".nv.global" or name.startswith(_WITHOUT_BYTES))


def require_inside(data: bytes | memoryview, what: str, offset: int, size: int) -> None:
    if offset + size > len(data):
        raise BadInputError(
            f"truncated or corrupt cubin: {what} ends at byte {offset + size}, and the file has {len(data)}"
        )


def _slice(data: bytes | memoryview, what: str, offset: int, size: int) -> bytes:
    require_inside(data, what, offset, size)
    return bytes(data[offset : offset + size])


def read_sections(data: bytes | memoryview, header: FileHeader) -> list[Section]:
    what = "the section header table"
    if header.section_bytes != SECTION_HEADER.size or header.sections_at < FILE_HEADER.size:
        raise corrupt(f"{what} has a wrong offset or entry size")
    first = Section(*SECTION_HEADER.unpack(_slice(data, what, header.sections_at, SECTION_HEADER.size)))
    count = header.section_count or first.size  # extended numbering
    table = _slice(data, what, header.sections_at, count * SECTION_HEADER.size)
    return [Section(*fields) for fields in SECTION_HEADER.iter_unpack(table)]


def names_section(header: FileHeader, sections: list[Section]) -> int:
    is_extended = header.names_section == EXTENDED_INDEX and sections
    return sections[0].link if is_extended else header.names_section


def read_strings(
    data: bytes | memoryview, sections: list[Section], index: int, starts: list[int]
) -> list[str]:
    if not 0 < index < len(sections):
        raise corrupt(f"its string table is section {index}, which does not exist")
    table = _slice(data, "a string table", sections[index].offset, sections[index].size)
    strings = []
    budget = 16 * len(table) + 64 * len(starts)  # names may share bytes, but not without bound
    for start in starts:
        end = table.find(b"\0", start)
        budget -= end - start
        if end < 0 or budget < 0:
            raise corrupt(f"a name at {start:#x} runs past the end of its string table")
        strings.append(printable(table[start:end]))
    return strings


def printable(name: bytes) -> str:
    """Fit for a message of one line."""
    text = name.decode(errors="backslashreplace")
    return text if text.isprintable() else ascii(text)[1:-1]


class Elf:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.header = FileHeader(*FILE_HEADER.unpack_from(data))
        self.sections = read_sections(data, self.header)
        self.segments = self._read_segments()
        starts = [section.name_at for section in self.sections]
        self.names = read_strings(data, self.sections, names_section(self.header, self.sections), starts)
        self._check_sections()
        self.symbol_table = self._only_section_of(SYMTAB)
        self.symbols = self._read_symbols()

    def file_size(self, index: int) -> int:
        section = self.sections[index]
        return section.size if has_bytes(section, self.names[index]) else 0

    def contents(self, index: int) -> bytes:
        offset = self.sections[index].offset
        return self.data[offset : offset + self.file_size(index)]

    def contents_named(self, name: str) -> bytes:
        """Empty if there is no such section."""
        return self.contents(self.names.index(name)) if name in self.names else b""

    def relocations(self, index: int) -> list[ElfRelocation]:
        section = self.sections[index]
        records = self._records(index, RELOCATION[section.type])
        relocations = [ElfRelocation(*fields) for fields in records]
        for relocation in relocations:
            if relocation.symbol >= len(self.symbols):
                raise corrupt(f"{self.names[index]} names symbol {relocation.symbol}, which does not exist")
            if relocation.offset >= self.sections[section.info].size:
                raise corrupt(f"{self.names[index]} patches {relocation.offset:#x}, beyond its section")
        return relocations

    def _records(self, index: int, record: struct.Struct) -> list[tuple[int, ...]]:
        if self.file_size(index) % record.size:
            raise corrupt(f"the size of {self.names[index]} is no multiple of {record.size}")
        return list(record.iter_unpack(self.contents(index)))

    def _read_segments(self) -> list[Segment]:
        header, what = self.header, "the program header table"
        if not header.segment_count:
            return []
        if header.segment_bytes != SEGMENT_HEADER.size:
            raise corrupt(f"{what} has a wrong entry size")
        table = _slice(self.data, what, header.segments_at, header.segment_count * SEGMENT_HEADER.size)
        segments = [Segment(*fields) for fields in SEGMENT_HEADER.iter_unpack(table)]
        for number, segment in enumerate(segments):
            require_inside(self.data, f"segment {number}", segment.offset, segment.file_size)
            if not segment.file_size <= segment.memory_size < 1 << 48:
                raise corrupt(f"segment {number} has an impossible size in memory")
        return segments

    def _check_sections(self) -> None:
        header = self.header
        spans = [
            (0, FILE_HEADER.size, "the ELF header"),
            (header.sections_at, len(self.sections) * SECTION_HEADER.size, "the section header table"),
            (header.segments_at, len(self.segments) * SEGMENT_HEADER.size, "the program header table"),
        ]
        for index, (section, name) in enumerate(zip(self.sections, self.names, strict=True)):
            spans.append((section.offset, self.file_size(index), f"section {name}"))
            if self.file_size(index):
                require_inside(self.data, f"section {name}", section.offset, section.size)
            if section.alignment > _MAX_ALIGNMENT or section.alignment & (section.alignment - 1):
                raise corrupt(f"section {name} has the alignment {section.alignment}")
            if section.type in RELOCATION and section.info >= len(self.sections):
                raise corrupt(f"{name} patches section {section.info}, which does not exist")
        filled = sorted(span for span in spans if span[1])
        for (offset, size, first), (next_offset, _, second) in itertools.pairwise(filled):
            if offset + size > next_offset:
                raise corrupt(f"{first} overlaps {second}")

    def _only_section_of(self, type: int) -> int:
        indices = [index for index, section in enumerate(self.sections) if section.type == type]
        if len(indices) != 1:
            raise corrupt(f"it has {len(indices)} symbol tables of type {type}, and needs one")
        return indices[0]

    def _read_symbols(self) -> list[ElfSymbol]:
        records = self._records(self.symbol_table, SYMBOL)
        strings = self.sections[self.symbol_table].link
        names = read_strings(self.data, self.sections, strings, [record[0] for record in records])
        symbols = []
        for name, section, record in zip(names, self._homes(records), records, strict=True):
            if section >= len(self.sections):
                raise corrupt(f"symbol {name} lies in section {section}, which does not exist")
            _, info, other, _, value, size = record
            is_section = info & 15 == _SECTION_SYMBOL
            name = self.names[section] if is_section else name
            symbols.append(ElfSymbol(name, is_section, other, section, value, size))
        return symbols

    def _homes(self, symbols: list[tuple[int, ...]]) -> list[int]:
        """The section of each symbol. Indices too large for a symbol's own field have a table of theirs."""
        homes = [symbol[3] for symbol in symbols]
        if EXTENDED_INDEX not in homes:
            return [home if home < RESERVED_INDICES else 0 for home in homes]
        extended = self._records(self._only_section_of(SYMTAB_SHNDX), struct.Struct("<I"))
        if len(extended) != len(homes):
            raise corrupt("the extended section indices do not match the symbol table")
        return [
            wide if home == EXTENDED_INDEX else home if home < RESERVED_INDICES else 0
            for home, (wide,) in zip(homes, extended, strict=True)
        ]
