"""Find the device code in a host ELF file, wherever it lies."""

import bisect
import math
import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sass2mlir.binary.containers.fatbin import FATBIN_SECTIONS, SIGNATURE, Fatbin, read_fatbin
from sass2mlir.binary.containers.host import HostElf
from sass2mlir.binary.elf import ELF_MAGIC
from sass2mlir.binary.outline import Outline
from sass2mlir.errors import BadInputError

_NOT_ZERO = re.compile(rb"[^\0]")


class Embedded(NamedTuple):
    """A cubin that the host holds as plain data."""

    offset: int
    size: int
    architecture: str


@dataclass(eq=False)
class Unit:
    """One host ELF file, or one run of fatbins. Its offsets count from `base` in the container."""

    data: memoryview
    base: int = 0
    elf: HostElf | None = None
    fatbins: list[Fatbin] = field(default_factory=list)
    embedded: list[Embedded] = field(default_factory=list)

    def __post_init__(self) -> None:
        sections = self.elf.filled_sections() if self.elf else ()
        self._spans = sorted((each.offset, each.offset + each.size, index) for index, each in sections)

    def images(self) -> list[Fatbin | Embedded]:
        """By section first, so that the order stays when a section moves."""
        images: list[Fatbin | Embedded] = [*self.fatbins, *self.embedded]
        return sorted(images, key=lambda image: (self.section_at(image.offset) or math.inf, image.offset))

    def offsets(self) -> Iterator[int]:
        """Of each member's stored bytes."""
        yield from (entry.payload_at for fatbin in self.fatbins for entry in fatbin.entries)
        yield from (cubin.offset for cubin in self.embedded)

    def section_at(self, offset: int) -> int | None:
        number = bisect.bisect_left(self._spans, (offset + 1,)) - 1
        return self._spans[number][2] if number >= 0 and offset < self._spans[number][1] else None


def fatbin_run(data: memoryview, start: int, end: int) -> Iterator[Fatbin]:
    """The fatbins of a range that may hold nothing else but zeros."""
    while found := _NOT_ZERO.search(data, start, end):
        fatbin = read_fatbin(data, found.start(), end)
        yield fatbin
        start = fatbin.end


def search_host(file: mmap.mmap, base: int, size: int) -> Unit:
    """In nvcc's own sections, what is no fatbin is damage. Elsewhere it is unrelated data."""
    data = memoryview(file)[base : base + size]
    elf = HostElf(data)
    unit = Unit(data, base, elf)
    at = 0
    for start, end in sorted(
        (section.offset, section.offset + section.size)
        for index, section in elf.filled_sections()
        if elf.names[index] in FATBIN_SECTIONS
    ):
        if start < at:
            raise BadInputError("corrupt ELF file: its sections of fatbins overlap")
        _search_data(file, unit, at, start)
        unit.fatbins += fatbin_run(data, start, end)
        at = end
    _search_data(file, unit, at, size)
    return unit


def _search_data(file: mmap.mmap, unit: Unit, start: int, end: int) -> None:
    def find(pattern: bytes, start: int, end: int) -> int:
        found = file.find(pattern, unit.base + start, unit.base + end)
        return end if found < 0 else found - unit.base

    def next_fatbin(at: int) -> Fatbin | None:
        while (at := find(SIGNATURE, at, end)) < end:
            if fatbin := _plausible_fatbin(unit.data, at, _limit(unit, at, end)):
                return fatbin
            at += 1
        return None

    while start < end:
        fatbin = next_fatbin(start)
        gap_end = fatbin.offset if fatbin else end
        while (start := find(ELF_MAGIC, start, gap_end)) < gap_end:
            cubin = _plausible_cubin(unit.data, start, _limit(unit, start, gap_end))
            unit.embedded += [cubin] if cubin else []
            start += cubin.size if cubin else 1
        unit.fatbins += [fatbin] if fatbin else []
        start = fatbin.end if fatbin else end


def _limit(unit: Unit, offset: int, end: int) -> int:
    index = unit.section_at(offset)
    if unit.elf is None or index is None:
        return end
    return min(end, unit.elf.sections[index].offset + unit.elf.sections[index].size)


def _plausible_fatbin(data: memoryview, offset: int, limit: int) -> Fatbin | None:
    try:
        fatbin = read_fatbin(data, offset, limit)
    except BadInputError:
        return None
    return fatbin if fatbin.entries else None


def _plausible_cubin(data: memoryview, offset: int, limit: int) -> Embedded | None:
    try:
        outline = Outline(data[offset:limit])
        return Embedded(offset, outline.size(), outline.architecture())
    except BadInputError:
        return None
