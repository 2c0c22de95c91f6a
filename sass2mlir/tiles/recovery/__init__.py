"""Recovery of a tile program from a kernel's instructions, by symbolic execution. See docs/recovery.md."""

import math
from dataclasses import dataclass

import numpy as np

from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.model import Kernel
from sass2mlir.launch.anonymous import anonymous
from sass2mlir.launch.model import Launch
from sass2mlir.tiles.recovery.domain import domain_of
from sass2mlir.tiles.recovery.geometry.fitting import fit
from sass2mlir.tiles.recovery.result import Recovery
from sass2mlir.tiles.recovery.running.exploration import finished_paths
from sass2mlir.tiles.recovery.running.setting import Setting
from sass2mlir.tiles.recovery.running.stretches import Runner
from sass2mlir.tiles.recovery.witnesses import effective, witnesses

__all__ = ["Recovery", "recover"]

_FINITE = "the operands and the scores are finite"
_BELOW_THE_MASK = "a masked score, which the source gives a large negative number, is far below every other"


def recover(kernel: Kernel, launch: Launch) -> Recovery:
    """Raises RefusalError unless every store of every block is explained. A kernel remembers the outcome."""
    outcome = kernel.analysis(_Question(anonymous(launch)))
    if isinstance(outcome, RefusalError):
        raise outcome
    return outcome


@dataclass(frozen=True)
class _Question:
    launch: Launch

    def __call__(self, kernel: Kernel) -> Recovery | RefusalError:
        try:
            with np.errstate(all="ignore"):
                return _recovery(kernel, self.launch)
        except RefusalError as error:
            return error.with_traceback(None)


def _recovery(kernel: Kernel, launch: Launch) -> Recovery:
    runner = Runner(setting := Setting(kernel, launch))
    paths, trace = list(finished_paths(runner)), runner.trace
    program, live = fit([path.state for path in paths]), effective(trace)
    method = (
        f"symbolic execution of all {math.prod(launch.grid):,} blocks in {trace.count:,} steps, "
        f"{'with induction over the loops' if any(path.inductions for path in paths) else 'trip by trip'}, "
        "for any contents and addresses of the buffers"
    )
    offsets = range(0, len(kernel.instructions) * WORD_BYTES, WORD_BYTES)
    return Recovery(
        program=program,
        domain=domain_of(setting, program, {at for offset in live for at in trace.constants.get(offset, ())}),
        method=method,
        assumptions=(_FINITE, _BELOW_THE_MASK)[: 1 + trace.takes_a_finite_mask],
        witnesses=witnesses(trace, program),
        inert=tuple(sorted(trace.sources.keys() - live)),
        unreached=tuple(offset for offset in offsets if offset not in trace.sources),
    )
