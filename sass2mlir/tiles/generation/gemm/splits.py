"""How a launch splits each tile's sums, by running its partition on numbers."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sass2mlir.tiles.generation.gemm.admission import admit
from sass2mlir.tiles.generation.gemm.arguments import sizes_of
from sass2mlir.tiles.generation.gemm.partition import Partition, Sizes
from sass2mlir.tiles.generation.gemm.tiling import Reduction, Scheduler, Tiling
from sass2mlir.tiles.generation.integers import Plain, from_words, words_of
from sass2mlir.tiles.program import Gemm
from sass2mlir.tiles.reference.gemm import Split


def splits_of(program: Gemm, tiling: Tiling, most_blocks: int = 0) -> list[Split]:
    """By tile."""
    design = admit(program, tiling)
    words = words_of(sizes := sizes_of(program, design, most_blocks))
    partition: Partition[Any] = Partition(
        from_words(Sizes, lambda n: Plain(words[n])), tiling.rows, tiling.columns
    )
    ends, splits = defaultdict(list), []
    for tile, _, end_step in _segments(partition) if tiling.scheduler is Scheduler.STREAM_K else ():
        ends[tile].append(int(end_step))
    for tile in map(Plain, range(sizes.tiles)):
        problem, row, column = partition.place(tile)
        cuts = tuple(step * design.depth for step in (0, *ends.get(tile, [sizes.steps.value])))
        lines = slice(row, row + tiling.rows), slice(column, column + tiling.columns)
        splits.append(
            Split(
                partition.coordinates(problem)[: len(program.batch)],
                *lines,
                cuts,
                tiling.reduction is Reduction.ATOMIC,
            )
        )
    return splits


def _segments(partition: Partition[Any]) -> Iterator[Any]:
    for block in map(Plain, range(partition.sizes.blocks.value)):
        unit, end = partition.first_unit(block), partition.first_unit(block + 1)
        while unit < end:
            yield (segment := partition.segment(unit, end))
            unit = partition.after(unit, segment)
