"""How deep in loops each block lies, as a guess at how often it runs."""

from collections import defaultdict

from sass2mlir.graphs import reach
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline


def loop_depths(kernel: Kernel) -> tuple[int, ...]:
    """Use as `kernel.analysis(loop_depths)`. A callee counts its own loops only."""
    outline = kernel.analysis(Outline)
    depths = [0] * len(outline.spans)
    for header, latches in _back_edges(outline).items():
        for block in _body(outline, header, latches):
            depths[block] += 1
    return tuple(depths)


def _body(outline: Outline, header: int, latches: list[int]) -> set[int]:
    leading = reach(latches, lambda block: () if block == header else outline.predecessors[block])
    # In a loop with two entries, the search backwards also finds the code before it.
    return reach([header], lambda block: leading.intersection(outline.successors[block]))


def _back_edges(outline: Outline) -> dict[int, list[int]]:
    latches = defaultdict(list)
    is_open: dict[int, bool] = {}
    for routine in outline.routines:
        stack = [] if routine in is_open else [(routine, iter(outline.successors[routine]))]
        while stack:
            block, onward = stack[-1]
            is_open[block] = True
            if (successor := next(onward, None)) is None:
                is_open[stack.pop()[0]] = False
            elif successor not in is_open:
                stack.append((successor, iter(outline.successors[successor])))
            elif is_open[successor]:
                latches[successor].append(block)
    return latches
