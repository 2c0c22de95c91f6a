"""What a child process does for a `Rewriter`. No other module here imports MLIR."""

from sass2mlir.binary.cubin import Cubin
from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.live.reach import require_self_contained
from sass2mlir.live.report import Outcome
from sass2mlir.live.rewriter import Request, Rewrite
from sass2mlir.pipeline.images import rewrite_image
from sass2mlir.pipeline.registry import plan_for


def spell_out(passes: str | None, numerics: str) -> str:
    """With every option of every pass, so that two spellings of one plan share their rewrites."""
    plan = plan_for(passes, numerics)
    return repr((plan.passes, plan.follow_ups, sorted(map(str, plan.numerics))))


def rewrite(request: Request, passes: str | None, numerics: str) -> Rewrite:
    try:
        return _rewrite(request, passes, numerics)
    except (BadInputError, RefusalError) as error:
        return Rewrite(Outcome(request.kernel, "refused", str(error)))


def _rewrite(request: Request, passes: str | None, numerics: str) -> Rewrite:
    cubin, name = Cubin.parse(request.cubin), request.kernel
    kernels = [function for function in cubin.functions if function.name == name]
    if len(kernels) != 1:
        raise RefusalError(f"its cubin has {len(kernels)} functions of that name")
    require_self_contained(cubin, kernels[0])  # the original's module stays loaded, and in use
    result = rewrite_image(
        cubin.data, passes=passes, numerics=numerics, kernels=[name], blocks={name: request.blocks}
    )
    (report,) = result.reports
    reason = "; ".join(f"{step.name}: {step.refusal.reason}" for step in report.passes if step.refusal)
    if report.function is None:
        return Rewrite(Outcome(name, "refused" if reason else "unchanged", reason))
    edits = ", ".join(f"{step.name} {step.edits}" for step in report.passes if step.edits)
    return Rewrite(Outcome(name, "rewritten", reason, edits), result.image)
