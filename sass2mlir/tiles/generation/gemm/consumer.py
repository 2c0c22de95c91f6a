"""The math warpgroups. Each has 64 rows of the tile, and keeps half a step in flight."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from sass2mlir.tiles.generation import wgmma
from sass2mlir.tiles.generation.gemm import arguments
from sass2mlir.tiles.generation.gemm.epilogue import Epilogue
from sass2mlir.tiles.generation.gemm.exchange import Exchange
from sass2mlir.tiles.generation.gemm.partition import hands_over
from sass2mlir.tiles.generation.gemm.tiling import Design, Reduction, Scheduler
from sass2mlir.tiles.generation.pipeline import WARP, Reader
from sass2mlir.tiles.generation.ptx import Register, in_any_lane


class _Half(NamedTuple):
    reader: Reader
    a: wgmma.Factor
    b: wgmma.Factor

    def start(self, sums: Sequence[Register], adds: bool) -> None:
        wgmma.start_product(
            sums, self.a.at_stage(self.reader.stage), self.b.at_stage(self.reader.stage), adds
        )

    def finish(self, but: int = 0) -> None:
        wgmma.finish(self.reader.stage.code, but)
        self.reader.release()


class Consumer:
    def __init__(self, design: Design, shared: Register, warpgroup: Register) -> None:
        self._design, self._code, self._warpgroup = design, shared.code, warpgroup
        self._partition = arguments.read_partition(self._code, design)
        is_leader, halves = (self._code.copy("%tid.x") & WARP - 1).equals(0), []
        for ring in design.rings:
            starts = shared + ring.data, shared + ring.beyond
            a, b = map(wgmma.Factor.at, starts, design.tiles, design.elements, design.are_k_major)
            halves.append(_Half(Reader(ring, shared, is_leader), a.of_warpgroup(warpgroup), b))
        self._first, self._second = halves
        self._sums = self._code.registers(design.tiling.columns // 2)

    def run(self) -> None:
        if self._design.tiling.scheduler is Scheduler.DATA_PARALLEL:
            self._segment(*self._ticket(2))
            return
        with self._code.loop() as end:
            has_next, tile, exists, _ = self._ticket(4)
            self._code.jump(end, in_any_lane(exists.equals(0)))
            self._segment(has_next, tile)

    def _ticket(self, size: int) -> list[Register]:
        self._first.reader.wait()
        return self._first.reader.ticket(size)

    def _segment(self, has_next: Register, tile: Register) -> None:
        code, step = self._code, self._promoted_step if self._design.promotes else self._step
        step(is_first=True)
        with code.loop() as end:
            code.jump(end, in_any_lane(has_next.equals(0)))
            has_next.assign(self._ticket(2)[0])
            step(is_first=False)
        if not self._design.promotes:
            self._second.finish()
        self._conclude(tile)

    def _step(self, is_first: bool) -> None:
        self._first.start(self._sums, adds=not is_first)
        if not is_first:
            self._second.finish(but=1)
        self._second.reader.wait()
        self._second.start(self._sums, adds=True)
        self._first.finish(but=1)

    def _promoted_step(self, is_first: bool) -> None:
        if is_first:
            self._first.start(self._sums, adds=False)
            self._first.finish()
        else:
            self._promote(self._first)
        self._second.reader.wait()
        self._promote(self._second)

    def _promote(self, half: _Half) -> None:
        half.start(parts := self._code.registers(len(self._sums)), adds=False)
        half.finish()
        for total, part in zip(self._sums, parts, strict=True):
            total.update("add.rn.f32", part)

    def _conclude(self, tile: Register) -> None:
        code, reduction = self._code, self._design.tiling.reduction
        epilogue = functools.partial(
            Epilogue, self._design, self._partition, self._sums, self._warpgroup, tile
        )
        if reduction is None:
            epilogue().store()
            return
        rank, size = self._partition.standing(code.copy("%ctaid.x"), tile)
        if reduction is Reduction.ATOMIC:
            epilogue().store(adds=size > 1)
            return
        exchange = Exchange(self._design, self._sums)
        exchange.gather(rank, size)
        with code.only_if(hands_over(rank)):
            exchange.hand_over()
        with code.only_if(~hands_over(rank)):
            epilogue().store()
