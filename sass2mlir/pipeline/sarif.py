"""The findings of `check` as SARIF 2.1.0, which code scanning in CI reads."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from sass2mlir.contracts.verdict import Outcome
from sass2mlir.pipeline.check_results import Checked, CheckReport
from sass2mlir.pipeline.documents import Document
from sass2mlir.pipeline.findings import Place
from sass2mlir.pipeline.names import placed
from sass2mlir.version import version

_LEVELS = {Outcome.VIOLATED: "error", Outcome.UNKNOWN: "warning"}


def sarif_document(checked: Checked, binary: Path) -> Document:
    driver = {
        "name": "sass2mlir",
        "version": version(),
        "rules": [{"id": name} for name in checked.contracts],
    }
    results = [result for report in checked.reports for result in _results(report, binary)]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    }


def _results(report: CheckReport, binary: Path) -> Iterator[Document]:
    kernel = placed(report.name, report.member)

    def result(contract: str, level: str, text: str, places: tuple[Place, ...]) -> Document:
        first, *others = [_location(binary, report.name, place) for place in places or (None,)]
        related = [{"id": number, **each} for number, each in enumerate(others, 1)]
        message = {"text": f"{kernel}: {text}".replace("[", "\\[").replace("]", "\\]")}
        return {
            "ruleId": contract,
            "level": level,
            "message": message,
            "locations": [first],
            "relatedLocations": related,
        }

    for finding in report.findings:
        contract, verdict = finding.contract, finding.verdict
        if verdict.outcome in _LEVELS:
            yield result(contract, _LEVELS[verdict.outcome], finding.headline, finding.places)
        yield from (result(contract, "note", *warning) for warning in finding.warnings)


def _location(binary: Path, kernel: str, place: Place | None) -> Document:
    source = place and place.source
    physical: Document = {"artifactLocation": {"uri": _uri(Path(source.file) if source else binary)}}
    if source:
        physical["region"] = {"startLine": source.line}
    if place:
        physical["address"] = {"relativeAddress": place.offset, "kind": "instruction", "name": place.text}
    return {
        "physicalLocation": physical,
        "logicalLocations": [{"fullyQualifiedName": kernel, "kind": "function"}],
    }


def _uri(path: Path) -> str:
    """Code scanning wants paths that are relative to the checkout, where `check` is taken to run."""
    if path.is_absolute() and not path.is_relative_to(Path.cwd()):
        return path.as_uri()
    return quote((path.relative_to(Path.cwd()) if path.is_absolute() else path).as_posix())
