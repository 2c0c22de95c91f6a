"""The symbols of a host file's section, and the link-time relocations against them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from sass2mlir.binary.containers.host import DYNSYM, RELOCATIONS, SYMBOLS, HostElf, damaged
from sass2mlir.binary.containers.splice import Edit, overwrite_word
from sass2mlir.binary.elf import (
    ALLOCATED,
    EXTENDED_INDEX,
    RELA,
    RESERVED_INDICES,
    SYMTAB,
    SYMTAB_SHNDX,
    Section,
)


class Symbol(NamedTuple):
    number: int
    value_at: int  # in the file; its size follows
    value: int
    size: int
    is_global: bool


class Relocation(NamedTuple):
    patched: Section
    offset: int
    type: int
    symbol: int  # its value
    addend: int
    addend_at: int


def symbols_in(elf: HostElf, table: int, home: int) -> Iterator[Symbol]:
    records = elf.table(elf.sections[table], SYMBOLS)
    homes = np.where(records["section"] < RESERVED_INDICES, records["section"], 0).astype(np.uint32)
    for _, extension in elf.sections_of(SYMTAB_SHNDX):
        if extension.link == table:
            wide = elf.table(extension, "<u4")
            if len(wide) != len(records):
                raise damaged("the extended section indices do not match the symbol table")
            homes = np.where(records["section"] == EXTENDED_INDEX, wide, homes)
    for number in np.flatnonzero(homes == home).tolist():
        _, info, _, _, value, size = records[number].tolist()
        value_at = elf.sections[table].offset + number * SYMBOLS.itemsize + 8
        yield Symbol(number, value_at, value, size, info >> 4 != 0)


def static_relocations(elf: HostElf, home: int) -> Iterator[Relocation]:
    """Those of an object, or of a file linked with --emit-relocs, whose symbol lies in this section."""
    for table, _ in elf.sections_of(SYMTAB):
        values = {symbol.number: symbol.value for symbol in symbols_in(elf, table, home)}
        wanted = np.array(list(values), np.uint32)
        for index, section in elf.sections_of(RELA):
            if section.link != table or section.flags & ALLOCATED:
                continue
            if section.info >= len(elf.sections):
                raise damaged(f"{elf.names[index]} patches section {section.info}, which does not exist")
            records = elf.table(section, RELOCATIONS)
            for number in np.flatnonzero(np.isin(records["symbol"], wanted)).tolist():
                offset, type, symbol, addend = records[number].tolist()
                addend_at = section.offset + number * RELOCATIONS.itemsize + 16
                yield Relocation(elf.sections[section.info], offset, type, values[symbol], addend, addend_at)


def follow(elf: HostElf, home: int, moved: Callable[[int], int]) -> Iterator[Edit]:
    """Edits for a section whose contents move. `moved` gives the new symbol value for an old one."""
    for table, _ in elf.sections_of(SYMTAB, DYNSYM):
        for _, value_at, value, size, _ in symbols_in(elf, table, home):
            yield overwrite_word(value_at, moved(value))
            yield overwrite_word(value_at + 8, moved(value + size) - moved(value))
    for each in static_relocations(elf, home):
        yield overwrite_word(each.addend_at, moved(each.symbol + each.addend) - moved(each.symbol))
