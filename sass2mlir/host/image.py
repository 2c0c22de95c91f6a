"""A host file as the loader would leave it in memory, as far as the file alone decides that."""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sass2mlir.binary.containers.fatbin import FATBIN_SECTIONS

WORD = 8
# `[endbr64] [mov r11d, n] [bnd] jmp [rip + slot]`, as the usual linkers write a PLT entry.
_PLT_ENTRY = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?(?:\x41\xbb.{4})?\xf2?\xff\x25(.{4})", re.DOTALL)
_STRING = re.compile(rb"([!-~]+)\0")


class UnreadableError(Exception):
    """The host code lies outside what is modelled. The message says why."""


class Region(NamedTuple):
    name: str
    start: int
    data: memoryview
    offset: int  # in the file
    is_code: bool
    is_constant: bool  # once the loader has relocated it

    @property
    def end(self) -> int:
        return self.start + len(self.data)

    @property
    def is_linkage(self) -> bool:
        """A PLT or a GOT: a reference to an entry is a reference to where the entry leads."""
        return self.name.startswith((".plt", ".iplt", ".got"))


@dataclass
class Image:
    regions: list[Region]  # by address
    is_fixed: bool  # whether code and data may hold addresses as plain numbers
    end: int  # of all that it loads, the zeroed sections included
    base: int = 0  # where an object, which has no addresses of its own, was put
    pointers: dict[int, int | None] = field(default_factory=dict)  # relocated words; None: unknown until run
    names: dict[int, str] = field(default_factory=dict)  # of functions; an import has an invented address
    sizes: dict[int, int] = field(default_factory=dict)  # of the functions that have a symbol
    exported: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._starts = [region.start for region in self.regions]

    def region(self, address: int) -> Region | None:
        index = bisect.bisect_right(self._starts, address) - 1
        return self.regions[index] if index >= 0 and address < self.regions[index].end else None

    def named(self, name: str) -> list[Region]:
        return [region for region in self.regions if region.name == name]

    def read(self, address: int, size: int) -> memoryview:
        """The file's bytes, cut short where their section ends."""
        region = self.region(address)
        return region.data[address - region.start :][:size] if region else memoryview(b"")

    def string(self, address: int) -> str | None:
        region = self.region(address)
        match = _STRING.match(region.data, address - region.start) if region and not region.is_code else None
        return match[1].decode() if match else None

    def pointer(self, slot: int) -> int | None:
        """The address that a word holds when the program starts."""
        if slot in self.pointers or not self.is_fixed:
            return self.pointers.get(slot)
        return int.from_bytes(self.read(slot, WORD), "little")

    def constant(self, address: int, size: int) -> int | None:
        """A number in read-only data, in which no relocation has a part."""
        region = self.region(address)
        if not region or not region.is_constant or address + size > region.end:
            return None
        if any(slot in self.pointers for slot in range(address - WORD + 1, address + size)):
            return None
        return int.from_bytes(self.read(address, size), "little")

    def linkage_entries(self) -> Iterator[tuple[int, int]]:
        """Each entry of a PLT or a GOT, with where it leads."""
        for region in self.regions:
            if region.is_linkage:
                for entry in range(region.start, region.end, WORD):
                    slot = entry
                    if region.is_code:
                        jump = _PLT_ENTRY.match(region.data, entry - region.start)
                        if not jump:
                            continue
                        slot = region.start + jump.end() + int.from_bytes(jump[1], "little", signed=True)
                    if target := self.pointer(slot):
                        yield entry, target

    def holders(self, targets: set[int]) -> Iterator[tuple[int, int]]:
        """Each word of data that holds one of the addresses, with that address."""
        for slot, target in self.pointers.items():
            if target in targets and not ((region := self.region(slot)) and region.is_linkage):
                yield slot, target
        if not self.is_fixed or self.base or not targets:
            return
        wanted = np.array(sorted(targets), np.uint64)
        for region in self.regions:
            if region.is_code or region.is_linkage or region.name in FATBIN_SECTIONS:
                continue
            for shift in range(WORD):  # a packed structure may hold one anywhere
                data = region.data[shift:]
                words = np.frombuffer(data, "<u8", len(data) // WORD)
                near = np.flatnonzero((words >= wanted[0]) & (words <= wanted[-1]))
                for index in near[np.isin(words[near], wanted)].tolist():
                    yield region.start + shift + index * WORD, int(words[index])
