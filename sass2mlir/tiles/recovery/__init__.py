"""Recovery of a tile program from a kernel's instructions, by symbolic execution. See docs/recovery.md."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sass2mlir.errors import RefusalError
from sass2mlir.graphs import reach
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.launch.anonymous import anonymous
from sass2mlir.launch.model import Launch
from sass2mlir.tiles.program import Program
from sass2mlir.tiles.recovery.data.dots import GemmMultiplier
from sass2mlir.tiles.recovery.data.lines import Multiplier
from sass2mlir.tiles.recovery.data.products import AttentionMultiplier
from sass2mlir.tiles.recovery.domain import domain_of
from sass2mlir.tiles.recovery.geometry.fitting import fit_attention
from sass2mlir.tiles.recovery.geometry.matrices import fit_gemm
from sass2mlir.tiles.recovery.geometry.stores import require_explained
from sass2mlir.tiles.recovery.result import Recovery
from sass2mlir.tiles.recovery.running.exploration import finished_paths
from sass2mlir.tiles.recovery.running.setting import Setting
from sass2mlir.tiles.recovery.running.state import State
from sass2mlir.tiles.recovery.running.stretches import Runner
from sass2mlir.tiles.recovery.witnesses import effective, witnesses

__all__ = ["Recovery", "recover"]

_BELOW_THE_MASK = "a masked score, which the source gives a large negative number, is far below every other"


class _Family(NamedTuple):
    multiplier: type[Multiplier]
    fit: Callable[[Sequence[State]], Program]
    assumptions: tuple[str, ...]


_ATTENTION = _Family(AttentionMultiplier, fit_attention, ("the operands and the scores are finite",))
_GEMM = _Family(GemmMultiplier, fit_gemm, ("no partial sum overflows",))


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
        refusals = []
        for family in (_ATTENTION, _GEMM) if _multiplies_after_an_exponential(kernel) else (_GEMM,):
            try:
                with np.errstate(all="ignore"):
                    return _recovery(kernel, self.launch, family)
            except RefusalError as error:
                refusals.append(error.with_traceback(None))
        return refusals[0]


def _multiplies_after_an_exponential(kernel: Kernel) -> bool:
    """Attention must. A GEMM with an activation may too, if it loops over tiles."""
    outline = kernel.analysis(Outline)

    def blocks_with(opcode: str, *modifiers: str) -> set[int]:
        operations = enumerate(outline.operations)
        return {
            outline.block_of[n]
            for n, each in operations
            if each.opcode == opcode and {*modifiers} <= {*each.modifiers}
        }

    return not blocks_with("HMMA").isdisjoint(
        reach(blocks_with("MUFU", "EX2"), outline.successors.__getitem__)
    )


def _recovery(kernel: Kernel, launch: Launch, family: _Family) -> Recovery:
    runner = Runner(setting := Setting(kernel, launch, family.multiplier))
    paths, trace = list(finished_paths(runner)), runner.trace
    for path in paths:
        require_explained(path.state.stores)
    program, live = family.fit([path.state for path in paths]), effective(trace)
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
        assumptions=family.assumptions + (_BELOW_THE_MASK,) * trace.takes_a_finite_mask,
        witnesses=witnesses(trace, program),
        inert=tuple(sorted(trace.sources.keys() - live)),
        unreached=tuple(offset for offset in offsets if offset not in trace.sources),
    )
