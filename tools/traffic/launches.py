"""Launches of the kernels in masked.cu, reloads.cu and chains.cu."""

import itertools
import struct
from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.launch.model import Argument, Buffer, Dimensions, Element, Fill, Launch, Pointer

BLOCK = 64
SLACK = 64  # elements beyond those that a kernel may touch, which must keep their values


class Masked(NamedTuple):
    inputs: Element
    output: Element
    per_thread: int
    loads: tuple[int, ...]  # the sizes of the fast path's accesses
    stores: tuple[int, ...]


_F, _I, _S = Element.F32, Element.I32, Element.I16
MASKED = {
    "masked_add": Masked(Element.U8, Element.U8, 16, (16, 16), (16,)),
    "shorts": Masked(_S, _S, 8, (16, 16), (16,)),
    "two_vectors": Masked(_F, _F, 8, (16,) * 4, (16, 16)),
    "widening": Masked(Element.I8, _I, 4, (4, 4), (16,)),
    "early_return": Masked(_F, _F, 1, (4, 4), (4,)),
    "strided": Masked(_F, _F, 4, (4,) * 8, (4,) * 4),
    "long_index": Masked(_F, _F, 4, (16, 16), (16,)),
    "quotients": Masked(_F, _F, 4, (16, 16), (16,)),
    "stencil": Masked(_F, _F, 4, (4, 4, 16), (16,)),
    "triples": Masked(_F, _F, 3, (4,) * 6, (4,) * 3),
    "block_sums": Masked(_I, _I, 4, (16,), (4,)),
    "scattered": Masked(_I, _I, 4, (4,) * 8, (4,) * 4),
}


def pointer(buffer: Buffer, start: int = 0) -> Argument:
    return Argument(buffer.name, bytes(8), (Pointer(0, buffer, start),))


def integer(value: int) -> Argument:
    return Argument("n", struct.pack("<i", value), scalar=Element.I32)


def masked_launch(
    kernel: str,
    length: int,
    starts: tuple[int, ...] = (0, 0, 0),
    block: int = BLOCK,
    spec: Masked | None = None,
) -> Launch:
    """`starts`: by how many elements each pointer is off its allocation."""
    spec = spec or MASKED[kernel]
    buffers = zip(
        "abc", (spec.inputs, spec.inputs, spec.output), (Fill.UNIFORM, Fill.UNIFORM, Fill.POISON), strict=True
    )
    pointers = (
        pointer(Buffer(name, element, length + SLACK, fill), start * element.size)
        for (name, element, fill), start in zip(buffers, starts, strict=True)
    )
    grid = length // (block * spec.per_thread) + 1
    return Launch(kernel, (grid, 1, 1), (block, 1, 1), 0, (*pointers, integer(length)))


def masked_launches(kernel: str) -> Iterator[Launch]:
    """Lengths around a block's boundary, each pointer out of line, and pointers into one buffer."""
    spec = MASKED[kernel]
    tile = BLOCK * spec.per_thread
    for length in (0, 1, tile - 1, tile, tile + 1, 3 * tile - spec.per_thread, 3 * tile - 1, 3 * tile + 2):
        yield masked_launch(kernel, length)
    for which, start in itertools.product(range(3), (1, 2, 4, 8)):
        yield masked_launch(kernel, 3 * tile + 5, tuple(start * (each == which) for each in range(3)))
    yield masked_launch(kernel, 6 * tile, block=96)
    if kernel in ("shorts", "two_vectors", "widening", "long_index", "quotients", "triples", "strided"):
        yield from _overlapping(kernel, spec)


def _overlapping(kernel: str, spec: Masked) -> Iterator[Launch]:
    """Only a single thread may write where it will read, if the result is not to be a race's."""
    shared, other = (Buffer(name, spec.inputs, 4096, Fill.UNIFORM) for name in "ab")
    cases = [(1, distance) for distance in (-8, -4, -1, 0, 1, 4, 8)] + [(BLOCK, 0)] * (
        spec.inputs is spec.output
    )
    for threads, distance in cases:
        length = threads * spec.per_thread
        pointers = pointer(shared, 64), pointer(other), pointer(shared, 64 + distance * spec.output.size)
        yield Launch(kernel, (1, 1, 1), (threads, 1, 1), 0, (*pointers, integer(length)))


def reload_launch(kernel: str, names: str = "abc", block: Dimensions = (BLOCK, 1, 1)) -> Launch:
    pointers = (pointer(Buffer(name, Element.I32, 256, Fill.UNIFORM)) for name in names)
    return Launch(kernel, (1, 1, 1), block, 0, (*pointers, integer(5)))


def chain(text: str, length: int = 1000, grid: int = 8) -> tuple[Launch, ...]:
    """`scaled:xy clamped:yz`. A launch may end in its own grid, as in `scaled:xy:4`."""
    launches = []
    for kernel, names, *own in (word.split(":") for word in text.split()):
        pointers = (pointer(Buffer(name, _F, max(length, 4 * 128 * grid), Fill.UNIFORM)) for name in names)
        arguments = (*pointers, integer(length), Argument("scale", struct.pack("<f", 1.5), scalar=_F))
        shared = 512 if kernel == "warp_sums" else 0
        launches.append(Launch(kernel, (int(own[0]) if own else grid, 1, 1), (128, 1, 1), shared, arguments))
    return tuple(launches)


# Each with its length, whether it needs a barrier, and whether y need not be stored once it is declared dead.
CHAINS = {
    "scaled:xy clamped:yz": (1000, False, True),
    "scaled:xy quotient:yu clamped:uz": (1000, False, True),
    "quotient:xy quotient:yz": (1000, False, True),
    "scaled:xy scaled:yy added_to:yx": (1000, False, True),
    "positives:xy clamped:yz": (1000, False, False),
    "by_words:xy by_vectors:yz": (4000, False, True),
    "by_vectors:xy by_words:yz": (4000, False, True),
    "striding:xy striding:yz": (9001, False, False),
    "by_rows:xy scaled:yz": (1000, False, True),
    "scaled:xy mirrored:yz": (1000, True, False),
    "less_the_first:xy warp_sums:yz": (1024, True, True),
    "even_trips:xy mirrored:yz": (1024, True, False),
    "scaled:xy leaves_early:yz": (1000, False, True),
}
