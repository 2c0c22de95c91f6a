"""Do to an x86-64 ELF file what the dynamic loader would, or to an object what the linker would."""

import itertools
import re
import struct
from typing import NamedTuple

import numpy as np

from sass2mlir.binary.containers.host import DYNSYM, PROGBITS, RELOCATIONS, SYMBOLS, X86_64, HostElf
from sass2mlir.binary.elf import (
    ALLOCATED,
    ELF_MAGIC,
    ET_EXEC,
    ET_REL,
    EXECUTABLE,
    EXTENDED_INDEX,
    RELA,
    RESERVED_INDICES,
    SYMTAB,
    SYMTAB_SHNDX,
    WRITABLE,
    Section,
    round_up,
)
from sass2mlir.host.image import WORD, Image, Region, UnreadableError

_CONTENT = (PROGBITS, 14, 15, 16, 0x70000001)  # with the arrays of constructors, and unwind tables
_GROUPED, _THREAD_LOCAL = 0x200, 0x400
_FUNCTION, _INDIRECT_FUNCTION, _LOCAL, _WEAK = 2, 10, 0, 2
_PT_GNU_RELRO = 0x6474E552

_R_64, _R_COPY, _R_GLOB_DAT, _R_JUMP_SLOT, _R_RELATIVE = 1, 5, 6, 7, 8
_R_ABSOLUTE, _R_FROM_HERE, _R_THROUGH_GOT = (10, 11), (2, 4), (9, 41, 42)
_R_THREAD_LOCAL = range(16, 24)

_OBJECT_BASE = 0x5B3D_0000  # like no number that a program is likely to hold
_NAME = re.compile(rb"[^\0]{0,96}")  # every name that means something here is told by its beginning


class _Symbol(NamedTuple):
    address: int
    size: int


def load(data: memoryview) -> Image:
    if bytes(data[:4]) != ELF_MAGIC:
        raise UnreadableError("the file is no executable, shared library or object")
    elf = HostElf(data)
    if elf.header.machine != X86_64:
        raise UnreadableError("the file has no x86-64 code")
    if not elf.sections:
        raise UnreadableError("the file has no section headers")
    return _Object(elf).link() if elf.header.type == ET_REL else _Linked(elf).relocate()


class _Loader:
    def __init__(self, elf: HostElf, image: Image) -> None:
        self.elf = elf
        self.image = image
        self._invented = itertools.count(image.end + WORD, WORD)
        self._imports: dict[str, int] = {}

    def read_symbols(self, index: int, *, exports: bool) -> list[_Symbol]:
        table = self.elf.sections[index]
        strings = self.elf.sections[table.link]
        text = self.elf.slice("a string table", strings.offset, strings.size)
        wide = [each for _, each in self.elf.sections_of(SYMTAB_SHNDX) if each.link == index]
        symbols = []
        for number, (name_at, info, _, home, value, size) in enumerate(
            self.elf.table(table, SYMBOLS).tolist()
        ):
            kind, binding = info & 15, info >> 4
            if home == EXTENDED_INDEX:
                home = int(self.elf.table(wide[0], "<u4")[number])
            elif home >= RESERVED_INDICES:
                home = 0
            is_import = not home or kind == _INDIRECT_FUNCTION or self.may_be_replaced(binding, home)
            match = _NAME.match(text, name_at) if is_import or kind == _FUNCTION else None
            name = match[0].decode("latin-1").partition("@")[0] if match else ""
            address = self.address_of(home, value) if home else 0
            if home and exports and binding != _LOCAL:
                self.image.exported.add(address)
            if home and kind == _FUNCTION and size:
                self.image.sizes[address] = size
                # A local function may have any name, but the linker makes the runtime's own ones local.
                if binding != _LOCAL or name.startswith(("cuda", "__cuda")):
                    self.image.names.setdefault(address, name)
            symbols.append(_Symbol(self._import(name) if is_import else address, size))
        return symbols

    def _import(self, name: str) -> int:
        if name not in self._imports:
            self._imports[name] = next(self._invented)
            self.image.names[self._imports[name]] = name
        return self._imports[name]

    def address_of(self, home: int, value: int) -> int:
        return value

    def may_be_replaced(self, binding: int, home: int) -> bool:
        return False


def _is_content(section: Section) -> bool:
    return section.type in _CONTENT and section.flags & (ALLOCATED | _THREAD_LOCAL) == ALLOCATED


class _Linked(_Loader):
    def __init__(self, elf: HostElf) -> None:
        sealed = [each for each in elf.segments if each.type == _PT_GNU_RELRO]
        regions = []
        for index, section in elf.filled_sections():
            if _is_content(section):
                name, start = elf.names[index], section.address
                is_constant = (
                    not section.flags & WRITABLE
                    or name.startswith(".got")
                    or any(0 <= start - each.address <= each.memory_size - section.size for each in sealed)
                )
                data = elf.slice(name, section.offset, section.size)
                is_code = bool(section.flags & EXECUTABLE)
                regions.append(Region(name, start, data, section.offset, is_code, is_constant))
        regions.sort(key=lambda region: region.start)
        end = max(each.address + each.size for each in elf.sections if each.address or not each.type)
        super().__init__(elf, Image(regions, elf.header.type == ET_EXEC, end))

    def relocate(self) -> Image:
        for index, _ in self.elf.sections_of(SYMTAB):
            self.read_symbols(index, exports=False)
        dynamic = {index: self.read_symbols(index, exports=True) for index, _ in self.elf.sections_of(DYNSYM)}
        pointers = self.image.pointers
        for _, table in self.elf.sections_of(RELA):
            if not table.flags & ALLOCATED:
                continue
            for slot, kind, number, addend in self.elf.table(table, RELOCATIONS).tolist():
                if kind == _R_RELATIVE:
                    pointers[slot] = addend
                elif kind in (_R_64, _R_GLOB_DAT, _R_JUMP_SLOT):
                    pointers[slot] = dynamic[table.link][number].address + addend
                elif kind == _R_COPY and (region := self.image.region(slot)):
                    end = min(slot + dynamic[table.link][number].size, region.end)
                    pointers.update(dict.fromkeys(range(slot, end, WORD)))
                elif kind:
                    pointers[slot] = None
        for slot in self.elf.packed_relocations():
            pointers[slot] = int.from_bytes(self.image.read(slot, WORD), "little")
        slots = np.fromiter(pointers, np.uint64, len(pointers))
        if any(
            ((slots >= each.start) & (slots < each.end)).any() for each in self.image.regions if each.is_code
        ):
            raise UnreadableError("the loader patches the host code")
        return self.image


class _Object(_Loader):
    """Each section lies at its offset in the file. Then come the empty ones, the GOT and the imports."""

    def __init__(self, elf: HostElf) -> None:
        self._starts = []
        self._regions = {}
        end = _OBJECT_BASE + len(elf.data)
        patched = {table.info for _, table in elf.sections_of(RELA)}
        for index, (section, name) in enumerate(zip(elf.sections, elf.names, strict=True)):
            if section.size and _is_content(section):
                start = _OBJECT_BASE + section.offset
                data = elf.slice(name, section.offset, section.size)
                data = memoryview(bytearray(data)) if index in patched else data
                is_constant = not section.flags & WRITABLE or name.startswith(".data.rel.ro")
                is_code = bool(section.flags & EXECUTABLE)
                self._regions[index] = Region(name, start, data, section.offset, is_code, is_constant)
            else:
                start = end = round_up(end, WORD)
                end += section.size if section.flags & ALLOCATED else 0
            self._starts.append(start)
        slots = sum(table.size for _, table in elf.sections_of(SYMTAB)) // SYMBOLS.itemsize
        self._got = Region(".got", round_up(end, WORD), memoryview(bytes(slots * WORD)), 0, False, True)
        regions = sorted((*self._regions.values(), self._got), key=lambda region: region.start)
        super().__init__(elf, Image(regions, is_fixed=False, end=self._got.end, base=_OBJECT_BASE))

    def address_of(self, home: int, value: int) -> int:
        return self._starts[home] + value

    def may_be_replaced(self, binding: int, home: int) -> bool:
        # Another file may define a weak symbol differently, unless it is a template or an inline function.
        return binding == _WEAK and not self.elf.sections[home].flags & _GROUPED

    def link(self) -> Image:
        tables = {index: self.read_symbols(index, exports=True) for index, _ in self.elf.sections_of(SYMTAB)}
        for _, table in self.elf.sections_of(RELA):
            if region := self._regions.get(table.info):
                for offset, kind, number, addend in self.elf.table(table, RELOCATIONS).tolist():
                    self._patch(region, offset, kind, number, tables[table.link][number].address, addend)
        return self.image

    def _patch(self, region: Region, offset: int, kind: int, number: int, target: int, addend: int) -> None:
        place = region.start + offset
        if kind in _R_THROUGH_GOT:
            slot = self._got.start + number * WORD
            self.image.pointers[slot] = target
            struct.pack_into("<i", region.data, offset, slot + addend - place)
        elif kind in _R_FROM_HERE:
            struct.pack_into("<i", region.data, offset, target + addend - place)
        elif kind == _R_64 and not region.is_code:
            struct.pack_into("<q", region.data, offset, target + addend)
            self.image.pointers[place] = target + addend
        elif kind in _R_ABSOLUTE:
            struct.pack_into("<i", region.data, offset, target + addend)
            self.image.is_fixed |= region.is_code
        elif not region.is_code:
            self.image.pointers[place] = None
        elif kind and kind not in _R_THREAD_LOCAL:
            raise UnreadableError(f"the host code has a relocation of type {kind}")
