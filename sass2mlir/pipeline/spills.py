"""The bytes that a kernel spills, as `ptxas -v` counts them, from the instructions that ptxas marked."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sass2mlir.binary.attributes import Id, entries_of, names_positions
from sass2mlir.binary.identify import abi_of
from sass2mlir.binary.outline import Outline
from sass2mlir.binary.resources import Resources
from sass2mlir.isa.operation import WORD_BYTES

# These fields are the same from sm_75 to sm_120, for which there are no tables here.
_OPCODE_MASK, _STL, _LDL = 0xFFF, 0x387, 0x983
_WIDTH_SHIFT, _WIDTHS = 73, (1, 1, 2, 2, 4, 8, 16, 16)


class Spills(NamedTuple):
    stores: int
    loads: int


def spills_of(cubin: bytes, kernels: Sequence[Resources]) -> dict[str, Spills | None]:
    """None where a kernel has a stack, and its toolkit may be one that marks nothing."""
    outline = Outline(cubin)
    marked = {kernel.name: list(_marked(outline, kernel.name)) for kernel in kernels if kernel.stack}
    has_marks = abi_of(cubin) >= 8 or any(marked.values())
    return {
        kernel.name: _counted(marked.get(kernel.name, [])) if has_marks or not kernel.stack else None
        for kernel in kernels
    }


def _marked(outline: Outline, name: str) -> Iterator[int]:
    section = outline.sections.get(f".text.{name}")
    text = outline.contents(section) if section else b""
    for attribute in outline.attributes(f".nv.info.{name}"):
        if attribute.id == Id.ANNOTATIONS and names_positions(attribute):
            yield from (
                int.from_bytes(text[at : at + WORD_BYTES], "little") for _, at in entries_of(attribute)
            )


def _counted(words: list[int]) -> Spills | None:
    sizes = Counter[int]()
    for word in words:
        sizes[word & _OPCODE_MASK] += _WIDTHS[word >> _WIDTH_SHIFT & 7]
    return Spills(sizes[_STL], sizes[_LDL]) if sizes.keys() <= {_STL, _LDL} else None
