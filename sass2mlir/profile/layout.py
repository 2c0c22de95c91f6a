"""A function's blocks, loops and source lines."""

from typing import NamedTuple

from sass2mlir.binary.function import Function
from sass2mlir.binary.lines import read_lines
from sass2mlir.binary.sources import source_of
from sass2mlir.errors import RefusalError
from sass2mlir.graphs import reach
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.loops import loop_depths
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.nests import loops_of
from sass2mlir.kernel.outline import Outline
from sass2mlir.profile.model import SourceLine


class Span(NamedTuple):
    start: int
    end: int
    depth: int


class Cycle(NamedTuple):
    header: int  # an index of a span, as are those of the body
    body: tuple[int, ...]
    depth: int


class Layout(NamedTuple):
    spans: list[Span]  # the blocks that control can reach, which leaves out the padding
    loops: list[Cycle]
    doubt: str | None = None


def layout_of(kernel: Kernel) -> Layout:
    try:
        outline, depths = kernel.analysis(Outline), kernel.analysis(loop_depths)
    except RefusalError as refusal:
        count = len(kernel.instructions)
        return Layout([Span(0, count, 0)] if count else [], [], f"its blocks are not known: {refusal}")
    blocks = sorted(reach(outline.routines, outline.successors.__getitem__))
    numbers = {block: number for number, block in enumerate(blocks)}
    loops = [
        Cycle(numbers[header], tuple(numbers[block] for block in sorted(body)), depth)
        for header, body, depth in kernel.analysis(loops_of)
    ]
    return Layout([Span(*outline.spans[block], depths[block]) for block in blocks], loops)


def source_lines(cubin: bytes, function: Function) -> list[SourceLine | None]:
    """By instruction. `source_of` reads all the tables each time, so it is asked once for each file."""
    lines: list[SourceLine | None] = [None] * (len(function.text) // WORD_BYTES)
    for sequence in (each for each in function.lines if each.section == ".debug_line"):
        try:
            rows, end = read_lines(sequence)
        except RefusalError:
            continue
        files: dict[int, str | None] = {}
        stops = [*(row.offset for row in rows), end][1:]
        for row, stop in zip(rows, stops, strict=True):
            if row.line and row.offset < stop:
                if row.scope.file not in files:
                    source = source_of(cubin, function, row.offset)
                    files[row.scope.file] = source.file if source else None
                if file := files[row.scope.file]:
                    span = range(row.offset // WORD_BYTES, min(stop // WORD_BYTES, len(lines)))
                    lines[span.start : span.stop] = [SourceLine(file, row.line)] * len(span)
    return lines
