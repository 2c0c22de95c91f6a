"""Find every place in a cubin that speaks of each text section. Reader and writer share the result."""

import bisect
from dataclasses import dataclass, field
from typing import NamedTuple

from sass2mlir.binary import dwarf
from sass2mlir.binary.attributes import Id, is_understood, name_of, parse_attributes, words_of
from sass2mlir.binary.elf import EXECUTABLE, REL, RELOCATION, Elf, ElfRelocation, corrupt
from sass2mlir.binary.function import Attribute

TEXT_PREFIX = ".text."
_WORD_BYTES = 16
_INFO_LINK = 0x40  # the section flag that says that `info` is a section index
_R_CUDA_64 = 2
_R_CUDA_UNUSED_CLEAR64 = 73  # on an unwind entry's size: it names the function only to see if it was linked
_DEBUG_BUILD_SECTIONS = frozenset((".nv_debug_info_reg_sass", ".nv_debug_info_reg_type"))
_HARMLESS_PER_FUNCTION = (".nv.constant", ".nv.shared.", ".nv.local.")
_MODELLED_DEBUG_SECTIONS = (
    *(dwarf.FRAME_SECTION, *dwarf.LINE_SECTIONS, ".debug_info", ".debug_abbrev", ".debug_str"),
    *(".debug_macinfo", ".debug_pubnames", ".debug_pubtypes", ".nv_debug_ptx_txt", ".nv_debug.shared"),
)


class Site(NamedTuple):
    """A relocation outside the code that points into a text section."""

    table: int  # the relocation section
    number: int
    patched: int  # the section that it patches
    relocation: ElfRelocation


class FrameSite(NamedTuple):
    site: Site
    span: dwarf.FrameSpan


class LineSite(NamedTuple):
    site: Site
    unit: dwarf.LineUnit
    end: int


@dataclass
class Places:
    """Where one function's metadata lies. Sections and symbols are given by index."""

    attributes: int | None = None
    constants: int | None = None
    shared_size: int = 0
    register_count: int | None = None  # the number of its record in .nv.info
    symbols: list[int] = field(default_factory=list)
    relocation_tables: list[int] = field(default_factory=list)
    pointers: list[Site] = field(default_factory=list)
    frames: list[FrameSite] = field(default_factory=list)
    lines: list[LineSite] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)


class Survey:
    def __init__(self, elf: Elf) -> None:
        self.elf = elf
        self.places = {index: Places() for index in range(len(elf.sections)) if self._is_text(index)}
        self.relocations: dict[int, list[ElfRelocation]] = {}
        self.module_section = elf.names.index(".nv.info") if ".nv.info" in elf.names else None
        self.module_attributes: tuple[Attribute, ...] = ()
        self.obstacles: list[str] = []  # those that hold for every function
        self._sites: dict[int, list[Site]] = {}  # by the section that they patch
        self._find_symbols()
        self._find_sections()
        self._find_register_counts()
        self._sort_sites()
        self._find_unmodelled_debug_information()

    def target_of(self, site: Site) -> int:
        """The offset in the text that a relocation points at."""
        relocation = site.relocation
        addend = relocation.addend
        if self.elf.sections[site.table].type == REL and relocation.type == _R_CUDA_64:
            addend = self.stored(site)
        return self.elf.symbols[relocation.symbol].value + addend

    def stored(self, site: Site, skip: int = 0) -> int:
        """The 64 bits that the file holds at the patched place."""
        at = self.elf.sections[site.patched].offset + site.relocation.offset + skip
        return int.from_bytes(self.elf.data[at : at + dwarf.ADDRESS_BYTES], "little")

    def _is_text(self, index: int) -> bool:
        section, name = self.elf.sections[index], self.elf.names[index]
        if not name.startswith(TEXT_PREFIX):
            if section.flags & EXECUTABLE and not name.startswith(".nv."):
                raise corrupt(f"section {name} holds code and names no function")
            return False
        if not self.elf.file_size(index) or section.size % _WORD_BYTES:
            raise corrupt(f"{name} does not hold a whole number of instructions")
        return True

    def _find_symbols(self) -> None:
        for number, symbol in enumerate(self.elf.symbols):
            if symbol.section in self.places and not symbol.is_section:
                self.places[symbol.section].symbols.append(number)
        for index, places in self.places.items():
            if not places.symbols:
                raise corrupt(f"{self.elf.names[index]} has no symbol")

    def _find_sections(self) -> None:
        for index, (section, name) in enumerate(zip(self.elf.sections, self.elf.names, strict=True)):
            owner = self.places.get(section.info)
            if section.type in RELOCATION:
                self._read_relocations(index)
            elif name.startswith((".nv.info.", ".nv.constant2.")) and owner is None:
                raise corrupt(f"{name} belongs to section {section.info}, which holds no code")
            elif owner is None or index in self.places:
                continue
            elif name.startswith(".nv.info."):
                owner.attributes = index
            elif name.startswith(".nv.constant2."):
                owner.constants = index
            elif name.startswith(".nv.shared."):
                owner.shared_size = section.size
            elif section.flags & _INFO_LINK and not name.startswith(_HARMLESS_PER_FUNCTION):
                owner.obstacles.append(f"its section {name} is not understood")

    def _read_relocations(self, table: int) -> None:
        section = self.elf.sections[table]
        self.relocations[table] = self.elf.relocations(table)
        if section.info in self.places:
            self.places[section.info].relocation_tables.append(table)
        for number, relocation in enumerate(self.relocations[table]):
            home = self.elf.symbols[relocation.symbol].section
            if home not in self.places or relocation.type == _R_CUDA_UNUSED_CLEAR64:
                continue
            if section.info not in self.places:
                self._sites.setdefault(section.info, []).append(Site(table, number, section.info, relocation))
            elif section.info != home and relocation.addend:
                self.places[home].obstacles.append(f"{self.elf.names[section.info]} points into its middle")

    def _find_register_counts(self) -> None:
        if self.module_section is None:
            return
        self.module_attributes = parse_attributes(self.elf.contents(self.module_section), ".nv.info")
        for number, attribute in enumerate(self.module_attributes):
            if not is_understood(attribute):
                self.obstacles.append(f"{name_of(attribute.id)} in .nv.info is not understood")
            elif attribute.id == Id.REGCOUNT:
                symbol, _ = words_of(attribute.payload)
                if symbol >= len(self.elf.symbols):
                    raise corrupt(f"EIATTR_REGCOUNT names symbol {symbol}, which does not exist")
                if owner := self.places.get(self.elf.symbols[symbol].section):
                    owner.register_count = number

    def _owner(self, site: Site) -> Places:
        return self.places[self.elf.symbols[site.relocation.symbol].section]

    def _sort_sites(self) -> None:
        for patched, sites in self._sites.items():
            sites.sort(key=lambda site: site.relocation.offset)
            name = self.elf.names[patched]
            if name == dwarf.FRAME_SECTION:
                self._find_frames(patched, sites)
            elif name in dwarf.LINE_SECTIONS:
                self._find_sequences(patched, sites)
            else:
                for site in sites:
                    self._owner(site).pointers.append(site)

    def _find_frames(self, section: int, sites: list[Site]) -> None:
        spans = dwarf.frame_spans(self.elf.contents(section))
        for site in sites:
            if span := spans.get(site.relocation.offset):
                self._owner(site).frames.append(FrameSite(site, span))
            elif self.target_of(site) or not spans:
                self._owner(site).obstacles.append(f"its entry in {dwarf.FRAME_SECTION} is not understood")
            # What remains is the function's own address, from which a callee's return address counts.

    def _find_sequences(self, section: int, sites: list[Site]) -> None:
        """A sequence runs from one relocated address to the next, so finding it takes no parsing."""
        data, name = self.elf.contents(section), self.elf.names[section]
        units = dwarf.line_units(data, name)
        ends = [unit.unit.end for unit in units]
        starts = [site.relocation.offset - len(dwarf.SET_ADDRESS) for site in sites]
        if len(units) > 1 and name == ".debug_line" and ".debug_info" in self.elf.names:
            self.obstacles.append(".debug_info holds offsets of several line programs")
        for site, start, following in zip(sites, starts, [*starts[1:], len(data)], strict=True):
            number = bisect.bisect_right(ends, start)
            if number < len(units) and _begins_sequence(data, start, units[number]):
                self._owner(site).lines.append(LineSite(site, units[number], min(following, ends[number])))
            else:
                self._owner(site).obstacles.append(f"its line program in {name} is not understood")

    def _find_unmodelled_debug_information(self) -> None:
        elf = self.elf
        if _DEBUG_BUILD_SECTIONS.intersection(elf.names):
            self.obstacles.insert(0, "it is a -G build, whose variable locations name code positions")
            return
        for index, name in enumerate(elf.names):
            if not name.startswith((".debug", ".nv_debug", ".nv.merc", ".nv.capmerc")):
                continue
            if elf.file_size(index) and not name.startswith(_MODELLED_DEBUG_SECTIONS):
                self.obstacles.append(f"the section {name} is not understood")
            elif name == ".debug_abbrev" and not dwarf.has_only_relocated_addresses(elf.contents(index)):
                self.obstacles.append(".debug_info names code by distances or range lists")


def _begins_sequence(data: bytes, start: int, unit: dwarf.LineUnit) -> bool:
    fresh = start == unit.program_at or (
        start > unit.program_at and data.endswith(dwarf.END_SEQUENCE, 0, start)
    )
    return fresh and data.startswith(dwarf.SET_ADDRESS, start)
