"""What a child process does for a `Rewriter`. No other module here imports MLIR."""

import contextlib
from dataclasses import replace

from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.function import Function
from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.ir.replacers import Replacer
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.launch.sidecar.keeping import keeping, replacing
from sass2mlir.launch.sidecar.model import Sidecar, digest
from sass2mlir.live.reach import require_self_contained
from sass2mlir.live.report import Outcome
from sass2mlir.live.rewriter import Fusion, FusionRequest, Request, Rewrite
from sass2mlir.passes.fuse import Fuse
from sass2mlir.pipeline.proposing import Offer
from sass2mlir.pipeline.registry import REPLACERS, plan_for
from sass2mlir.pipeline.results import KernelReport
from sass2mlir.pipeline.rewriting import Work, rewrite_cubin
from sass2mlir.pipeline.selection import choose
from sass2mlir.pipeline.transaction import Plan

_IRREPLACEABLE = Offer(
    obstacle="only `optimize` replaces a launch, and none that is clustered, cooperative or a dependent"
)


def spell_out(passes: str | None, numerics: str) -> str:
    """With every option of every pass, so that two spellings of one plan share their rewrites."""
    plan = plan_for(passes, numerics)
    return repr((plan.passes, plan.follow_ups, plan.fusion, sorted(map(str, plan.numerics))))


def has_replacers(passes: str | None, numerics: str) -> bool:
    return bool(_replacers(passes, numerics))


def fusing(passes: str | None, numerics: str) -> str:
    return "by default" if passes is None else "asked" * bool(plan_for(passes, numerics).fusion)


def fuse(request: FusionRequest, passes: str | None, numerics: str) -> list[Fusion]:
    """Of the buffers that the user declares dead, only the graph's own temporaries are."""
    from sass2mlir.pipeline.fusing import fusions

    plan, cubins = plan_for(passes, numerics), {image: Cubin.parse(image) for image in set(request.cubins)}
    dead = filter((plan.fusion or Fuse()).declares_dead, request.temporaries)
    functions = [
        _only(cubins[image], each.kernel)
        for image, each in zip(request.cubins, request.launches, strict=True)
    ]
    made = []
    for span, report, image, later in fusions(
        replace(plan, fusion=Fuse("+".join(dead))), request.launches, functions
    ):
        if report.fused and (binding := report.fused.binding):
            edits = [
                f"fuse {len(span)}, with {len(report.fused.dead)} dead"
                if report.fused.dead
                else f"fuse {len(span)}"
            ]
            edits += (f"{each.name} {each.edits}" for each in (later.passes if later else ()) if each.edits)
            sidecar = Sidecar(digest(b""), digest(image), (), (binding,))
            made.append(
                Fusion(span.start, span.stop, "; ".join(report.fused.notes), ", ".join(edits), image, sidecar)
            )
        else:
            made.append(Fusion(span.start, span.stop, report.reason))
    return made


def may_replace(request: Request, passes: str | None, numerics: str) -> bool:
    try:
        kernel = decode_kernel(_function(Cubin.parse(request.cubin), request.kernel))
    except (BadInputError, RefusalError):  # `rewrite` will say why
        return False
    return any(step.screen(kernel) is None for step in _replacers(passes, numerics))


def rewrite(request: Request, passes: str | None, numerics: str) -> Rewrite:
    plan = replace(plan_for(passes, numerics), fusion=None)
    if request.launches and passes is None:
        plan = replace(plan, passes=(*_replacers(passes, numerics), *plan.passes))
    try:
        return _rewrite(request, plan)
    except (BadInputError, RefusalError) as error:
        return Rewrite(Outcome(request.kernel, "refused", str(error)))


def _replacers(passes: str | None, numerics: str) -> list[Replacer]:
    """A graph's launches are ours to change, so by default all that the policy allows take part."""
    plan = plan_for(passes, numerics)
    if passes is None:
        return [kind() for kind in REPLACERS.values() if kind.needs <= plan.numerics]
    return [step for step in plan.passes if isinstance(step, Replacer)]


def _only(cubin: Cubin, name: str) -> Function | None:
    with contextlib.suppress(RefusalError):  # `rewrite` will say why not
        return _function(cubin, name)
    return None


def _function(cubin: Cubin, name: str) -> Function:
    functions = [function for function in cubin.functions if function.name == name]
    if len(functions) != 1:
        raise RefusalError(f"its cubin has {len(functions)} functions of that name")
    return functions[0]


def _rewrite(request: Request, plan: Plan) -> Rewrite:
    cubin, name, blocks = Cubin.parse(request.cubin), request.kernel, {request.kernel: request.blocks}
    require_self_contained(cubin, _function(cubin, name))  # the original's module stays loaded, and in use
    offer = Offer(request.launches) if request.launches else _IRREPLACEABLE
    result, image = rewrite_cubin(Work(choose(cubin).only([name]), plan), blocks, offer)
    (report,) = result.reports
    if not (report.function or report.bindings):
        return Rewrite(_when_kept(report))
    sidecar = replacing(keeping(cubin.data, image, plan.numerics, blocks), report.bindings)
    own = tuple(binding for binding in sidecar.bindings if binding.name == name)  # so that no others load
    replacer = next((step.name for step in report.passes if step.launch), "")
    return Rewrite(_when_kept(report), image, replace(sidecar, bindings=own), replacer)


def _when_kept(report: KernelReport) -> Outcome:
    """What is to be said of a launch that is not replaced."""
    reason = "; ".join(dict.fromkeys(f"{step.name}: {step.reason}" for step in report.passes if step.reason))
    if report.function is None:
        return Outcome(report.name, "refused" if report.has_refusal else "unchanged", reason)
    edited = (step for step in report.passes if step.edits and not step.launch)
    return Outcome(report.name, "rewritten", reason, ", ".join(f"{s.name} {s.edits}" for s in edited))
