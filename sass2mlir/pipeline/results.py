"""What became of each kernel, as plain data that can cross between processes."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from sass2mlir.binary.function import Function
from sass2mlir.contracts.verdict import Outcome, Verdict
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.render import render
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import Grant


class Status(StrEnum):
    REWRITTEN = "rewritten"
    UNCHANGED = "unchanged"
    REFUSED = "refused"


class Place(NamedTuple):
    offset: int
    text: str


class Finding(NamedTuple):
    """A contract's verdict, with the instructions that it names."""

    contract: str
    verdict: Verdict
    places: tuple[Place, ...]


class Refusal(NamedTuple):
    reason: str
    places: tuple[Place, ...] = ()


@dataclass(frozen=True, slots=True)
class PassReport:
    name: str
    status: Status
    edits: int = 0
    findings: tuple[Finding, ...] = ()
    refusal: Refusal | None = None
    declined: tuple[tuple[int, str], ...] = ()  # edits that the pass saw and left, by offset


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
    function: Function | None = None  # None if the kernel keeps its bytes
    unlocks: tuple[Unlock, ...] = ()

    @property
    def has_refusal(self) -> bool:
        return any(report.status is Status.REFUSED for report in self.passes)

    @property
    def status(self) -> Status:
        if self.function is None and self.has_refusal:
            return Status.REFUSED
        was_edited = any(report.status is Status.REWRITTEN for report in self.passes)
        return Status.REWRITTEN if was_edited else Status.UNCHANGED


class CheckReport(NamedTuple):
    name: str
    findings: tuple[Finding, ...]


def places_in(kernel: Kernel, offsets: tuple[int, ...]) -> tuple[Place, ...]:
    """Metadata may name an offset at which there is no instruction."""
    words = {
        offset: kernel.instructions[offset // WORD_BYTES].word
        for offset in offsets
        if 0 <= offset < len(kernel.function.text)
    }
    return tuple(
        Place(offset, render(words[offset], offset) if offset in words else "") for offset in offsets
    )


def findings_in(kernel: Kernel, verdicts: Mapping[str, Verdict]) -> tuple[Finding, ...]:
    return tuple(
        Finding(name, verdict, places_in(kernel, verdict.offsets)) for name, verdict in verdicts.items()
    )


def gravest(findings: "tuple[Finding, ...]") -> Finding | None:
    """The first violation, or else the first unknown; None if all is proved."""
    ranked = (
        f for outcome in (Outcome.VIOLATED, Outcome.UNKNOWN) for f in findings if f.verdict.outcome is outcome
    )
    return next(ranked, None)
