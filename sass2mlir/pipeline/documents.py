"""Reports as JSON. Scripts rely on these names, so they are only ever added to."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from sass2mlir.contracts.registry import CONTRACTS, NEED_AN_ORIGINAL
from sass2mlir.kernel.numerics import Numerics
from sass2mlir.pipeline.results import CheckReport, Finding, KernelReport, PassReport, Place

REPORT_VERSION = 1
Document: TypeAlias = dict[str, Any]


def not_run(contracts: tuple[str, ...]) -> dict[str, str]:
    """The other contracts, each with the reason."""
    skipped = (name for name in CONTRACTS if name not in contracts)
    return {
        name: "it needs an original" if name in NEED_AN_ORIGINAL else "it was not asked for"
        for name in skipped
    }


def check_document(reports: Iterable[CheckReport], contracts: tuple[str, ...]) -> Document:
    kernels = [{"name": report.name, "contracts": list(map(_finding, report.findings))} for report in reports]
    skipped = [{"contract": name, "reason": reason} for name, reason in not_run(contracts).items()]
    return {"version": REPORT_VERSION, "kernels": kernels, "not_run": skipped}


def rewrite_document(reports: Iterable[KernelReport], numerics: Numerics) -> Document:
    return {"version": REPORT_VERSION, "numerics": sorted(numerics), "kernels": list(map(_kernel, reports))}


def _kernel(report: KernelReport) -> Document:
    return {
        "name": report.name,
        "status": report.status,
        "instructions": dict(zip(("before", "after"), report.sizes, strict=True)),
        "passes": list(map(_pass, report.passes)),
        "unlocks": [
            {"numerics": grant, "pass": name, "edits": edits} for grant, name, edits in report.unlocks
        ],
    }


def _pass(report: PassReport) -> Document:
    refusal = {"reason": report.refusal.reason, **_places(report.refusal.places)} if report.refusal else {}
    return {
        "pass": report.name,
        "status": report.status,
        "edits": report.edits,
        **refusal,
        "contracts": list(map(_finding, report.findings)),
        "declined": [{"offset": offset, "reason": reason} for offset, reason in report.declined],
    }


def _finding(finding: Finding) -> Document:
    verdict = finding.verdict
    head = {"contract": finding.contract, "verdict": verdict.outcome, "reason": verdict.reason}
    return {**head, **_places(finding.places), "trusted": list(verdict.trusted)}


def _places(places: tuple[Place, ...]) -> Document:
    return {"offsets": [place.offset for place in places], "instructions": [place.text for place in places]}
