"""The math warpgroups. Each has 64 rows of the tile.

A step starts its own scores and the totals of the step before, and does its softmax while the latter run.
The warpgroups take turns to start products, so that one's softmax also meets another's products. Both
overlaps are FlashAttention-3's (Shah et al., 2024).
"""

import math

from sass2mlir.tiles.generation import wgmma
from sass2mlir.tiles.generation.attention import arguments
from sass2mlir.tiles.generation.attention.epilogue import Row, store_rows
from sass2mlir.tiles.generation.attention.softmax import Softmax
from sass2mlir.tiles.generation.attention.tiling import Design
from sass2mlir.tiles.generation.pipeline import WARP, WARPGROUP, Reader
from sass2mlir.tiles.generation.ptx import Register, in_any_lane
from sass2mlir.tiles.generation.scalars import Translation
from sass2mlir.tiles.program import PRODUCT

_FIRST_TURN = 1  # among the named barriers


class Consumer:
    def __init__(self, design: Design, shared: Register, warpgroup: Register) -> None:
        self._design, self._code, self._warpgroup = design, shared.code, warpgroup
        code = self._code
        self._schedule = arguments.read_schedule(code, design)
        is_leader = (code.copy("%tid.x") & WARP - 1).equals(0)
        self._k, self._v = (Reader(ring, shared, is_leader) for ring in design.rings)
        k, v = design.rings
        self._keys = wgmma.Factor.at(shared + k.data, k.tile, design.score_element)
        self._values = wgmma.Factor.at(shared + v.data, v.tile, design.value_element, is_k_major=False)
        self._queries = wgmma.Factor.at(shared, design.tiles[0], design.score_element).of_warpgroup(warpgroup)
        self._scores = code.registers(design.tiling.keys // 2)
        self._weights = code.registers(design.tiling.keys // 4)
        self._totals = code.registers(design.padded_width // 2)
        self._softmax = Softmax(code, design.rate)

    def run(self) -> None:
        code = self._code
        if self._takes_turns:
            with code.only_if(self._warpgroup.equals(self._design.warpgroups - 1)):
                self._pass_turn()
        if not self._design.is_persistent:
            self._k.wait()
            self._tile(code.copy("%ctaid.x"), *self._k.ticket(2))
            return
        with code.loop() as end:
            self._k.wait()
            step, has_next, tile, exists = self._k.ticket(4)
            code.jump(end, in_any_lane(exists.equals(0)))
            self._tile(tile, step, has_next)

    def _tile(self, tile: Register, step: Register, has_next: Register) -> None:
        code, totals = self._code, wgmma.rows_of(self._totals)
        self._start_scores()
        first_row, problem = self._schedule.place(tile)
        first_row += self._warpgroup * wgmma.ROWS
        for total in self._totals:
            total.assign(0.0)
        wgmma.finish(code)
        self._weigh(first_row, step, is_first=True)
        self._round_weights()
        with code.loop() as end:
            code.jump(end, in_any_lane(has_next.equals(0)))
            self._k.wait()
            step, goes_on = self._k.ticket(2)
            self._await_turn()
            self._start_scores()
            self._start_totals()
            self._pass_turn()
            wgmma.finish(code, but=1)
            self._weigh(first_row, step, is_first=False)
            self._finish_totals()
            self._round_weights()
            self._softmax.rescale(totals)
            has_next.assign(goes_on)
        self._start_totals()
        masses = self._softmax.masses()
        self._finish_totals()
        rows = map(Row, wgmma.own_rows(first_row), self._softmax.tops, masses, totals)
        store_rows(self._design, self._schedule, problem, list(rows))

    def _start_scores(self) -> None:
        keys = self._keys.at_stage(self._k.stage)
        wgmma.start_product(self._scores, self._queries, keys)

    def _start_totals(self) -> None:
        self._v.wait()
        values = self._values.at_stage(self._v.stage)
        wgmma.start_adding(self._totals, self._weights, values)

    def _finish_totals(self) -> None:
        wgmma.finish(self._code)
        self._v.release()

    def _weigh(self, first_row: Register, step: Register, is_first: bool) -> None:
        self._k.release()
        if self._design.score is not PRODUCT:
            for score in self._scores:
                score.assign(Translation(self._code, {PRODUCT: score})(self._design.score))
        if self._schedule.may_mask(is_first):
            with self._code.only_if(in_any_lane(self._schedule.needs_mask(first_row, step))):
                self._mask(first_row, step)
        self._softmax.weigh(wgmma.rows_of(self._scores), is_first)

    def _mask(self, first_row: Register, step: Register) -> None:
        first_key = step + (self._code.copy("%tid.x") & 3) * 2
        for row, scores in zip(wgmma.own_rows(first_row), wgmma.rows_of(self._scores), strict=True):
            reach = self._schedule.reach(row, first_key)
            for index, score in enumerate(scores):
                score.assign(self._schedule.is_masked(reach, wgmma.column_of(index)).select(-math.inf, score))

    def _round_weights(self) -> None:
        for weight, low, high in zip(self._weights, self._scores[::2], self._scores[1::2], strict=True):
            weight.assign(wgmma.packed(low, high, self._design.value_element))

    @property
    def _takes_turns(self) -> bool:
        return self._design.warpgroups > 1

    def _await_turn(self) -> None:
        if self._takes_turns:
            self._code.emit("bar.sync", self._warpgroup + _FIRST_TURN, 2 * WARPGROUP)

    def _pass_turn(self) -> None:
        if self._takes_turns:
            following = self._warpgroup.equals(self._design.warpgroups - 1).select(0, self._warpgroup + 1)
            self._code.emit("bar.arrive", following + _FIRST_TURN, 2 * WARPGROUP)
