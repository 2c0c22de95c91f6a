"""One kernel through the passes: admit, prepare a candidate, check its obligations, commit."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from sass2mlir.binary.function import Function
from sass2mlir.errors import BadInputError
from sass2mlir.ir.drafters import Drafter
from sass2mlir.ir.lift import lift
from sass2mlir.ir.passes import Pass, Tally
from sass2mlir.ir.replacers import Replacer
from sass2mlir.ir.routine import Routine
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import EXACT, Numerics
from sass2mlir.launch.model import Dimensions, Launch
from sass2mlir.passes.fuse import Fuse
from sass2mlir.passes.timers import Timers
from sass2mlir.pipeline.editing import apply_by_hand, apply_pass
from sass2mlir.pipeline.proposing import NO_LAUNCH, Offer, proposals
from sass2mlir.pipeline.results import (
    INPUT,
    KernelReport,
    PassReport,
    Snapshot,
    Status,
    Unlock,
    length_of,
    refused,
)

_THINNED = 0.03  # the share of instructions that the passes must remove for the follow-ups to run


@dataclass(frozen=True, slots=True)
class Plan:
    passes: tuple[Pass | Drafter | Replacer, ...]
    numerics: Numerics = EXACT
    withheld: tuple[Pass, ...] = ()  # not allowed by the policy: only tried, to say what they would do
    follow_ups: tuple[Pass, ...] = ()  # applied only if the passes have removed enough instructions
    assumes_noalias: bool = False  # pointers that no given launch makes overlap never do
    fusion: Fuse | None = None  # it spans kernels, so it is none of the passes
    max_edits: int | None = None  # in each kernel
    keeps_snapshots: bool = False
    timers: Timers | None = None  # it needs the finished sidecar, so it is none of the passes either

    @property
    def replaces(self) -> bool:
        return bool(self.fusion) or any(isinstance(step, Replacer) for step in self.passes)

    def for_a_fused_kernel(self) -> "Plan":
        edits = tuple(step for step in self.passes if not isinstance(step, Replacer))
        return Plan(edits, self.numerics, follow_ups=self.follow_ups, keeps_snapshots=self.keeps_snapshots)


def rewrite_kernel(
    plan: Plan, function: Function, blocks: tuple[Dimensions, ...] = (), offer: Offer = NO_LAUNCH
) -> KernelReport:
    """A refused pass changes nothing, and the next goes on from what the earlier ones left."""
    if plan.timers:
        raise BadInputError("timers needs a sidecar for its buffer, so only `rewrite` to a file applies it")
    original = accepted = decode_kernel(function)
    reports, snapshots, tally = list[PassReport](), [Snapshot(INPUT, function)], Tally(plan.max_edits)

    def apply(step: Pass | Drafter | Replacer) -> tuple[Kernel, list[PassReport]]:
        if tally.is_spent:
            return accepted, [PassReport(step.name, Status.UNCHANGED)]
        if isinstance(step, Replacer):
            return accepted, list(proposals(step, accepted, plan.numerics, offer))
        if isinstance(step, Drafter):
            unaliased = offer.launches if plan.assumes_noalias else ()
            kernel, report = _attempt(step.name, accepted, _apply_drafter, step, blocks, unaliased)
        else:
            kernel, report = _attempt(step.name, accepted, apply_pass, step, plan.numerics, blocks, tally)
        return kernel, [report]

    for steps in (plan.passes, plan.follow_ups):
        for step in steps:
            began, counted = time.perf_counter(), len(tally.offsets)
            accepted, made = apply(step)
            reports += (replace(each, seconds=(time.perf_counter() - began) / len(made)) for each in made)
            if len(tally.offsets) == counted and any(each.status is not Status.UNCHANGED for each in made):
                tally.allows(None)  # the pass has not asked, so all its work counts as one edit
            rejected = next((each.rejected for each in made if each.rejected), None)
            edits = tuple(tally.offsets[counted:])
            snapshots.append(Snapshot(step.name, rejected or accepted.function, bool(rejected), edits))
        if length_of(accepted) > (1 - _THINNED) * length_of(original):
            break
    unlocks = tuple(unlock for step in plan.withheld if (unlock := _preview(step, accepted)))
    kept = tuple(snapshots) if plan.keeps_snapshots else ()
    return replace(_summary(original, accepted, reports), unlocks=unlocks, snapshots=kept)


def emit_kernel(routine: Routine, function: Function) -> KernelReport:
    """Take a routine that a person may have edited. It may mean something new, but must run soundly."""
    original = decode_kernel(function)
    accepted, report = _attempt("emit", original, apply_by_hand, routine)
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


def _apply_drafter(
    kernel: Kernel, step: Drafter, blocks: tuple[Dimensions, ...], unaliased: tuple[Launch, ...]
) -> tuple[Kernel, PassReport]:
    from sass2mlir.pipeline.drafting import apply_drafter  # these load z3
    from sass2mlir.traffic.setting import Setting, setting_for

    setting = Setting() if step.holds_for_every_launch else setting_for(kernel.function, blocks, unaliased)
    return apply_drafter(kernel, step, setting)


def _preview(step: Pass, kernel: Kernel) -> Unlock | None:
    try:
        edits = step.run(lift(kernel)).edits
    except Exception:  # a hint is not worth a failed rewrite
        return None
    return Unlock(step.needs, step.name, edits) if step.needs and edits else None


def _summary(original: Kernel, accepted: Kernel, reports: list[PassReport]) -> KernelReport:
    changed = accepted.function if accepted.function != original.function else None
    sizes = (length_of(original), length_of(accepted))
    return KernelReport(original.name, tuple(reports), sizes, changed, is_changed=changed is not None)
