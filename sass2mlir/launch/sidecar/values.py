"""What a place holds in a given launch.

A launch file's pointers are buffers that have no address yet. A live launch's are plain numbers, which count
here as offsets into one buffer that is all of memory. So one mapping serves both.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import POINTER_SIZE, Argument, Buffer, Element, Fill, Launch
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.launch.tensor_map import TENSOR_MAP_SIZE

ALL_MEMORY = Buffer("", Element.U8, 1 << 64, Fill.ZERO)


class Address(NamedTuple):
    buffer: Buffer
    start: int

    def __str__(self) -> str:
        return f"byte {self.start} of {self.buffer.name!r}" if self.buffer.name else hex(self.start)


def describe(launches: Sequence[Launch], place: Place) -> str:
    byte = f"byte {place.offset} of " if place.offset else ""
    owner = f" of {launches[place.launch].kernel}" if len(launches) > 1 else ""
    return f"{byte}parameter {place.parameter}{owner}"


def excerpt(launches: Sequence[Launch], place: Place, size: int) -> Argument:
    """These bytes, with the pointers and tensor maps among them. The bytes under those are zero."""
    argument, first = launches[place.launch].arguments[place.parameter], place.offset
    data = bytearray(argument.data[first : first + size])

    def claim(offset: int, length: int) -> bool:
        if offset >= first + size or offset + length <= first:
            return False
        if offset < first or offset + length > first + size:
            raise BadInputError(f"the {size} bytes at {describe(launches, place)} hold part of an address")
        data[offset - first : offset - first + length] = bytes(length)
        return True

    pointers = [
        replace(p, offset=p.offset - first) for p in argument.pointers if claim(p.offset, POINTER_SIZE)
    ]
    tensors = [
        replace(t, offset=t.offset - first) for t in argument.tensors if claim(t.offset, TENSOR_MAP_SIZE)
    ]
    return Argument(argument.name, bytes(data), tuple(pointers), tensors=tuple(tensors))


def address_at(launches: Sequence[Launch], place: Place) -> Address:
    value = excerpt(launches, place, POINTER_SIZE)
    if value.pointers:
        return Address(value.pointers[0].buffer, value.pointers[0].start)
    return Address(ALL_MEMORY, int.from_bytes(value.data, "little"))
