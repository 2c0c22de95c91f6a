"""The math warpgroups. Each has 64 rows of the tile, and keeps one slice of a step in flight."""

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


class _Slice(NamedTuple):
    reader: Reader
    a: wgmma.Factor
    b: wgmma.Factor

    def start(self, sums: Sequence[Register], adds: bool) -> None:
        stage = self.reader.stage
        wgmma.start_product(sums, self.a.at_stage(stage), self.b.at_stage(stage), adds)

    def finish(self, but: int = 0) -> None:
        wgmma.finish(self.reader.stage.code, but)
        self.reader.release()


class Consumer:
    def __init__(self, design: Design, shared: Register, warpgroup: Register) -> None:
        self._design, self._code, self._warpgroup = design, shared.code, warpgroup
        self._partition = arguments.read_partition(self._code, design)
        is_leader, self._slices = (self._code.copy("%tid.x") & WARP - 1).equals(0), list[_Slice]()
        for ring in design.rings:
            starts = shared + ring.data, shared + ring.beyond
            a, b = map(wgmma.Factor.at, starts, design.tiles, design.elements, design.are_k_major)
            self._slices.append(_Slice(Reader(ring, shared, is_leader), a.of_warpgroup(warpgroup), b))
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
        self._slices[0].reader.wait()
        return self._slices[0].reader.ticket(size)

    def _segment(self, has_next: Register, tile: Register) -> None:
        code = self._code
        self._step(is_first=True)
        with code.loop() as end:
            code.jump(end, in_any_lane(has_next.equals(0)))
            has_next.assign(self._ticket(2)[0])
            self._step(is_first=False)
        if not self._design.promotes:
            self._slices[-1].finish()
        self._conclude(tile)

    def _step(self, is_first: bool) -> None:
        for number, own in enumerate(self._slices):
            if number:
                own.reader.wait()
            adds = bool(number) or not is_first
            if self._design.promotes:
                self._promote(own, adds)
            else:
                own.start(self._sums, adds)
                if adds:
                    self._slices[number - 1].finish(but=1)

    def _promote(self, own: _Slice, adds: bool) -> None:
        own.start(parts := self._code.registers(len(self._sums)) if adds else self._sums, adds=False)
        own.finish()
        for total, part in zip(self._sums, parts, strict=True) if adds else ():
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
