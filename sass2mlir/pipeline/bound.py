"""`check` of a cubin that a sidecar binds."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.contracts.launch.sidecars import Judgement, judge_sidecar
from sass2mlir.contracts.verdict import Verdict, combine
from sass2mlir.launch.model import Launch
from sass2mlir.launch.sidecar.publishing import beside
from sass2mlir.pipeline.check_results import CheckReport
from sass2mlir.pipeline.findings import Finding, Place
from sass2mlir.pipeline.selection import Part, Selection, choose


def judge_beside(
    path: Path, part: Part, source: Path | None, launches: tuple[Launch, ...]
) -> Judgement | None:
    """None if the cubin has no sidecar. The launches are the source's."""
    if not (sidecar := beside(path)):
        return None
    cubin = part.cubin()
    left_out = {function.name for function in cubin.functions} - {choice.name for choice in part.choices}
    left_out -= {b.sources[0].kernel for b in sidecar.bindings if not left_out.issuperset(b.kernels)}
    chosen = [launch for launch in launches if launch.kernel not in left_out]
    return judge_sidecar(sidecar, cubin.data, read_cubin(source).data if source else None, chosen)


def with_replacements(selection: Selection, judgement: Judgement) -> Selection:
    """Whoever chooses a kernel means what is launched in its place too."""
    names = {choice.name for choice in selection.choices} | {each.kernel for each in judgement.launches}
    return replace(choose(selection.parts[0].cubin()).only(names), path=selection.path)


def with_sidecar(report: CheckReport, verdicts: Mapping[str, Verdict]) -> CheckReport:
    """The sidecar's verdict joins the kernel's own on its launches, if it has any."""
    if report.name not in verdicts:
        return report
    is_launched = bool(report.launches and report.launches.whole)
    own = [finding for finding in report.findings if finding.contract == "launch" and is_launched]
    verdict = combine([verdicts[report.name], *(finding.verdict for finding in own)])
    places = next((finding.places for finding in own if finding.verdict == verdict), None)
    others = (finding for finding in report.findings if finding.contract != "launch")
    offsets = tuple(Place(offset, "") for offset in verdict.offsets)
    return report._replace(findings=(*others, Finding("launch", verdict, places or offsets)))
