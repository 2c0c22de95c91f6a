"""One thread walks the schedule and starts every load.

It alone decides how long each loop runs, and says so on the tickets. The math warps only follow, so the two
sides cannot disagree, and the checkers need no arithmetic to see that.
"""

from sass2mlir.tiles.generation import arguments
from sass2mlir.tiles.generation.pipeline import Writer
from sass2mlir.tiles.generation.ptx import Register, at
from sass2mlir.tiles.generation.tiling import Design, Scheduler


class Producer:
    def __init__(self, design: Design, shared: Register) -> None:
        self._design, self._code = design, shared.code
        self._schedule = arguments.read_schedule(self._code, design)
        maps = zip(design.rings, arguments.read_maps(self._code), strict=True)
        self._q, self._k, self._v = (Writer(ring, shared, tensor_map) for ring, tensor_map in maps)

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
                count = code.value("atom.relaxed.gpu.global.add.u32", at(arguments.read_counter(code)), 1)
                tile.assign(schedule.drawn(count))
            else:
                for register, value in zip((tile, stride), schedule.following(tile, stride), strict=True):
                    register.assign(value)
            code.jump(end, ~schedule.exists(tile))
        self._q.post((0, 0))

    def _load(self, tile: Register) -> None:
        """Q's ticket has the tile and a 1. K's has the step, and whether another follows."""
        code, schedule = self._code, self._schedule
        first_row, problem = schedule.place(tile)
        outer, step = schedule.coordinates(problem), schedule.first_step(first_row)
        has_next = schedule.has_next(step)
        if self._design.is_persistent:  # Q's only stage is busy until the last step of the tile before
            self._q.prefetch(first_row, outer)
        self._k.load(step, outer, (step, has_next.select(1, 0)))
        self._q.load(first_row, outer, (tile, 1) if self._design.is_persistent else ())
        with code.loop() as end:  # K is a step ahead of V, as the math warps need them
            code.jump(end, ~has_next)
            following = schedule.next_step(step)
            has_next.assign(schedule.has_next(following))
            self._k.load(following, outer, (following, has_next.select(1, 0)))
            self._v.load(step, outer)
            step.assign(following)
        self._v.load(step, outer)
