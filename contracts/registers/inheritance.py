"""What an edit may take over from its source, where the thread's limit cannot be told.

A thread that runs a stretch of the edit ran that stretch of the source, and so had every register that the
source names there unguarded. That stretches correspond is for `layout` and `equivalence` to show.
"""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from sass2mlir.contracts.registers.tuples import usage
from sass2mlir.contracts.verdict import Edit
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.model import Kernel

_Stretch: TypeAlias = tuple[int | None, int]  # the start of the source's block, and the USETMAXREGs since


def inherited_counts(kernel: Kernel, edit: Edit) -> list[int]:
    """By instruction, a number of registers that the thread has there if the source was sound."""
    source = edit.original
    starts = [block.start for block in source.analysis(control_flow).blocks]
    needed: dict[_Stretch, int] = {}
    stretches = _stretches(source, {start: start for start in starts})
    for stretch, (operation, _, _) in zip(stretches, source.instructions, strict=True):
        if not operation.guarded:
            needed[stretch] = max(needed.get(stretch, 0), usage(operation)[0])
    claimed = {edit.intent.block_starts.get(start, -1): start for start in starts}
    return [needed.get(stretch, 0) for stretch in _stretches(kernel, claimed)]


def _stretches(kernel: Kernel, starts: Mapping[int, int]) -> Iterator[_Stretch]:
    block, resizes = None, 0
    for index, (operation, _, _) in enumerate(kernel.instructions):
        if index in starts:
            block, resizes = starts[index], 0
        yield block, resizes
        resizes += operation.opcode == "USETMAXREG"
