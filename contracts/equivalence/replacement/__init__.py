"""`equivalence`, of a replacement: both binaries compute the program of its certificate.

The source is proved to, over the reals, by a recovery that the checker asks for itself. The output is tested:
its finished bytes run on the emulator against float64, and z3 proves its tiling for the launch's own lengths.
"""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

from sass2mlir.contracts.equivalence.replacement import attention, gemm
from sass2mlir.contracts.equivalence.replacement.shapes import Case
from sass2mlir.contracts.equivalence.replacement.trial import Trial
from sass2mlir.contracts.verdict import Replacement, Sides, Verdict, conclude, proved, violated
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import ANY_ROUNDING
from sass2mlir.tiles.generation import AnyTiling, generator_of
from sass2mlir.tiles.program import Gemm, Program
from sass2mlir.tiles.recovery import recover

_TESTED = "tested-output"


def verdict_on(kernel: Kernel, replacement: Replacement) -> Verdict:
    if fault := next(_faults(replacement), None):
        return violated(fault)
    program, tiling = replacement.program, replacement.tiling
    coverage = generator_of(program).prove_tiling(program, tiling)
    trials = [kernel.analysis(Trial(replacement.output, each)) for each in cases_of(program, tiling)]
    reason = (
        "the source is proved to compute the program, over the reals. The output is tested, not proved: "
        f"{'; '.join(trial.reason for trial in trials)}. z3 proves that {coverage}"
    )
    claim = replace(proved(reason, (_TESTED,)), sides=Sides("proved", "tested"))
    return conclude(claim, (trial for trial in trials if trial.outcome is not claim.outcome))


def cases_of(program: Program, tiling: AnyTiling) -> Iterator[Case]:
    family: Any = gemm if isinstance(program, Gemm) else attention
    yield from family.cases_of(program, tiling)


def _faults(replacement: Replacement) -> Iterator[str]:
    """In the certificate and the binding."""
    program, binding, generator = replacement.program, replacement.binding, generator_of(replacement.program)
    if missing := ANY_ROUNDING - replacement.numerics:
        yield f"a new program moves roundings, and the policy lacks {', '.join(sorted(missing))}"
    recovery = recover(replacement.original, replacement.launch)
    for name in (field.name for field in fields(program)):
        if getattr(program, name) != getattr(recovery.program, name, None):
            yield f"the source computes another program than the certificate's: they differ in `{name}`"
    if not {*recovery.domain, *generator.alignments(program)} <= set(binding.domain):
        yield "the binding takes launches for which the program is not established"
    launch, workspace = generator.bind(program, replacement.tiling)
    if binding.launches != (launch,) or binding.workspace != workspace:
        yield "the binding launches something else than the program in this tiling"
