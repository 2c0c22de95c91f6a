"""What the passes have made of each kernel, as plain data that can cross between processes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sass2mlir.binary.attributes import parameters
from sass2mlir.binary.function import Function
from sass2mlir.contracts.verdict import Verdict, relied_blocks
from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import Grant, Numerics
from sass2mlir.launch.model import Dimensions, Launch
from sass2mlir.pipeline.findings import Finding, Refusal, places_in

if TYPE_CHECKING:
    from sass2mlir.ir.replacers import Proposal
    from sass2mlir.launch.sidecar.model import Binding, Condition
    from sass2mlir.passes.fuse.candidate import Link
    from sass2mlir.pipeline.holdings import Holdings


class Status(StrEnum):
    REWRITTEN = "rewritten"
    UNCHANGED = "unchanged"
    REFUSED = "refused"


class Proposed(NamedTuple):
    source: Function  # as the pass was given it
    proposal: "Proposal"

    @property
    def domain(self) -> "tuple[Condition, ...]":
        substitute = self.proposal.substitute
        return substitute.binding.domain if substitute else self.proposal.account.domain


class Fused(NamedTuple):
    """Consecutive launches that were looked at together."""

    kernels: tuple[str, ...]
    links: "tuple[Link, ...]"
    binding: "Binding | None" = None  # None if they stay apart
    has_barrier: bool = False
    dead: tuple[str, ...] = ()  # buffers
    notes: tuple[str, ...] = ()
    code: Function | None = None  # of the new kernel, before any other pass


class Timing(NamedTuple):
    """What `timers` has added to a kernel."""

    regions: tuple[str, ...]
    registers: tuple[int, int]  # before and after
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class PassReport:
    name: str
    status: Status
    edits: int = 0
    findings: tuple[Finding, ...] = ()
    refusal: Refusal | None = None
    declined: tuple[tuple[int, str], ...] = ()  # edits that the pass saw and left, by offset
    launch: Launch | None = None  # a replacing pass has a report for each
    proposed: Proposed | None = None
    fused: Fused | None = None
    timing: Timing | None = None
    rejected: Function | None = None  # the candidate that a contract did not accept
    seconds: float = field(default=0, compare=False)

    @property
    def reason(self) -> str:
        """Why it was refused, or why it left a launch to the original."""
        if self.refusal:
            return self.refusal.reason
        return self.proposed.proposal.objection if self.proposed else ""


class Snapshot(NamedTuple):
    """A kernel's code after a pass."""

    after: str
    code: Function
    is_rejected: bool = False  # so the next pass did not start from it
    edits: tuple[int | None, ...] = ()  # as `max_edits` counts them, by their offsets before the pass


INPUT = "input"  # what the first snapshot is after


class Unlock(NamedTuple):
    """What a pass would do under a wider policy."""

    grant: Grant
    pass_name: str
    edits: int


@dataclass(frozen=True, slots=True)
class KernelReport:
    name: str
    passes: tuple[PassReport, ...]
    sizes: tuple[int, int]  # instructions before and after, without the padding at the end
    function: Function | None = None  # the new code, until it is in a container
    is_changed: bool = False
    unlocks: tuple[Unlock, ...] = ()
    member: str | None = None
    snapshots: tuple[Snapshot, ...] = ()  # if the plan keeps them

    @property
    def has_refusal(self) -> bool:
        return any(report.status is Status.REFUSED for report in self.passes)

    @property
    def status(self) -> Status:
        if not (self.is_changed or self.bindings) and self.has_refusal:
            return Status.REFUSED
        was_edited = any(report.status is Status.REWRITTEN for report in self.passes)
        return Status.REWRITTEN if was_edited else Status.UNCHANGED

    @property
    def blocks(self) -> tuple[Dimensions, ...]:
        """The block sizes that the proofs of its new code rely on. With none, they hold for all."""
        return relied_blocks(self._verdicts_on_its_code())

    @property
    def bindings(self) -> "tuple[Binding, ...]":
        """Of the launches that were replaced, and of those that are kept if its code asks more of them."""
        accepted = [step for step in self.passes if step.status is Status.REWRITTEN]
        substitutes = (step.proposed.proposal.substitute for step in accepted if step.proposed)
        bindings = [each.binding for each in substitutes if each]
        bindings += (step.fused.binding for step in accepted if step.fused and step.fused.binding)
        domain = dict.fromkeys(each for verdict in self._verdicts_on_its_code() for each in verdict.domain)
        if domain and self.function:
            from sass2mlir.launch.sidecar.model import Binding, Source

            bindings.append(Binding((Source(self.name, parameters(self.function)),), tuple(domain)))
        return tuple(bindings)

    def _verdicts_on_its_code(self) -> Iterator[Verdict]:
        for step in self.passes if self.is_changed else ():
            if step.status is Status.REWRITTEN and not (step.proposed or step.fused):
                yield from (finding.verdict for finding in step.findings)

    def withdrawn(self, stage: str, reason: str) -> "KernelReport":
        """Its new code was proved, and yet cannot be published."""
        passes = (*self.passes, PassReport(stage, Status.REFUSED, refusal=Refusal(reason)))
        return replace(self, passes=passes, sizes=(self.sizes[0],) * 2, function=None, is_changed=False)


class Rewritten(NamedTuple):
    reports: tuple[KernelReport, ...]
    numerics: Numerics
    holdings: "Holdings | None" = None  # None for a bare cubin
    written: tuple[Path, ...] = ()  # the output, and its sidecar if it has one

    @property
    def has_refusal(self) -> bool:
        has_unread = bool(self.holdings and self.holdings.unread)
        return has_unread or any(report.has_refusal for report in self.reports)

    @property
    def blocks(self) -> dict[str, tuple[Dimensions, ...]]:
        return {report.name: report.blocks for report in self.reports if report.blocks}

    @property
    def bindings(self) -> "tuple[Binding, ...]":
        return tuple(dict.fromkeys(binding for report in self.reports for binding in report.bindings))


def length_of(kernel: Kernel) -> int:
    """Without the padding at the end."""
    count = len(kernel.instructions)
    while count and kernel.instructions[count - 1].operation.opcode == "NOP":
        count -= 1
    return count


def attempt(
    name: str, kernel: Kernel | None, work: Callable[..., PassReport], *arguments: object
) -> PassReport:
    """What the work reports, or else its refusal, whose offsets are the kernel's."""
    try:
        return work(*arguments)
    except BadInputError:
        raise
    except Exception as error:
        return refused(name, kernel, error)


def refused(name: str, kernel: Kernel | None, error: Exception) -> PassReport:
    """A fault in one pass must cost neither this kernel nor the others, so that is a refusal too."""
    if isinstance(error, RefusalError):
        refusal = Refusal(error.reason, places_in(kernel, error.offsets) if kernel else ())
    else:
        refusal = Refusal(f"internal error: {error!r}")
    return PassReport(name, Status.REFUSED, refusal=refusal)
