"""The tiling for a shape. docs/generation.md has the measurements behind the figures."""

import math
from collections.abc import Iterator
from dataclasses import replace

from sass2mlir.launch.fit import MULTIPROCESSORS
from sass2mlir.tiles.generation.attention.admission import require_support
from sass2mlir.tiles.generation.attention.tiling import KEYS, Design, Scheduler, Tiling
from sass2mlir.tiles.generation.crew import ROWS
from sass2mlir.tiles.program import Attention

_STEPS = (128, 96, 64, 32)
# The pace of a full GPU, by the rows of a tile and the blocks that a multiprocessor holds.
_PACES = {(64, 1): 0.7, (64, 2): 1.0, (128, 1): 1.0, (192, 1): 1.14}
_MOST_SINGLE_WAVES = 2
_FEWEST_KEYS = 64


def ranked_tilings(
    program: Attention, rows: int = 0, keys: int = 0, scheduler: Scheduler | None = None
) -> list[Tiling]:
    """Those with these options, the most promising first. If none fits, each is left to say why."""
    require_support(program)
    tilings = [
        replace(each, scheduler=scheduler or _scheduler(program, each))
        for each in _ranked(program, rows, keys)
    ]
    return [each for each in tilings if not Design.of(program, each).misfit] or tilings


def expected_loss(program: Attention) -> str | None:
    if program.keys < _FEWEST_KEYS:
        return f"its {program.keys} keys are too few to pay for filling the pipeline"
    return None


def _ranked(program: Attention, rows: int, keys: int) -> Iterator[Tiling]:
    """A longer step gains more than a taller tile."""
    enough = max(-(-program.keys // KEYS.step) * KEYS.step, KEYS.start)
    for step in (keys,) if keys else dict.fromkeys(min(each, enough) for each in _STEPS):
        tilings = (Tiling(each, step) for each in ((rows,) if rows else ROWS))
        yield from sorted(tilings, key=lambda tiling: _duration(program, tiling))


def _duration(program: Attention, tiling: Tiling) -> float:
    return _waves(program, tiling) * tiling.rows / _PACES[tiling.rows, Design.of(program, tiling).resident]


def _waves(program: Attention, tiling: Tiling) -> int:
    tiles = math.prod(program.batch) * -(-program.queries // tiling.rows)
    return -(-tiles // MULTIPROCESSORS)


def _scheduler(program: Attention, tiling: Tiling) -> Scheduler:
    """A persistent block loads its next tile while it ends this one. Two resident blocks overlap anyway."""
    if _waves(program, tiling) <= _MOST_SINGLE_WAVES or Design.of(program, tiling).resident > 1:
        return Scheduler.SINGLE
    return Scheduler.STATIC if program.diagonal is None else Scheduler.DYNAMIC  # a mask makes tiles unequal
