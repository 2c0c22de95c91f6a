"""What each kernel of a cubin takes of the machine, for any architecture and without the full parse."""

from typing import NamedTuple

from sass2mlir.binary.attributes import UNBOUNDED_STACK, Id, words_of
from sass2mlir.binary.elf import REGISTER_COUNT_SHIFT
from sass2mlir.binary.outline import Outline


class Resources(NamedTuple):
    """Sizes are in bytes, as `cuobjdump -res-usage` gives them."""

    name: str
    registers: int
    shared: int  # static, with the KiB that the system reserves
    stack: int  # its own frame alone, where recursion leaves the whole unknown
    local: int


def kernel_resources(cubin: bytes) -> list[Resources]:
    outline = Outline(cubin)
    figures = {
        (id, words_of(payload)[0]): words_of(payload)[1]
        for _, id, payload in outline.attributes(".nv.info")
        if len(payload) == 8
    }
    return [_resources(outline, figures, name, symbol) for name, symbol in outline.kernels().items()]


def _resources(outline: Outline, figures: dict[tuple[int, int], int], name: str, symbol: int) -> Resources:
    def size_of(prefix: str) -> int:
        section = outline.sections.get(prefix + name)
        return section.size if section else 0

    text = outline.sections.get(f".text.{name}")
    registers = figures.get((Id.REGCOUNT, symbol), text.info >> REGISTER_COUNT_SHIFT if text else 0)
    stack = figures.get((Id.MIN_STACK_SIZE, symbol), UNBOUNDED_STACK)
    if stack == UNBOUNDED_STACK:
        stack = figures.get((Id.FRAME_SIZE, symbol), 0)
    return Resources(name, registers, size_of(".nv.shared."), stack, size_of(".nv.local."))
