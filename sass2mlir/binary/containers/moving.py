"""Move sections of fatbins to a new segment at the end of a linked file's image.

A section moves whole, so that its fatbins keep their order for cuobjdump. No other code or data changes its
address. The old bytes are cut out, so that nothing can find stale code and the file does not double.
"""

from collections.abc import Iterator, Mapping

from sass2mlir.binary.containers.growing import PAGE, repoint
from sass2mlir.binary.containers.headroom import Evicted, evict
from sass2mlir.binary.containers.host import PT_LOAD, PT_PHDR, HostElf
from sass2mlir.binary.containers.references import Pointer
from sass2mlir.binary.containers.splice import Edit, Piece, Shift, carve, size_of
from sass2mlir.binary.elf import ALLOCATED, SEGMENT_HEADER, Section, Segment, round_up
from sass2mlir.errors import RefusalError

_READABLE = 0x4
_ALIGNMENT = 256  # of each part of the new segment: more than any fatbin or table asks for
_ADDRESS_LIMIT = 1 << 47


def move(elf: HostElf, pointers: Mapping[int, list[Pointer]], edits: list[Edit]) -> list[Edit]:
    """These edits of fatbins, with all that follows from them. `pointers` has each section that grows."""
    for index in pointers:
        _require_plainly_loaded(elf, index)
    holes = [_hole(elf, elf.sections[index]) for index in pointers]
    segments = list(elf.segments)
    for hole in holes:
        segments = [part for segment in segments for part in _around(segment, hole)]
    evicted = evict(elf, len(segments) + 1)
    cut, inner = Shift(holes), Shift(edits)
    address = round_up(max(load.address + load.memory_size for load in elf.loads), PAGE)
    end = cut(elf.loaded_end())
    offset = round_up(end, PAGE)

    # The new segment holds the evicted tables, and then the sections.
    size = evicted.address % _ALIGNMENT
    distance = address + size - evicted.address
    ranges = [(size, evicted.start, evicted.end)]
    size += evicted.end - evicted.start
    edits = [*edits, *evicted.edits(elf, distance)]
    placed = {
        index: _displaced(elf.sections[index], distance, offset - address) for index in evicted.sections
    }
    for index, its_pointers in pointers.items():
        old, at = elf.sections[index], size + (elf.sections[index].address - size) % _ALIGNMENT
        placed[index] = old._replace(
            address=address + at, offset=offset + at, size=inner.size(old.offset, old.size)
        )
        edits += repoint(elf, index, its_pointers, inner, address + at)
        ranges.append((at, old.offset, old.offset + old.size))
        size = at + placed[index].size
    if address + size > _ADDRESS_LIMIT:
        raise RefusalError("the file leaves no addresses free")

    contents: list[Piece] = []
    for at, start, stop in ranges:
        pieces, edits = carve(elf.data, edits, start, stop)
        contents += (at - size_of(contents), *pieces)
    insertion = Edit(elf.loaded_end(), 0, [offset - end, *contents, -(offset - end + size) % _ALIGNMENT])
    shift = Shift([*holes, insertion])
    sections = [
        placed.get(index) or each._replace(offset=(cut if each.flags & ALLOCATED else shift)(each.offset))
        for index, each in enumerate(elf.sections)
    ]
    segments = _with_load(
        [_followed(segment, evicted, distance, offset - address, cut) for segment in segments],
        Segment(PT_LOAD, _READABLE, offset, address, address, size, size, PAGE),
    )
    return [*edits, *holes, insertion, *elf.new_headers(sections, segments, shift, reach=evicted.end)]


def _require_plainly_loaded(elf: HostElf, index: int) -> None:
    section = elf.sections[index]
    start, end = section.offset, section.offset + section.size
    over = [each for each in elf.segments if each.offset < end and start < each.offset + each.file_size]
    ends = (elf.address_of(start), elf.address_of(end - 1))
    if len(over) != 1 or ends != (section.address, section.address + section.size - 1):
        raise RefusalError(f"{elf.names[index]} does not lie in exactly one segment")


def _hole(elf: HostElf, section: Section) -> Edit:
    """What follows may shift only by a multiple of the segments' alignment. The rest becomes zeros."""
    return Edit(
        section.offset, section.size, [section.size % max(PAGE, *(load.alignment for load in elf.loads))]
    )


def _around(segment: Segment, hole: Edit) -> Iterator[Segment]:
    before = hole.offset - segment.offset
    if not hole.growth or not 0 <= before < segment.file_size:
        yield segment
        return
    if before:
        yield segment._replace(file_size=before, memory_size=before)
    skipped = before + hole.size
    if segment.memory_size > skipped:
        type, flags, offset, address, physical, file_size, memory_size, alignment = segment
        starts = (offset + skipped, address + skipped, physical + skipped)
        yield Segment(type, flags, *starts, file_size - skipped, memory_size - skipped, alignment)


def _displaced(section: Section, distance: int, to_offset: int) -> Section:
    return section._replace(address=section.address + distance, offset=section.address + distance + to_offset)


def _followed(segment: Segment, evicted: Evicted, distance: int, to_offset: int, cut: Shift) -> Segment:
    if segment.type in (PT_LOAD, PT_PHDR) or not evicted.holds(segment.offset):
        return segment._replace(offset=cut(segment.offset))
    address = segment.address + distance
    return segment._replace(offset=address + to_offset, address=address, physical_address=address)


def _with_load(segments: list[Segment], load: Segment) -> list[Segment]:
    """Loadable segments must be listed in the order of their addresses."""
    place = 1 + max(number for number, segment in enumerate(segments) if segment.type == PT_LOAD)
    size = (len(segments) + 1) * SEGMENT_HEADER.size
    return [
        segment._replace(file_size=size, memory_size=size) if segment.type == PT_PHDR else segment
        for segment in (*segments[:place], load, *segments[place:])
    ]
