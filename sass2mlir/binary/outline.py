"""A glance at a cubin of any architecture: it reads only the tables that a question needs."""

import functools

from sass2mlir.binary.attributes import parse_attributes, records_of
from sass2mlir.binary.elf import (
    ENTRY,
    FILE_HEADER,
    SYMBOL,
    SYMTAB,
    FileHeader,
    Section,
    corrupt,
    has_bytes,
    names_section,
    read_sections,
    read_strings,
    require_inside,
)
from sass2mlir.binary.function import Attribute
from sass2mlir.binary.identify import abi_of, architecture_number, is_cubin

ACCELERATED_FLAG = {7: 0x800, 8: 0x8}  # the `a` of sm_90a, in the header's flags
_ACCELERATED_ATTRIBUTE = 9  # in .nv.compat, which took over from the flag


class Outline:
    def __init__(self, data: bytes | memoryview) -> None:
        self._data, self._head = data, bytes(data[: FILE_HEADER.size])
        if not is_cubin(self._head):
            raise corrupt("it does not begin with a cubin's ELF header")
        self._header = FileHeader(*FILE_HEADER.unpack(self._head))
        self._sections = read_sections(data, self._header)

    @functools.cached_property
    def sections(self) -> dict[str, Section]:
        return dict(zip(self._names, self._sections, strict=True))

    def attributes(self, name: str) -> tuple[Attribute, ...]:
        section = self.sections.get(name)
        return () if section is None else parse_attributes(self.contents(section), name)

    def architecture(self) -> str:
        is_accelerated = self._header.flags & ACCELERATED_FLAG[abi_of(self._head)] or any(
            id == _ACCELERATED_ATTRIBUTE and any(payload) for _, id, payload in self._compatibility()
        )
        return f"sm_{architecture_number(self._head)}{'a' if is_accelerated else ''}"

    def size(self) -> int:
        """Where its last table or section ends. The data may go on beyond that."""
        header = self._header
        named = zip(self._names, self._sections, strict=True)
        size = max(
            header.sections_at + len(self._sections) * header.section_bytes,
            header.segments_at + header.segment_count * header.segment_bytes,
            *(section.offset + section.size for name, section in named if has_bytes(section, name)),
        )
        require_inside(self._data, "its last part", 0, size)
        return size

    def kernels(self) -> dict[str, int]:
        """The symbol index of each kernel that it defines, in the order of their code."""
        table = next((section for section in self._sections if section.type == SYMTAB), None)
        if table is None or table.size % SYMBOL.size:
            raise corrupt("its symbol table is missing or has a wrong size")
        symbols = SYMBOL.iter_unpack(self.contents(table))
        found = sorted(
            (home, number, name_at)
            for number, (name_at, _, other, home, _, _) in enumerate(symbols)
            if other & ENTRY and home
        )
        names = read_strings(self._data, self._sections, table.link, [name_at for _, _, name_at in found])
        return {name: number for name, (_, number, _) in zip(names, found, strict=True)}

    def contents(self, section: Section) -> bytes:
        require_inside(self._data, "a section", section.offset, section.size)
        return bytes(self._data[section.offset : section.offset + section.size])

    def _compatibility(self) -> list[Attribute]:
        section = self.sections.get(".nv.compat")
        return list(records_of(self.contents(section), ".nv.compat")) if section else []

    @functools.cached_property
    def _names(self) -> list[str]:
        starts = [section.name_at for section in self._sections]
        return read_strings(self._data, self._sections, names_section(self._header, self._sections), starts)
