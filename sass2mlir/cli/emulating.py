"""The emulator under a command: its progress, and what its errors mean there."""

import sys
from collections.abc import Callable
from typing import TypeVar

from sass2mlir.cli.progress import Ticker
from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import Launch
from sass2mlir.machine.emulate import STEP_LIMIT
from sass2mlir.machine.errors import EmulationError, NoMeaningError, StepLimitError
from sass2mlir.runtime.summary import shortened

_T = TypeVar("_T")


def emulating(
    name: str, work: Callable[..., _T], step_limit: int | None, blocks_done: Callable[[Launch, int], str]
) -> _T | None:
    """None if an instruction has no meaning. A kernel's own failures are bad input, as on the GPU.

    The work takes the options of `emulate`. `blocks_done` words the progress within a launch.
    """

    def show(launch: Launch, blocks: int, steps: int) -> None:
        done = blocks_done(launch, blocks)
        ticker.show(f"{shortened(launch.kernel)}: {done} blocks, and {steps:,} steps of the next")

    try:
        with Ticker() as ticker:
            return work(step_limit=step_limit or STEP_LIMIT, progress=show)
    except NoMeaningError as error:
        print(f"sass2mlir: {name}: {error}", file=sys.stderr)
        return None
    except EmulationError as error:
        hint = " (--steps raises the limit)" * isinstance(error, StepLimitError)
        raise BadInputError(f"{name}: {error}{hint}") from None
