"""Make room for more program headers, by sending the tables that follow them to a new segment.

The program headers themselves stay where they are, because `strip` and older kernels expect them there.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.binary.containers.host import DYNSYM, PT_LOAD, PT_PHDR, HostElf
from sass2mlir.binary.containers.splice import Edit, overwrite_word
from sass2mlir.binary.containers.symbols import follow
from sass2mlir.binary.elf import ALLOCATED, SEGMENT_HEADER
from sass2mlir.errors import RefusalError

# Only a program header or a dynamic tag leads to these: strings, hashes, notes, symbols and versions.
_MOVABLE_TYPES = (3, 5, 0x6FFFFFF6, 7, DYNSYM, 0x6FFFFFFD, 0x6FFFFFFE, 0x6FFFFFFF)
_THEIR_TAGS = (5, 4, 0x6FFFFEF5, 6, 0x6FFFFFFC, 0x6FFFFFFE, 0x6FFFFFF0)


class Evicted(NamedTuple):
    """A range of the file, which is empty if there was room already."""

    start: int
    end: int
    address: int
    sections: list[int]

    def holds(self, offset: int) -> bool:
        return self.start <= offset < self.end

    def edits(self, elf: HostElf, distance: int) -> Iterator[Edit]:
        """For what points into the range, when its addresses rise by this much."""
        for tag, value, value_at in elf.tags():
            if tag in _THEIR_TAGS and self.holds(value - self.address + self.start):
                yield overwrite_word(value_at, value + distance)
        for index in self.sections:
            yield from follow(elf, index, lambda value: value + distance)


def evict(elf: HostElf, count: int) -> Evicted:
    """What stands in the way of a table of this many program headers."""
    table = elf.header.segments_at
    old_end, new_end = (table + each * SEGMENT_HEADER.size for each in (len(elf.segments), count))
    spans = [(section.offset, section.offset + section.size) for _, section in elf.filled_sections()]
    spans += (
        (segment.offset, segment.offset + segment.file_size)
        for segment in elf.segments
        if segment.type not in (PT_LOAD, PT_PHDR) and segment.file_size
    )
    reach, taken = new_end, []
    for span in sorted(spans):
        if span[1] > old_end and span[0] < reach and new_end > old_end:
            taken.append(span)
            reach = max(reach, span[1])
    start, end = (taken[0][0], max(end for _, end in taken)) if taken else (new_end, new_end)
    load = next(
        (each for each in elf.loads if each.offset <= table and reach <= each.offset + each.file_size), None
    )
    if load is None or start < min(old_end, new_end):
        raise RefusalError("there is no room for another program header")
    sections = [index for index, section in elf.filled_sections() if start <= section.offset < end]
    for index in sections:
        section, name = elf.sections[index], elf.names[index]
        if not section.flags & ALLOCATED or (section.type not in _MOVABLE_TYPES and name != ".interp"):
            raise RefusalError(f"{name} leaves no room for another program header")
    return Evicted(start, end, load.address + start - load.offset, sections)
