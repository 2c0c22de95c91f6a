"""Let sections of fatbins grow where they are: in an object, or at the very end of a linked file's image."""

from collections.abc import Iterator, Mapping

from sass2mlir.binary.containers.host import HostElf
from sass2mlir.binary.containers.references import Pointer
from sass2mlir.binary.containers.splice import Edit, Shift, overwrite_word
from sass2mlir.binary.containers.symbols import follow
from sass2mlir.binary.elf import ET_REL

PAGE = 4096


def can_grow_in_place(elf: HostElf, indices: list[int]) -> bool:
    """The second case is a section that an earlier rewrite has moved."""
    if elf.header.type == ET_REL:
        return True
    section, last = elf.sections[indices[0]], max(elf.loads, key=lambda load: load.address, default=None)
    return (
        len(indices) == 1
        and last is not None
        and last.address + last.memory_size == section.address + section.size
        and last.offset + last.file_size == section.offset + section.size == elf.loaded_end()
    )


def grow_in_place(elf: HostElf, pointers: Mapping[int, list[Pointer]], edits: list[Edit]) -> list[Edit]:
    """These edits of fatbins, with all that follows from them. `pointers` has each section that grows."""
    inner, sections = Shift(edits), list(elf.sections)
    padding, fixes = list[Edit](), list[Edit]()
    for index, its_pointers in pointers.items():
        section = sections[index]
        sections[index] = section._replace(size=inner.size(section.offset, section.size))
        # What follows keeps its alignment in the file.
        padding.append(Edit(section.offset + section.size, 0, [(section.size - sections[index].size) % 64]))
        fixes += repoint(elf, index, its_pointers, inner, section.address)
    shift = Shift(edits + padding)
    sections = [section._replace(offset=shift(section.offset)) for section in sections]
    segments = []
    for segment in elf.segments:
        growth = inner.size(segment.offset, segment.file_size) - segment.file_size
        sizes = {"file_size": segment.file_size + growth, "memory_size": segment.memory_size + growth}
        segments.append(segment._replace(offset=shift(segment.offset), **sizes))
    return [*edits, *padding, *fixes, *elf.new_headers(sections, segments, shift)]


def repoint(elf: HostElf, index: int, pointers: list[Pointer], inner: Shift, address: int) -> Iterator[Edit]:
    """Edits for all that refers to a section, given its new address and how its contents shift."""
    section = elf.sections[index]

    def moved(old: int) -> int:
        return address + inner.size(section.offset, old - section.address)

    yield from follow(elf, index, moved)
    if elf.header.type != ET_REL:
        for place, target, addend_at in pointers:
            old = target - section.offset + section.address
            if addend_at is not None:
                yield overwrite_word(addend_at, moved(old))
            if place is not None and elf.word(place) == old:  # some linkers leave it zero beside an addend
                yield overwrite_word(place, moved(old))
