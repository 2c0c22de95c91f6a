"""The functions of a host file, and how they refer to each other."""

import bisect
import functools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.host.image import Image
from sass2mlir.host.instructions import Instruction, Memory, decode
from sass2mlir.host.references import References
from sass2mlir.host.unwind import Extent, read_extents

_MAX_FUNCTION_BYTES = 1 << 21


class Use(NamedTuple):
    """An instruction that names an address."""

    address: int
    function: int | None  # None where the code could not be decoded, or lies in no known function
    is_call: bool = False  # or a jump


class Program:
    def __init__(self, image: Image) -> None:
        self.image = image
        found = {start: Extent(start, start + size) for start, size in image.sizes.items()}
        found |= {extent.start: extent for extent in read_extents(image)}
        self.extents = {start: extent for start, extent in found.items() if self._is_code(extent)}
        self._starts = sorted(self.extents)
        self.aliases = dict(image.linkage_entries())
        self._entries_to = defaultdict(list)
        for entry, target in self.aliases.items():
            self._entries_to[target].append(entry)
        self.references = References(image, (*self.extents, *self.aliases, *image.names))
        self.listing = functools.lru_cache(256)(self._decode)

    def _is_code(self, extent: Extent) -> bool:
        region = self.image.region(extent.start)
        return bool(region and region.is_code and not region.is_linkage and extent.start < extent.end)

    def resolve(self, address: int) -> int:
        """Where a call to this address arrives."""
        return self.aliases.get(address, address)

    def extent_at(self, address: int) -> Extent | None:
        index = bisect.bisect_right(self._starts, address) - 1
        extent = self.extents[self._starts[index]] if index >= 0 else None
        return extent if extent and address < extent.end else None

    def function_at(self, address: int) -> int | None:
        extent = self.extent_at(address)
        if extent and extent.has_frame:
            return extent.previous if extent.previous in self.extents else None
        return extent.start if extent else None

    def _decode(self, start: int) -> list[Instruction]:
        size = min(self.extents[start].end - start, _MAX_FUNCTION_BYTES)
        return decode(bytes(self.image.read(start, size)), start)

    def places(self, target: int) -> list[int]:
        """Where code seems to name an address, directly or through the PLT or the GOT."""
        return [at for each in (target, *self._entries_to.get(target, ())) for at in self.references.to(each)]

    def likely_users(self, target: int) -> set[int]:
        """The functions that seem to name an address. Nothing is decoded."""
        return {function for at in self.places(target) if (function := self.function_at(at)) is not None}

    def likely_named(self, function: int) -> list[int]:
        """What a function seems to name, in order. Nothing is decoded."""
        return [self.resolve(each) for each in self.references.within(function, self.extents[function].end)]

    def uses(self, target: int) -> Iterator[Use]:
        for place in self.places(target):
            extent = self.extent_at(place)
            listing = self.listing(extent.start) if extent else []
            index = bisect.bisect_right(listing, place, key=lambda instruction: instruction.end)
            if index == len(listing) or listing[index].operands is None:
                if not self._is_padding(place):
                    yield Use(place, None)
                continue
            instruction = listing[index]
            named = instruction.mentions(is_fixed=self.image.is_fixed)
            if self.callee(instruction) == target:
                yield Use(instruction.address, self.function_at(place), is_call=True)
            elif target in map(self.resolve, named):
                yield Use(instruction.address, self.function_at(place))

    def _is_padding(self, place: int) -> bool:
        """Whether a field lies in the room between two functions, so that it only looks like a reference."""
        index = bisect.bisect_right(self._starts, place)
        if not 0 < index < len(self._starts):
            return False
        end = self.extents[self._starts[index - 1]].end
        room = self._starts[index] - end
        filler = decode(bytes(self.image.read(end, room)), end) if end <= place and room < 64 else None
        return filler is not None and all(each.name in ("nop", "int3") for each in filler)

    def callee(self, instruction: Instruction) -> int | None:
        """Where a call or a jump leads, if it is direct or goes through the GOT."""
        if instruction.target is not None:
            return self.resolve(instruction.target)
        if instruction.name in ("call", "jmp") and instruction.operands:
            operand = instruction.operands[0]
            if isinstance(operand, Memory) and operand.is_relative:
                return self.aliases.get(instruction.end + operand.displacement)
        return None
