"""One kernel through the passes: admit, prepare a candidate, check its obligations, commit."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sass2mlir.binary.function import Function
from sass2mlir.codegen.mending import mend_controls
from sass2mlir.contracts.registry import CONTRACTS, READ_THE_INTENT, STANDALONE, judge
from sass2mlir.contracts.verdict import Edit, Premises, Subject
from sass2mlir.emit.emitter import emit
from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.ir.lift import lift
from sass2mlir.ir.lower import lower
from sass2mlir.ir.passes import Pass
from sass2mlir.ir.replacers import Replacer
from sass2mlir.ir.routine import Routine
from sass2mlir.kernel.intent import Intent
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import EXACT, Numerics
from sass2mlir.launch.model import Dimensions
from sass2mlir.pipeline.proposing import NO_LAUNCH, Offer, proposals
from sass2mlir.pipeline.results import (
    KernelReport,
    PassReport,
    Status,
    Unlock,
    findings_in,
    refusal_by,
    refused,
)

_THINNED = 0.03


@dataclass(frozen=True, slots=True)
class Plan:
    passes: tuple[Pass | Replacer, ...]
    numerics: Numerics = EXACT
    withheld: tuple[Pass, ...] = ()  # not allowed by the policy: only tried, to say what they would do
    follow_ups: tuple[Pass, ...] = ()  # applied only if the passes have removed enough instructions

    @property
    def replaces(self) -> bool:
        return any(isinstance(step, Replacer) for step in self.passes)


def rewrite_kernel(
    plan: Plan, function: Function, blocks: tuple[Dimensions, ...] = (), offer: Offer = NO_LAUNCH
) -> KernelReport:
    """A refused pass changes nothing, and the next goes on from what the earlier ones left."""
    original = accepted = decode_kernel(function)
    reports: list[PassReport] = []
    for steps in (plan.passes, plan.follow_ups):
        for step in steps:
            if isinstance(step, Replacer):
                reports += proposals(step, accepted, plan.numerics, offer)
            else:
                accepted, report = _attempt(step.name, accepted, _apply, step, plan.numerics, blocks)
                reports.append(report)
        if _length(accepted) > (1 - _THINNED) * _length(original):
            break
    unlocks = tuple(unlock for step in plan.withheld if (unlock := _preview(step, accepted)))
    return replace(_summary(original, accepted, reports), unlocks=unlocks)


def emit_kernel(routine: Routine, function: Function) -> KernelReport:
    """Take a routine that a person may have edited. It may mean something new, but must run soundly."""
    original = decode_kernel(function)
    accepted, report = _attempt("emit", original, _apply_by_hand, routine)
    return _summary(original, accepted, [report])


def _attempt(
    name: str, kernel: Kernel, work: Callable[..., tuple[Kernel, PassReport]], *arguments: object
) -> tuple[Kernel, PassReport]:
    try:
        return work(kernel, *arguments)
    except BadInputError:
        raise
    except Exception as error:
        return kernel, refused(name, kernel, error)


def _apply(
    kernel: Kernel, step: Pass, numerics: Numerics, blocks: tuple[Dimensions, ...]
) -> tuple[Kernel, PassReport]:
    if step.needs and step.needs not in numerics:
        raise RefusalError(f"it changes rounding, which only `--numerics {step.needs}` allows")
    routine = lift(kernel)
    result = step.run(routine)
    report = PassReport(step.name, Status.UNCHANGED, result.edits, declined=result.declined)
    intent = lower(routine) if result.has_controls else _with_controls(kernel, lower(routine))
    return _settle(Edit(kernel, intent, numerics), report, CONTRACTS, blocks, Premises(result.unaliased))


def _with_controls(kernel: Kernel, intent: Intent) -> Intent:
    """Mending keeps more of the compiler's work, but cannot insert a NOP where one is needed."""
    try:
        return mend_controls(kernel, intent)
    except RefusalError:
        from sass2mlir.codegen.controls import fresh_controls

        return fresh_controls(kernel, intent)


def _apply_by_hand(kernel: Kernel, routine: Routine) -> tuple[Kernel, PassReport]:
    edit = Edit(kernel, mend_controls(kernel, lower(routine, by_hand=True)), by_hand=True)
    return _settle(edit, PassReport("emit", Status.UNCHANGED), STANDALONE, (), Premises())


def _settle(
    edit: Edit,
    report: PassReport,
    contracts: tuple[str, ...],
    blocks: tuple[Dimensions, ...],
    premises: Premises,
) -> tuple[Kernel, PassReport]:
    """Emit the intent, decode those bytes afresh, and take them only if every contract is proved."""
    source = edit.original
    function = emit(source, edit.intent)
    is_new = function != source.function
    candidate = decode_kernel(function) if is_new else source
    verdicts = judge(
        Subject(candidate, edit, premises=premises), contracts if is_new else READ_THE_INTENT, blocks
    )
    report = replace(report, findings=findings_in(candidate, verdicts))
    if refusal := refusal_by(report.findings):
        return source, replace(report, status=Status.REFUSED, edits=0, refusal=refusal)
    return candidate, replace(report, status=Status.REWRITTEN) if is_new or report.edits else report


def _preview(step: Pass, kernel: Kernel) -> Unlock | None:
    try:
        edits = step.run(lift(kernel)).edits
    except Exception:  # a hint is not worth a failed rewrite
        return None
    return Unlock(step.needs, step.name, edits) if step.needs and edits else None


def _summary(original: Kernel, accepted: Kernel, reports: list[PassReport]) -> KernelReport:
    changed = accepted.function if accepted.function != original.function else None
    sizes = (_length(original), _length(accepted))
    return KernelReport(original.name, tuple(reports), sizes, changed, is_changed=changed is not None)


def _length(kernel: Kernel) -> int:
    count = len(kernel.instructions)
    while count and kernel.instructions[count - 1].operation.opcode == "NOP":
        count -= 1
    return count
