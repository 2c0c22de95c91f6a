"""The registry of variants, and the dispatcher, which models each one's time. See docs/gemm.md."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

from sass2mlir.errors import RefusalError
from sass2mlir.launch.fit import MULTIPROCESSORS
from sass2mlir.tiles.generation.gemm.admission import admit, require_support
from sass2mlir.tiles.generation.gemm.arguments import WORD, sizes_of
from sass2mlir.tiles.generation.gemm.tiling import SLICES, Design, Reduction, Scheduler, Tiling
from sass2mlir.tiles.program import Gemm

TILES = (
    (128, 256), (192, 192), (128, 192), (192, 128), (128, 160), (192, 96), (128, 128), (64, 256), (128, 64),
    (64, 128), (64, 64),
)  # fmt: skip
SCHEDULES = (
    (Scheduler.DATA_PARALLEL, None),
    (Scheduler.PERSISTENT, None),
    *((Scheduler.STREAM_K, each) for each in Reduction),
)
_LEAST_DEPTH = 64
_LEAST_STEPS = 32  # for more than the fewest slices

# Times are in microseconds. Rates are for one of those, and but for the first, of one multiprocessor.
_FETCHED_BYTES = 2_400_000  # from memory
_LOADED_BYTES = 80_000  # from the L2 cache, by TMA
_MOVED_BYTES = 100_000  # between registers and the L2 cache
_SUMS = 46_000  # that get the products of one slice
_LATENCY = 0.9  # of a load, which all stages but one hide
_START = 1.5  # of a block, until its first product
_RESET = 2.0
_HANDSHAKE = 1.0
_OUT_OF_STEP = 1.7  # the factor if neighbouring tiles are not at the same step, and so share no loads


def ranked_tilings(
    program: Gemm,
    rows: int = 0,
    columns: int = 0,
    scheduler: Scheduler | None = None,
    reduction: Reduction | None = None,
) -> list[Tiling]:
    """The variants that take the program and have these options, the most promising first.

    `atomic` is among them only if it is asked for: its results vary, and each part is rounded by itself.
    """
    require_support(program)
    durations, refusals = {}, []
    for tiling in _variants(rows, columns, scheduler, reduction):
        try:
            design = _deepened(program, admit(program, tiling))
            durations[design.tiling] = _duration(program, design)
        except RefusalError as refusal:
            refusals.append(refusal)
    if not durations:
        raise refusals[-1]
    return sorted(durations, key=durations.__getitem__)


def expected_loss(program: Gemm) -> str | None:
    if program.a.depth < _LEAST_DEPTH:
        return f"its {program.a.depth} products for each element do not fill one step"
    return None


def _duration(program: Gemm, design: Design) -> float:
    tiling, sizes = design.tiling, sizes_of(program, design)
    area, loaded = tiling.rows * tiling.columns, sum(tile.size for tile in design.tiles)
    step = tiling.slices * max(area / _SUMS, loaded / _LOADED_BYTES, _LATENCY / (tiling.stages - 1))
    fetching = sum(view.region(program.batch).size for view in program.operands) / _FETCHED_BYTES
    waves, blocks = -(-sizes.tiles // MULTIPROCESSORS), sizes.blocks.value
    storing = area * sum(each.element.size for each in design.stores) / _MOVED_BYTES
    if tiling.reduction is None:
        starts = waves if tiling.scheduler is Scheduler.DATA_PARALLEL else 1
        return max(waves * sizes.steps.value * step, fetching) + starts * _START + waves * storing
    peers, moving = -(-blocks // sizes.tiles) - 1 or 1, area * WORD / _MOVED_BYTES
    reducing = {
        Reduction.LINEAR: _HANDSHAKE + moving + peers * (moving + _HANDSHAKE / 2),
        Reduction.TREE: math.ceil(math.log2(peers + 1)) * (_HANDSHAKE + 2 * moving),
        Reduction.ATOMIC: storing,
    }[tiling.reduction]
    working = -(-sizes.units.value // blocks) * step * (_OUT_OF_STEP if blocks % sizes.tiles else 1)
    return _RESET + max(working, fetching) + _START + waves * storing + reducing


def _deepened(program: Gemm, design: Design) -> Design:
    """More slices keep more loads in flight. But longer steps pad K more, and cut it less evenly."""
    if design.promotes:  # a trial of longer steps would have too wide a bound
        return design
    for slices in reversed(SLICES[::2] if design.tiling.reduction else SLICES):
        deeper = Design.of(program, replace(design.tiling, slices=slices))
        if not deeper.misfit and program.a.depth >= _LEAST_STEPS * deeper.depth:
            return deeper
    return design


def _variants(
    rows: int, columns: int, scheduler: Scheduler | None, reduction: Reduction | None
) -> Iterator[Tiling]:
    tiles = dict.fromkeys((rows or each[0], columns or each[1]) for each in TILES)
    for tile, (own_scheduler, own_reduction) in itertools.product(tiles, SCHEDULES):
        is_wanted = own_reduction is reduction if reduction else own_reduction is not Reduction.ATOMIC
        if is_wanted and scheduler in (None, own_scheduler):
            yield Tiling(tile[0], tile[1], own_scheduler, own_reduction)
