"""The transaction of an edit: lift, edit, lower, emit, and judge the bytes."""

from dataclasses import replace

from sass2mlir.codegen.mending import mend_controls
from sass2mlir.contracts.registry import CONTRACTS, READ_THE_INTENT, STANDALONE, judge
from sass2mlir.contracts.verdict import Edit, Premises, Subject
from sass2mlir.emit.emitter import emit
from sass2mlir.errors import RefusalError
from sass2mlir.ir.lift import lift
from sass2mlir.ir.lower import lower
from sass2mlir.ir.passes import Pass, Tally
from sass2mlir.ir.routine import Routine
from sass2mlir.kernel.intent import Intent
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import Numerics
from sass2mlir.launch.model import Dimensions
from sass2mlir.pipeline.findings import findings_in, refusal_by
from sass2mlir.pipeline.results import PassReport, Status


def apply_pass(
    kernel: Kernel, step: Pass, numerics: Numerics, blocks: tuple[Dimensions, ...], tally: Tally | None = None
) -> tuple[Kernel, PassReport]:
    if step.needs and step.needs not in numerics:
        raise RefusalError(f"it changes rounding, which only `--numerics {step.needs}` allows")
    routine = lift(kernel)
    routine.tally = tally or Tally()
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


def apply_by_hand(kernel: Kernel, routine: Routine) -> tuple[Kernel, PassReport]:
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
        return source, replace(report, status=Status.REFUSED, edits=0, refusal=refusal, rejected=function)
    return candidate, replace(report, status=Status.REWRITTEN) if is_new or report.edits else report
