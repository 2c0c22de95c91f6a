"""`equivalence`, of a replacement: both binaries compute the program of its certificate.

The source is proved to, over the reals, by a recovery that the checker asks for itself. The output is tested:
its finished bytes run on the emulator against float64, and z3 proves its tiling for the launch's own lengths.
"""

from collections.abc import Iterator
from dataclasses import fields, replace

from sass2mlir.contracts.equivalence.replacement.shapes import trial_programs
from sass2mlir.contracts.equivalence.replacement.trial import Trial
from sass2mlir.contracts.verdict import Replacement, Sides, Verdict, conclude, proved, violated
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import ANY_ROUNDING
from sass2mlir.tiles.generation import alignments, bind, prove_tiling
from sass2mlir.tiles.program import Attention
from sass2mlir.tiles.recovery import recover

_TESTED = "tested-output"


def verdict_on(kernel: Kernel, replacement: Replacement) -> Verdict:
    if fault := next(_faults(replacement), None):
        return violated(fault)
    program, tiling = replacement.program, replacement.tiling
    coverage = prove_tiling(program, tiling)
    trials = [
        kernel.analysis(Trial(replacement.output, each, tiling)) for each in trial_programs(program, tiling)
    ]
    reason = (
        "the source is proved to compute the program, over the reals. The output is tested, not proved: "
        f"{'; '.join(trial.reason for trial in trials)}. z3 proves that {coverage}"
    )
    claim = replace(proved(reason, (_TESTED,)), sides=Sides("proved", "tested"))
    return conclude(claim, (trial for trial in trials if trial.outcome is not claim.outcome))


def _faults(replacement: Replacement) -> Iterator[str]:
    """In the certificate and the binding."""
    program, binding = replacement.program, replacement.binding
    if missing := ANY_ROUNDING - replacement.numerics:
        yield f"a new program moves roundings, and the policy lacks {', '.join(sorted(missing))}"
    recovery = recover(replacement.original, replacement.launch)
    for name in (field.name for field in fields(Attention)):
        if getattr(program, name) != getattr(recovery.program, name):
            yield f"the source computes another program than the certificate's: they differ in `{name}`"
    if not {*recovery.domain, *alignments(program)} <= set(binding.domain):
        yield "the binding takes launches for which the program is not established"
    launch, workspace = bind(program, replacement.tiling)
    if binding.launches != (launch,) or binding.workspace != workspace:
        yield "the binding launches something else than the program in this tiling"
