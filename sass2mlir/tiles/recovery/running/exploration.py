"""Following every block of a grid to its end. Blocks go together until they disagree."""

from collections.abc import Iterator
from dataclasses import replace

from sass2mlir.errors import RefusalError
from sass2mlir.tiles.recovery.positions.cohort import SplitError, TripError
from sass2mlir.tiles.recovery.running.induction import Path
from sass2mlir.tiles.recovery.running.stretches import Runner

_MAX_COHORTS = 64


def finished_paths(runner: Runner) -> Iterator[Path]:
    pending, cohorts = [Path(runner.start())], 1
    while pending:
        path = pending.pop()
        try:
            state = runner.advance(path.state)
        except SplitError as split:
            if (cohorts := cohorts + 1) > _MAX_COHORTS:
                raise RefusalError(f"its blocks go more than {_MAX_COHORTS} different ways") from None
            halves = path.state.cohort.halves(split.first)
            pending += (replace(path, state=replace(path.state, cohort=half)) for half in halves)
        except (TripError, RefusalError):
            if not path.attempt:
                raise
            pending.append(path.abandoned())
        else:
            if state.live:
                pending.append(path.advanced(state, state.address in runner.loop_heads))
            else:
                yield replace(path, state=state)
