"""The tiling for a shape, from measurements on an H100."""

import math

from sass2mlir.launch.fit import MULTIPROCESSORS
from sass2mlir.tiles.generation.admission import admit, require_options, require_support
from sass2mlir.tiles.generation.tiling import KEYS, ROWS, Design, Scheduler, Tiling
from sass2mlir.tiles.program import Attention


def choose_tiling(program: Attention, rows: int = 0, keys: int = 0) -> Tiling:
    """A size that is 0 is chosen by the shape."""
    require_options(rows or ROWS[0], keys or KEYS[0])
    require_support(program)
    rows = rows or (64 if _tiles(program, 64) <= MULTIPROCESSORS else 128)
    scheduler = Scheduler.SINGLE if _tiles(program, rows) <= MULTIPROCESSORS else Scheduler.STATIC
    tilings = [Tiling(rows, each, scheduler) for each in ((keys,) if keys else (128, 96, 64, 32))]
    tiling = next((each for each in tilings if not Design.of(program, each).misfit), tilings[-1])
    admit(program, tiling)
    return tiling


def expected_loss(program: Attention) -> str | None:
    """Why the new program would be slower than a source on `mma.sync`, if it would."""
    if program.keys < 32:
        return f"its {program.keys} keys do not fill one step"
    return None


def _tiles(program: Attention, rows: int) -> int:
    return math.prod(program.batch) * -(-program.queries // rows)
