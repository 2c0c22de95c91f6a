"""One thread walks the block's segments and starts every load.

As in attention, the math warps only follow its tickets. Each says whether another step of the segment
follows, the tile, and whether there is one at all.
"""

from collections.abc import Iterator, Sequence

from sass2mlir.tiles.generation.gemm import arguments
from sass2mlir.tiles.generation.gemm.partition import Segment
from sass2mlir.tiles.generation.gemm.tiling import Design, Scheduler
from sass2mlir.tiles.generation.parameters import read_maps
from sass2mlir.tiles.generation.pipeline import Box, Writer
from sass2mlir.tiles.generation.ptx import Register


class Producer:
    def __init__(self, design: Design, shared: Register) -> None:
        self._design, self._code, self._shared = design, shared.code, shared
        self._partition = arguments.read_partition(self._code, design)
        self._maps = read_maps(self._code, arguments.MAPS)
        self._writers = [Writer(ring, shared) for ring in design.rings]

    def run(self) -> None:
        block, scheduler = self._code.copy("%ctaid.x"), self._design.tiling.scheduler
        if scheduler is Scheduler.DATA_PARALLEL:
            self._load_whole(block)
            return
        if scheduler is Scheduler.PERSISTENT:
            self._walk_tiles(block)
        else:
            self._walk_units(block)
        self._writers[0].post((0, 0, 0, 0))

    def _walk_tiles(self, tile: Register) -> None:
        with self._code.loop() as end:
            self._load_whole(tile)
            tile.assign(self._partition.following(tile))
            self._code.jump(end, ~self._partition.exists(tile))

    def _walk_units(self, block: Register) -> None:
        partition = self._partition
        unit, last = partition.first_unit(block), partition.first_unit(block + 1)
        with self._code.loop() as end:
            self._load(segment := partition.segment(unit, last))
            unit.assign(partition.after(unit, segment))
            self._code.jump(end, ~(unit < last))

    def _load_whole(self, tile: Register) -> None:
        self._load(Segment(tile, self._code.copy(0), self._partition.sizes.steps.value))

    def _load(self, segment: Segment[Register]) -> None:
        code, design = self._code, self._design
        problem, *lines = self._partition.place(segment.tile)
        outer, left = self._partition.coordinates(problem), segment.end_step - segment.first_step
        with code.loop() as end:  # it counts down, so that the checkers see no number grow
            start = (segment.end_step - left) * design.depth
            left.assign(left - 1)
            ticket = (left > 0).select(1, 0), segment.tile, 1, 0
            for number, (ring, writer) in enumerate(zip(design.rings, self._writers, strict=True)):
                a, b = self._boxes(lines, outer, start + number * design.slice_depth)
                writer.fill(a, () if number else ticket, more_bytes=b.tile.size)
                b.copy(self._shared + writer.stage * b.tile.size + ring.beyond, writer.full)
                writer.advance()
            code.jump(end, ~(left > 0))

    def _boxes(self, lines: Sequence[Register], outer: Sequence[Register], along: Register) -> Iterator[Box]:
        factors = zip(self._maps, self._design.tiles, lines, self._design.are_k_major, strict=True)
        for tensor, tile, line, is_k_major in factors:
            yield (
                Box(tensor, tile, line, outer, along) if is_k_major else Box(tensor, tile, along, outer, line)
            )
