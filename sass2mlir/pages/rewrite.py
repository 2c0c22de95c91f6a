"""The page of `rewrite`. What it shows as the result is read back from the output."""

from collections import Counter, defaultdict
from pathlib import Path

from sass2mlir.diff.files import compare
from sass2mlir.diff.model import Diff, KernelDiff
from sass2mlir.errors import BadInputError
from sass2mlir.pages.diff import entry_of
from sass2mlir.pages.evidence import Evidence, places_of
from sass2mlir.pages.page import Entry, Page
from sass2mlir.pipeline.accounts import replacement_lines
from sass2mlir.pipeline.documents import Document
from sass2mlir.pipeline.fusion_accounts import fusion_lines
from sass2mlir.pipeline.names import counted, spell_blocks
from sass2mlir.pipeline.results import KernelReport, PassReport, Rewritten
from sass2mlir.pipeline.selection import Selection, choose
from sass2mlir.pipeline.tables import tally


def write_rewrite_page(path: Path, source: Selection, output: Path, result: Rewritten) -> None:
    """`source` is the selection that was rewritten, which still holds its code if the output replaced it."""
    assert source.path
    summary = [
        tally([report.status for report in result.reports]),
        f"numerics: {', '.join(sorted(result.numerics)) or 'exact'}",
        *(result.holdings.lines() if result.holdings else ()),
        *[f"{output} was not written, so only the input's code is shown"] * (not result.written),
    ]
    try:
        diff = compare(source, _written(source, output) if result.written else source, is_whole=False)
    except BadInputError as error:  # a large library that was replaced, or an output that is a pipe
        diff = Diff((), ())
        summary.append(f"no code is shown: {error}")
    compared: dict[tuple[str | None, str], list[KernelDiff]] = defaultdict(list)
    for kernel in diff.kernels:
        if kernel.a:
            compared[kernel.a.member, kernel.a.function.name].append(kernel)
    evidence, entries = Evidence(), []
    for report in result.reports:
        own = compared[report.member, report.name]
        entry = entry_of(own.pop(0)) if own else Entry(report.name, report.member, report.status, {})
        body = {"lines": _lines(report), "groups": [_pass(step, evidence) for step in report.passes]}
        entries.append(entry._replace(status=report.status, body=entry.body | body))
    entries += (entry_of(kernel) for kernel in diff.kernels if not kernel.a)
    outcome = "written" if result.written else "refused"
    Page("rewrite", (source.path, output), outcome, summary, entries, evidence.documents).write(path)


def _written(source: Selection, output: Path) -> Selection:
    """The chosen kernels, and those that the passes added."""
    if not output.is_file():
        raise BadInputError(f"{output} cannot be read back")
    written, names = choose(output), {choice.name for choice in source.choices}
    if not source.container:
        old = {function.name for function in source.parts[0].cubin().functions}
        names |= {choice.name for choice in written.choices} - old
    return written.only(names)


def _lines(report: KernelReport) -> list[str]:
    return [
        *[f"proved only for the block {spell_blocks(report.blocks)}"] * bool(report.blocks),
        *(
            f"--numerics {grant} would let {name} make {counted(edits, 'edit')}"
            for grant, name, edits in report.unlocks
        ),
    ]


def _pass(step: PassReport, evidence: Evidence) -> Document:
    declined = Counter(why for _, why in step.declined)
    lines = [
        *(replacement_lines(step) if step.launch else ()),
        *(fusion_lines(step.fused) if step.fused and (step.fused.links or step.fused.binding) else ()),
        *(f"it left {counted(count, 'place')} alone: {why}" for why, count in declined.most_common()),
    ]
    return {
        "title": step.name,
        "status": step.status,
        "edits": counted(step.edits, "edit") if step.edits else None,
        "lines": lines,
        "refusal": step.refusal and {"reason": step.refusal.reason, "places": places_of(step.refusal.places)},
        "evidence": evidence.numbers(step.findings),
    }
