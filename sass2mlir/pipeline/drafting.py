"""The transaction of a draft: it is proved against its source, and the finished kernel against it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from sass2mlir.contracts.registry import judge
from sass2mlir.contracts.verdict import Drafting, Edit, Subject, Verdict, combine
from sass2mlir.emit.drafts import intent_of
from sass2mlir.emit.emitter import emit
from sass2mlir.errors import RefusalError
from sass2mlir.ir.drafters import Drafter
from sass2mlir.kernel.budget import register_budget, register_floor
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import EXACT
from sass2mlir.passes.finish import Finish
from sass2mlir.pipeline.editing import apply_pass
from sass2mlir.pipeline.findings import Finding, findings_in, refusal_by
from sass2mlir.pipeline.results import PassReport, Status
from sass2mlir.traffic.setting import Setting


def apply_drafter(kernel: Kernel, step: Drafter, setting: Setting) -> tuple[Kernel, PassReport]:
    """The result takes every launch that the kernel does."""
    candidate, report = realize(kernel, step, setting, [register_budget(kernel)])
    if report.status is not Status.REWRITTEN:
        return kernel, report
    # What `launch` has compared the candidate with so far is the draft, which has registers to spare.
    subject = Subject(candidate, Edit(kernel, intent_of((), {})))
    report = with_findings(report, findings_in(candidate, judge(subject, ["launch"])))
    return kernel if report.refusal else candidate, report


def realize(
    kernel: Kernel, step: Drafter, setting: Setting, counts: Iterable[int]
) -> tuple[Kernel, PassReport]:
    """The step's first draft that fits one of these register counts."""
    refusal = RefusalError("the pass has made no draft")
    for draft, result in step.drafts(kernel, setting):
        report = PassReport(step.name, Status.UNCHANGED, result.edits, declined=result.declined)
        if draft is None:
            return kernel, report
        if register_floor(kernel):
            raise RefusalError("its register count also sizes a callee or the pool of USETMAXREG")
        intent = intent_of(draft.lines, draft.starts)
        drafted = decode_kernel(emit(kernel, intent))
        try:
            candidate, finishing = finished(drafted, counts)
        except RefusalError as error:
            refusal = error
            continue
        # As in an edit by hand, branches and guards are new. That they are right is for `equivalence`.
        verdicts = judge(Subject(drafted, Edit(kernel, intent, by_hand=True)), ("encoding", "layout"))
        verdicts |= judge(
            Subject(drafted, drafting=Drafting(kernel, draft, setting)), ("equivalence", "alias")
        )
        report = replace(report, status=Status.REWRITTEN, findings=finishing.findings)
        report = with_findings(report, findings_in(drafted, verdicts))
        return kernel if report.refusal else candidate, report
    raise refusal


def finished(drafted: Kernel, counts: Iterable[int]) -> tuple[Kernel, PassReport]:
    """Raises RefusalError if it fits none of the counts."""
    refusal = RefusalError("no register count suits the block")
    for count in counts:
        try:
            candidate, report = apply_pass(drafted, Finish(max=count), EXACT, ())
        except RefusalError as error:
            refusal = RefusalError(error.reason)  # its offsets are the draft's
            continue
        if candidate is not drafted or report.refusal:  # else its control codes have not been judged
            return candidate, report
    raise refusal


def with_findings(report: PassReport, earlier: Iterable[Finding]) -> PassReport:
    """Each contract must hold for every step. The first step's reason is the one that tells most."""
    findings = tuple(_joined({each.contract: each for each in earlier}, report.findings))
    if refusal := refusal_by(findings):
        return replace(report, status=Status.REFUSED, edits=0, findings=findings, refusal=refusal)
    return replace(report, findings=findings)


def _joined(earlier: Mapping[str, Finding], later: Iterable[Finding]) -> Iterator[Finding]:
    known = {each.contract: each for each in later}
    for contract in {**known, **earlier}:
        own = [each[contract] for each in (earlier, known) if contract in each]
        verdict: Verdict = combine([each.verdict for each in own])
        yield next(each for each in own if each.verdict.outcome is verdict.outcome)._replace(verdict=verdict)
