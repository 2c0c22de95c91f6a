"""Account for everything that refers to a section of fatbins, which is the condition for moving them.

nvcc reaches a fatbin only through its wrapper, which holds an address and no size. Any other reference may
come with a size or an offset that we cannot see, so it is a refusal.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from sass2mlir.binary.containers.compression import expand
from sass2mlir.binary.containers.fatbin import Entry, Fatbin
from sass2mlir.binary.containers.host import DYNSYM, PROGBITS, RELOCATIONS, X86_64, HostElf
from sass2mlir.binary.containers.member import Kind
from sass2mlir.binary.containers.search import Unit, fatbin_run
from sass2mlir.binary.containers.symbols import static_relocations, symbols_in
from sass2mlir.binary.elf import ALLOCATED, ET_EXEC, ET_REL, EXECUTABLE, RELA, SYMTAB, WRITABLE, Section
from sass2mlir.binary.outline import Outline
from sass2mlir.errors import BadInputError, RefusalError

_WRAPPER_HEADS = (b"\xb1\x43\x62\x46\x01\0\0\0", b"\xb1\x43\x62\x46\x02\0\0\0")  # the pointer follows
_AARCH64 = 183
_ABSOLUTE = {X86_64: 1, _AARCH64: 257}
_RELATIVE = 8
_SCAN_BYTES = 1 << 24


class Pointer(NamedTuple):
    """All three are offsets in the file."""

    place: int | None
    target: int
    addend_at: int | None = None  # of a dynamic relocation


def wrapper_pointers(unit: Unit, elf: HostElf, index: int) -> list[Pointer]:
    """The pointers to this section's fatbins, or RefusalError unless they are all that refers to it."""
    section, name = elf.sections[index], elf.names[index]
    starts = {fatbin.offset: fatbin for fatbin in _only_fatbins(unit, section, name)}
    if elf.header.machine not in (_ABSOLUTE if elf.header.type == ET_REL else (X86_64,)):
        raise RefusalError(f"references in files for machine {elf.header.machine} are not followed")
    if section.flags & (ALLOCATED | WRITABLE | EXECUTABLE) != ALLOCATED:
        raise RefusalError(f"{name} is not read-only data")
    for table, _ in elf.sections_of(SYMTAB if elf.header.type == ET_REL else DYNSYM):
        if any(symbol.is_global for symbol in symbols_in(elf, table, index)):
            raise RefusalError(f"other files can refer to {name} by a symbol")
    if elf.header.type == ET_REL:
        pointers = list(_in_object(elf, index))
    else:
        addresses = np.array(sorted(start - section.offset + section.address for start in starts), np.uint64)
        if any(_code_takes(elf, code, addresses) for _, code in elf.sections_of(PROGBITS)):
            raise RefusalError(f"host code takes an address in {name}")
        is_fixed = elf.header.type == ET_EXEC
        pointers = list(_plain_words(elf, section, addresses) if is_fixed else _relocated(elf, section))
    for place, target, _ in pointers:
        head = b"" if place is None else bytes(elf.data[max(place - 8, 0) : place])
        if head not in _WRAPPER_HEADS or target not in starts:
            raise RefusalError(f"something other than a fatbin's wrapper points into {name}")
    for orphan in sorted(starts.keys() - {pointer.target for pointer in pointers}):
        if not pointers or not _has_no_kernel(unit, starts[orphan]):
            raise RefusalError(f"no wrapper points at the fatbin at {unit.base + orphan:#x} in {name}")
    return sorted(pointers)


def _has_no_kernel(unit: Unit, fatbin: Fatbin) -> bool:
    """A device link with nothing to link leaves such a fatbin, whose wrapper --gc-sections then drops."""

    def is_empty(entry: Entry) -> bool:
        stored, size = entry.sizes
        payload = bytes(unit.data[entry.payload_at : entry.payload_at + stored])
        return not Outline(expand(payload, entry.compression, size)).kernels()

    try:
        return all(entry.kind is Kind.CUBIN and is_empty(entry) for entry in fatbin.entries)
    except BadInputError:
        return False


def _only_fatbins(unit: Unit, section: Section, name: str) -> list[Fatbin]:
    try:
        return list(fatbin_run(unit.data, section.offset, section.offset + section.size))
    except BadInputError:
        raise RefusalError(f"{name} holds other data too") from None


def _in_object(elf: HostElf, index: int) -> Iterator[Pointer]:
    for relocation in static_relocations(elf, index):
        patched = relocation.patched
        if patched.flags & ALLOCATED:  # debug information only follows
            is_plain = relocation.type == _ABSOLUTE[elf.header.machine]
            target = elf.sections[index].offset + relocation.symbol + relocation.addend
            yield Pointer(patched.offset + relocation.offset if is_plain else None, target)


def _relocated(elf: HostElf, section: Section) -> Iterator[Pointer]:
    """In position-independent files, the loader has a list of every pointer."""
    low, high, to_offset = section.address, section.address + section.size, section.offset - section.address
    for _, table in elf.sections_of(RELA):
        if table.flags & ALLOCATED:
            records = elf.table(table, RELOCATIONS)
            inside = (records["symbol"] == 0) & (records["addend"] >= low) & (records["addend"] < high)
            for number in np.flatnonzero(inside).tolist():
                address, type, _, addend = records[number].tolist()
                place = elf.offset_of(address) if type == _RELATIVE else None
                yield Pointer(place, addend + to_offset, table.offset + number * RELOCATIONS.itemsize + 16)
    for place in map(elf.offset_of, elf.packed_relocations()):
        if place is not None and low <= (value := elf.word(place)) < high:
            yield Pointer(place, value + to_offset)


def _plain_words(elf: HostElf, section: Section, addresses: npt.NDArray[np.uint64]) -> Iterator[Pointer]:
    """Nothing marks a pointer in a file with a fixed address, so any word with the right value counts."""
    for _, data in elf.sections_of(PROGBITS):
        skip = -data.address % 8
        if data.flags & (ALLOCATED | EXECUTABLE) == ALLOCATED and data != section and data.size > skip:
            words = elf.table(data._replace(offset=data.offset + skip, size=data.size - skip), "<u8")
            near = np.flatnonzero((words >= addresses[0]) & (words <= addresses[-1]))
            for number in near[np.isin(words[near], addresses)].tolist():
                target = int(words[number]) - section.address + section.offset
                yield Pointer(data.offset + skip + 8 * number, target)


def _code_takes(elf: HostElf, code: Section, addresses: npt.NDArray[np.uint64]) -> bool:
    """Tries every byte as a LEA from RIP or a MOV of a constant, so it needs no instruction boundaries."""
    for start in range(0, code.size if code.flags & EXECUTABLE else 0, _SCAN_BYTES):
        end = min(start + _SCAN_BYTES + 5, code.size)
        text = np.frombuffer(elf.data[code.offset + start : code.offset + end], np.uint8)
        if len(text) < 6:
            continue
        first, second = text[:-5], text[1:-4]
        operands = np.ndarray(len(first), "<i4", text, offset=2, strides=(1,))
        leas = np.flatnonzero((first == 0x8D) & (second & 0xC7 == 0x05))
        taken = (leas + 6 + operands[leas]).astype(np.uint64) + np.uint64((code.address + start) % (1 << 64))
        if elf.header.type == ET_EXEC:
            moves = (second & 0xF8 == 0xB8) | ((first == 0xC7) & (second & 0xF8 == 0xC0))
            taken = np.concatenate((taken, operands[moves].astype(np.uint32)))
        if np.isin(taken, addresses).any():
            return True
    return False
