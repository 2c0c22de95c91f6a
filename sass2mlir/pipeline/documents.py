"""Reports as JSON. Scripts rely on these names, so they are only ever added to."""

from typing import Any, TypeAlias

from sass2mlir.contracts.registry import CONTRACTS, NEED_A_BLOCK, NEED_AN_ORIGINAL
from sass2mlir.contracts.verdict import Scope
from sass2mlir.pipeline.check_results import Checked, CheckReport
from sass2mlir.pipeline.findings import Finding, Place
from sass2mlir.pipeline.results import Fused, KernelReport, PassReport, Rewritten
from sass2mlir.pipeline.sites import sites_document

REPORT_VERSION = 1
Document: TypeAlias = dict[str, Any]


def not_run(checked: Checked) -> dict[str, str]:
    """The other contracts, each with the reason."""

    def reason(name: str) -> str:
        if name in NEED_AN_ORIGINAL:
            return "it needs an original"
        if checked.asked:
            return "it was not asked for"
        return "it needs --launch or --block" if name in NEED_A_BLOCK else "it needs a launch"

    run = checked.contracts
    return {name: reason(name) for name in CONTRACTS if name not in run}


def check_document(checked: Checked) -> Document:
    kernels = list(map(_checked_kernel, checked.reports))
    skipped = [{"contract": name, "reason": reason} for name, reason in not_run(checked).items()]
    return {"version": REPORT_VERSION, "kernels": kernels, "not_run": skipped, **_container(checked)}


def rewrite_document(result: Rewritten) -> Document:
    kernels = list(map(_kernel, result.reports))
    return {
        "version": REPORT_VERSION,
        "numerics": sorted(result.numerics),
        "kernels": kernels,
        **_container(result),
    }


def _container(result: Checked | Rewritten) -> Document:
    return {"container": result.holdings.document()} if result.holdings else {}


def _identity(report: CheckReport | KernelReport) -> Document:
    return {"name": report.name, **({"member": report.member} if report.member else {})}


def _checked_kernel(report: CheckReport) -> Document:
    document = {**_identity(report), "contracts": list(map(_finding, report.findings))}
    if report.member and (launches := report.launches):
        document["launches"] = {"from": launches.origin, "blocks": list(map(list, launches.blocks))}
        document["launches"] |= sites_document(launches.host) if launches.host else {}
    return document


def _kernel(report: KernelReport) -> Document:
    return {
        **_identity(report),
        "status": report.status,
        "instructions": dict(zip(("before", "after"), report.sizes, strict=True)),
        "passes": list(map(_pass, report.passes)),
        "unlocks": [
            {"numerics": grant, "pass": name, "edits": edits} for grant, name, edits in report.unlocks
        ],
        **({"blocks": list(map(list, report.blocks))} if report.blocks else {}),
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
        **(_replacement(report) if report.launch else {}),
        **({"fusion": _fusion(report.fused)} if report.fused else {}),
        **({"timers": report.timing._asdict()} if report.timing else {}),
    }


def _fusion(fused: Fused) -> Document:
    from sass2mlir.pipeline.fusion_accounts import fusion_document

    return fusion_document(fused)


def _replacement(report: PassReport) -> Document:
    from sass2mlir.pipeline.accounts import replacement_document  # an edit's report is spared the sidecar

    return replacement_document(report)


def _finding(finding: Finding) -> Document:
    verdict = finding.verdict
    head = {"contract": finding.contract, "verdict": verdict.outcome, "reason": verdict.reason}
    warnings = [{"reason": text, **_places(places)} for text, places in finding.warnings]
    extras = {
        "holds_for": list(map(_scope, verdict.scopes)),
        "warnings": warnings,
        "coverage": verdict.coverage,
        "sides": verdict.sides and verdict.sides._asdict(),
    }
    body = {**_places(finding.places), "trusted": list(verdict.trusted)}
    return head | body | {key: value for key, value in extras.items() if value}


def _scope(scope: Scope) -> Document:
    document: Document = {
        "launch": scope.launch,
        "all_blocks": scope.blocks is None,
        "by_induction": scope.is_inductive,
    }
    return document | ({} if scope.blocks is None else {"blocks": list(map(list, scope.blocks))})


def _places(places: tuple[Place, ...]) -> Document:
    document: Document = {
        "offsets": [place.offset for place in places],
        "instructions": [place.text for place in places],
    }
    if any(place.source for place in places):
        document["sources"] = [place.source and place.source._asdict() for place in places]
    return document
