"""Verdicts and refusals, with the instructions that they name."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from sass2mlir.contracts.verdict import Outcome, Verdict
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.render import render
from sass2mlir.kernel.model import Kernel

if TYPE_CHECKING:
    from sass2mlir.binary.sources import Source


class Place(NamedTuple):
    offset: int
    text: str
    source: "Source | None" = None


class Note(NamedTuple):
    text: str
    places: tuple[Place, ...]


class Finding(NamedTuple):
    """A contract's verdict, with the instructions that it names."""

    contract: str
    verdict: Verdict
    places: tuple[Place, ...]
    warnings: tuple[Note, ...] = ()

    @property
    def headline(self) -> str:
        return f"{self.contract} is {self.verdict.outcome}: {self.verdict.reason}"

    @property
    def graded_contract(self) -> str:
        """As in `footprint (STRICT)`."""
        return f"{self.contract} ({self.verdict.coverage})" if self.verdict.coverage else self.contract


class Refusal(NamedTuple):
    reason: str
    places: tuple[Place, ...] = ()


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
    def notes(verdict: Verdict) -> tuple[Note, ...]:
        return tuple(Note(text, places_in(kernel, offsets)) for text, offsets in verdict.warnings)

    return tuple(
        Finding(name, each, places_in(kernel, each.offsets), notes(each)) for name, each in verdicts.items()
    )


def gravest(findings: tuple[Finding, ...]) -> Finding | None:
    """The first violation, or else the first unknown; None if all is proved."""
    ranked = (
        f for outcome in (Outcome.VIOLATED, Outcome.UNKNOWN) for f in findings if f.verdict.outcome is outcome
    )
    return next(ranked, None)


def refusal_by(findings: tuple[Finding, ...]) -> Refusal | None:
    failed = gravest(findings)
    return failed and Refusal(failed.headline, failed.places)
