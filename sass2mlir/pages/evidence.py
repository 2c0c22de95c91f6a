"""What each contract said, and on what grounds."""

import json
from collections.abc import Iterable

from sass2mlir.contracts.verdict import Outcome, Timeline, Verdict
from sass2mlir.launch.sidecar.writing import describe_condition
from sass2mlir.pipeline.documents import Document
from sass2mlir.pipeline.findings import Finding, Place
from sass2mlir.pipeline.names import spell_blocks


class Evidence:
    """The findings of a page, each kept once."""

    def __init__(self) -> None:
        self.documents: list[Document] = []
        self._numbers: dict[str, int] = {}

    def numbers(self, findings: Iterable[Finding]) -> list[int]:
        return [self._number(_finding(finding)) for finding in findings]

    def _number(self, document: Document) -> int:
        number = self._numbers.setdefault(json.dumps(document), len(self.documents))
        if number == len(self.documents):
            self.documents.append(document)
        return number


def places_of(places: Iterable[Place]) -> list[Document]:
    return [
        {"offset": offset, "text": text, "source": source and f"{source.file}:{source.line}"}
        for offset, text, source in places
    ]


def _finding(finding: Finding) -> Document:
    verdict = finding.verdict
    is_only_tested = verdict.outcome is Outcome.PROVED and "tested" in (verdict.sides or ())
    return {
        "contract": finding.contract,
        "verdict": "tested" if is_only_tested else verdict.outcome,
        "reason": verdict.reason,
        "places": places_of(finding.places),
        "trusted": verdict.trusted,
        "domain": _domain(verdict),
        "coverage": verdict.coverage,
        "sides": verdict.sides
        and f"the source is {verdict.sides.source}, and the output {verdict.sides.output}",
        "warnings": [{"reason": text, "places": places_of(places)} for text, places in finding.warnings],
        "timeline": verdict.timeline and _timeline(verdict.timeline),
    }


def _domain(verdict: Verdict) -> list[str]:
    blocks = (
        [f"for the block {spell_blocks(verdict.blocks)}"] if verdict.blocks and not verdict.scopes else []
    )
    conditions = (json.dumps(describe_condition(condition)) for condition in verdict.domain)
    return [*map(str, verdict.scopes), *blocks, *conditions]


def _timeline(timeline: Timeline) -> Document:
    return timeline._asdict() | {"moments": [moment._asdict() for moment in timeline.moments]}
