"""One thread walks the schedule and starts every load.

It alone decides how long each loop runs, and says so on K's tickets. The math warps only follow, so the two
sides cannot disagree, and the checkers need no arithmetic to see that. A ticket has the step, whether
another follows, the tile, and whether there is one at all.
"""

import functools

from sass2mlir.tiles.generation.attention import arguments
from sass2mlir.tiles.generation.attention.tiling import Design, Scheduler
from sass2mlir.tiles.generation.parameters import read_area, read_maps
from sass2mlir.tiles.generation.pipeline import Box, Writer
from sass2mlir.tiles.generation.ptx import Register, at


class Producer:
    def __init__(self, design: Design, shared: Register) -> None:
        self._design, self._code, self._shared = design, shared.code, shared
        self._schedule, self._maps = (
            arguments.read_schedule(self._code, design),
            read_maps(self._code, arguments.MAPS),
        )
        self._k, self._v = (Writer(ring, shared) for ring in design.rings)

    def run(self) -> None:
        code, schedule = self._code, self._schedule
        tile = code.copy("%ctaid.x")
        if not self._design.is_persistent:
            self._load(tile)
            return
        stride = schedule.first_stride(tile)
        with code.loop() as end:
            self._load(tile)
            if self._design.tiling.scheduler is Scheduler.DYNAMIC:
                count = code.value(
                    "atom.relaxed.gpu.global.add.u32", at(read_area(code, arguments.COUNTER.name)), 1
                )
                tile.assign(schedule.drawn(count))
            else:
                for register, value in zip((tile, stride), schedule.following(tile, stride), strict=True):
                    register.assign(value)
            code.jump(end, ~schedule.exists(tile))
        self._k.post((0, 0, 0, 0))

    def _load(self, tile: Register) -> None:
        code, schedule = self._code, self._schedule
        first_row, problem = schedule.place(tile)
        outer, step = schedule.coordinates(problem), schedule.first_step(first_row)
        q, k, v = (
            functools.partial(Box, *each, outer=outer)
            for each in zip(self._maps, self._design.tiles, strict=True)
        )
        has_next = schedule.has_next(step)
        self._load_first(q(first_row), k(step), (step, has_next.select(1, 0), tile, 1))
        with code.loop() as end:  # K is a step ahead of V, as the math warps need them
            code.jump(end, ~has_next)
            following = schedule.next_step(step)
            has_next.assign(schedule.has_next(following))
            self._k.fill(k(following), (following, has_next.select(1, 0), tile, 1))
            self._k.advance()
            self._v.fill(v(step))
            self._v.advance()
            step.assign(following)
        self._v.fill(v(step))
        self._v.advance()

    def _load_first(self, q: Box, k: Box, ticket: tuple[Register | int, ...]) -> None:
        """Q needs no barriers of its own: it comes with the tile's first K, and is free with its last."""
        if self._design.is_persistent:
            q.prefetch()
        self._k.fill(k, ticket, more_bytes=q.tile.size)
        if self._design.is_persistent:
            self._k.await_earlier_stages()
        q.copy(self._shared, self._k.full)
        self._k.advance()
