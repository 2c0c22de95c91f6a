"""The loops as a tree, each with its blocks.

The bodies that `loop_depths` counts may overlap where a loop has two entries. These always nest.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sass2mlir.graphs import reach
from sass2mlir.kernel.loops import loop_depths
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline


class Loop(NamedTuple):
    header: int  # a block of the outline, as are those of the body
    body: set[int]
    depth: int


def loops_of(kernel: Kernel) -> list[Loop]:
    """Use as `kernel.analysis(loops_of)`. Each comes before its inner ones."""
    outline = kernel.analysis(Outline)
    blocks = reach(outline.routines, outline.successors.__getitem__)
    return list(_loops(outline, kernel.analysis(loop_depths), blocks, 1))


def _loops(outline: Outline, depths: Sequence[int], among: set[int], depth: int) -> Iterator[Loop]:
    """The strongly connected parts of the blocks that lie at least this deep."""
    deep = {block for block in among if depths[block] >= depth}
    while deep:
        onward = reach([min(deep)], lambda block: deep.intersection(outline.successors[block]))
        body = onward & reach([min(deep)], lambda block: deep.intersection(outline.predecessors[block]))
        entered = (block for block in body if not body.issuperset(outline.predecessors[block]))
        yield Loop(min(entered, default=min(body)), body, depth)
        yield from _loops(outline, depths, body, depth + 1)
        deep.difference_update(body)
