"""A case on the emulator, for a machine without a GPU. It says nothing of speed or of control codes."""

from collections.abc import Callable, Sequence

import numpy as np

from sass2mlir.binary.cubin import Cubin
from sass2mlir.launch.arrays import storage_type
from sass2mlir.launch.model import Fill, buffers_of
from sass2mlir.machine.emulate import emulate
from sass2mlir.machine.errors import EmulationError, NoMeaningError
from sass2mlir.runtime.execute import Outcome
from sass2mlir.runtime.program import Program
from sass2mlir.suite.model import Case, Fault, Findings, failure
from sass2mlir.suite.outputs import check_outputs


def emulated(case: Case, programs: Sequence[Program], progress: Callable[[str], object]) -> Findings:
    if not all(group.is_kept for program in programs for group in program.mapped):
        return Findings(skipped="its sidecar changes the launches, and the emulator cannot follow that")
    launches, running = programs[0].launches, ""
    outputs = [buffer for buffer in buffers_of(launches) if buffer.source is Fill.POISON]

    def run(side: int, poison: int) -> Outcome:
        nonlocal running
        running = programs[side].name
        progress(f"emulating {running}")
        contents = {b.name: np.full(b.size, poison, np.uint8).view(storage_type(b.element)) for b in outputs}
        outcome = emulate(Cubin.parse(programs[side].image), launches, contents)
        return Outcome(outcome.buffers, outcome.printed)

    try:
        return check_outputs(case, launches, run)
    except NoMeaningError as error:
        return Findings(skipped=f"{running}: {error}")
    except EmulationError as error:
        return failure(Fault.CRASH, f"{running}: {error}")
