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
    (128, 256),
    (192, 192),
    (128, 192),
    (192, 128),
    (192, 96),
    (128, 128),
    (64, 256),
    (128, 64),
    (64, 128),
    (64, 64),
)
SCHEDULES = (
    (Scheduler.DATA_PARALLEL, None),
    (Scheduler.PERSISTENT, None),
    *((Scheduler.STREAM_K, each) for each in Reduction),
)
# Times are in microseconds, and rates are those of one multiprocessor.
_ELEMENTS_A_SLICE = 46_000  # of a tile, that get one slice's products in that time
_LOADED_BYTES = 65_000  # from the L2 cache, by TMA
_MOVED_BYTES = 60_000  # between registers and the L2 cache
_START = 1.5  # of a block, until its first product
_RESET = 2.0
_HANDSHAKE = 1.5
_LEAST_DEPTH = 64
_LEAST_STEPS = 32  # for more than the fewest slices
_OUT_OF_STEP = 1.3  # what it costs if neighbouring tiles are not at the same step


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
            durations[design.tiling] = duration(program, design)
        except RefusalError as refusal:
            refusals.append(refusal)
    if not durations:
        raise refusals[-1]
    return sorted(durations, key=durations.__getitem__)


def expected_loss(program: Gemm) -> str | None:
    if program.a.depth < _LEAST_DEPTH:
        return f"its {program.a.depth} products for each element do not fill one step"
    return None


def duration(program: Gemm, design: Design) -> float:
    tiling, sizes = design.tiling, sizes_of(program, design)
    steps, area = sizes.steps.value, tiling.rows * tiling.columns
    step = max(
        area * tiling.slices / _ELEMENTS_A_SLICE,
        (tiling.rows + tiling.columns) * design.depth * design.elements[0].size / _LOADED_BYTES,
    )
    storing = area * sum(each.element.size for each in design.stores) / _MOVED_BYTES
    waves = -(-sizes.tiles // MULTIPROCESSORS)
    if tiling.scheduler is not Scheduler.STREAM_K:
        return waves * (steps * step + storing) + _START * (
            1 if tiling.scheduler is Scheduler.PERSISTENT else waves
        )
    peers, moving = -(-sizes.blocks // sizes.tiles) - 1 or 1, area * WORD / _MOVED_BYTES
    reducing = {
        Reduction.LINEAR: _HANDSHAKE + moving + peers * (moving + _HANDSHAKE / 2),
        Reduction.TREE: math.ceil(math.log2(peers + 1)) * (_HANDSHAKE + 2 * moving),
        Reduction.ATOMIC: storing,
    }[tiling.reduction or Reduction.LINEAR]
    pace = _OUT_OF_STEP if sizes.blocks % sizes.tiles else 1
    return (
        _RESET + _START + (sizes.share.value + bool(sizes.longer)) * step * pace + waves * storing + reducing
    )


def _deepened(program: Gemm, design: Design) -> Design:
    """More slices keep more loads in flight, but the last step is filled up with zeros."""
    deeper = (Design.of(program, replace(design.tiling, slices=each)) for each in reversed(SLICES))
    return next(
        (each for each in deeper if not each.misfit and program.a.depth >= _LEAST_STEPS * each.depth), design
    )


def _variants(
    rows: int, columns: int, scheduler: Scheduler | None, reduction: Reduction | None
) -> Iterator[Tiling]:
    tiles = dict.fromkeys((rows or each[0], columns or each[1]) for each in TILES)
    for tile, (own_scheduler, own_reduction) in itertools.product(tiles, SCHEDULES):
        is_wanted = own_reduction is reduction if reduction else own_reduction is not Reduction.ATOMIC
        if is_wanted and scheduler in (None, own_scheduler):
            yield Tiling(tile[0], tile[1], own_scheduler, own_reduction)
