"""Reports as text for a person."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from sass2mlir.contracts.verdict import Outcome, Scope
from sass2mlir.pipeline.check_results import Checked, CheckReport
from sass2mlir.pipeline.documents import not_run
from sass2mlir.pipeline.findings import Place
from sass2mlir.pipeline.launches import Launches, Origin
from sass2mlir.pipeline.names import counted, placed, printable, spell_blocks
from sass2mlir.pipeline.results import KernelReport, Status, Timing
from sass2mlir.pipeline.sites import sites_lines

_MOST_QUIET_ROWS = 30  # beyond this many, the kernels with nothing to report are only counted


def check_table(checked: Checked) -> Iterator[str]:
    reports = checked.reports
    for report in reports:
        is_shown = (
            report.outcome is not Outcome.PROVED or len(reports) <= _MOST_QUIET_ROWS or _has_caveats(report)
        )
        if is_shown:
            yield f"{report.outcome:<9} {placed(report.name, report.member)}"
            if report.member and report.launches:
                yield from (f"    {line}" for line in origin_lines(report.launches))
            yield from _domains(report)
        for finding in report.findings:
            if finding.verdict.outcome is not Outcome.PROVED:
                yield from _explanation(finding.headline, finding.places)
            for text, places in finding.warnings:
                yield from _explanation(f"warning from {finding.contract}: {text}", places)
    yield tally([report.outcome for report in reports])
    yield from checked.holdings.lines() if checked.holdings else ()
    runs = Counter(finding.contract for report in reports for finding in report.findings)
    yield "run: " + ", ".join(
        name if runs[name] == len(reports) else f"{name} (on the {runs[name]} whose launches are known)"
        for name in checked.contracts
    )
    if skipped := not_run(checked):
        yield "not run: " + ", ".join(f"{name} ({reason})" for name, reason in skipped.items())
    yield from _trusted(rule for report in reports for f in report.findings for rule in f.verdict.trusted)


def _domains(report: CheckReport) -> Iterator[str]:
    """Where the proofs about a launch hold. Those that hold alike share a line."""
    contracts: dict[Scope, list[str]] = {}
    for finding in report.findings:
        for scope in finding.verdict.scopes:
            contracts.setdefault(scope, []).append(finding.graded_contract)
    yield from (
        f"    {', '.join(names)}: proved {printable(str(scope))}" for scope, names in contracts.items()
    )


def _has_caveats(report: CheckReport) -> bool:
    """A warning is always shown, and so is a proof for only some blocks, or for recovered block sizes."""
    if any(f.warnings or any(scope.blocks for scope in f.verdict.scopes) for f in report.findings):
        return True
    narrowed = (f.verdict.blocks for f in report.findings if f.contract == "registers")
    return bool(report.launches and report.launches.host and any(narrowed))


def origin_lines(launches: Launches) -> Iterable[str]:
    if launches.host:
        return sites_lines(launches.host)
    origin = launches.origin if launches.origin is Origin.OPTION else f"the {launches.origin}"
    return [f"block {spell_blocks(launches.blocks)}, from {origin}"]


def rewrite_table(reports: Sequence[KernelReport]) -> Iterator[str]:
    # A replacement is about the kernels that are launched, and a cubin's other variants would bury them.
    is_brief = len(reports) > _MOST_QUIET_ROWS or any(map(_has_launches, reports))
    rows = [r for r in reports if r.status is not Status.UNCHANGED or _has_launches(r) or not is_brief]
    edits = [_spell_edits(report) or "-" for report in rows]
    width = max(map(len, ["edits", *edits]))
    if rows:
        yield f"{'status':<9}  {'instructions':^16}  {'edits':<{width}}  kernel"
    for report, made in zip(rows, edits, strict=True):
        before, after = report.sizes
        name = placed(report.name, report.member)
        yield f"{report.status:<9}  {before:>6} -> {after:<6}  {made:<{width}}  {name}"
        if report.blocks:
            yield f"    proved only for the block {spell_blocks(report.blocks)}"
        for step in report.passes:
            if step.launch:
                from sass2mlir.pipeline.accounts import replacement_lines

                yield from (f"    {printable(line)}" for line in replacement_lines(step))
            if (
                step.fused
                and step.fused.kernels[-1] == report.name
                and (step.fused.links or step.fused.binding)
            ):
                from sass2mlir.pipeline.fusion_accounts import fusion_lines

                yield from (f"    {printable(line)}" for line in fusion_lines(step.fused))
            if step.timing:
                yield from _timing_lines(step.timing)
            if step.refusal:
                yield from _explanation(
                    f"{step.name} was refused: {step.refusal.reason}", step.refusal.places
                )
    yield tally([report.status for report in reports])
    yield from _evidence(reports)
    yield from _left_undone(reports)


def _timing_lines(timing: Timing) -> Iterator[str]:
    before, after = timing.registers
    yield f"    timed: {', '.join(timing.regions)}; {before} -> {after} registers"
    yield from (f"    note: {note}" for note in timing.notes)


def _spell_edits(report: KernelReport) -> str:
    """A replacement counts its launches."""
    steps = (
        list(own)
        for _, own in itertools.groupby(report.passes, lambda step: step.name if step.launch else id(step))
    )
    counts = ((own[0].name, sum(step.edits for step in own)) for own in steps)
    return ", ".join(f"{name} {count}" for name, count in counts if count)


def _has_launches(report: KernelReport) -> bool:
    return any(step.launch or step.fused or step.timing for step in report.passes)


def _explanation(reason: str, places: tuple[Place, ...]) -> Iterator[str]:
    yield f"    {printable(reason)}"
    for offset, text, source in places:
        yield f"        /*{offset:04x}*/  {text}{f'  // {source.file}:{source.line}' if source else ''}"


def tally(states: Sequence[str]) -> str:
    counts = ", ".join(f"{count} {state}" for state, count in Counter(states).most_common())
    return f"{counted(len(states), 'kernel')}: {counts}" if states else "the cubin has no kernel"


def _evidence(reports: Sequence[KernelReport]) -> Iterator[str]:
    accepted = [step for report in reports for step in report.passes if step.status is Status.REWRITTEN]
    findings = [finding for step in accepted for finding in step.findings]
    # Of a verdict with sides, one side is only tested.
    counts = Counter(finding.contract for finding in findings if not finding.verdict.sides)
    if everywhere := [contract for contract, count in counts.items() if count == len(accepted)]:
        yield f"proved for every rewrite: {', '.join(everywhere)}"
    yield from _trusted(rule for finding in findings for rule in finding.verdict.trusted)


def _trusted(rules: Iterable[str]) -> Iterator[str]:
    if names := dict.fromkeys(rules):
        yield f"trusted: {printable('; '.join(names))}"


def _left_undone(reports: Sequence[KernelReport]) -> Iterator[str]:
    declined = Counter((step.name, why) for r in reports for step in r.passes for _, why in step.declined)
    for (name, why), count in declined.most_common():
        yield f"{name} left {counted(count, 'place')} alone: {why}"
    unlocks = [unlock for report in reports for unlock in report.unlocks]
    for grant, name in dict.fromkeys(unlock[:2] for unlock in unlocks):
        edits = [unlock.edits for unlock in unlocks if unlock.pass_name == name]
        gain = f"{counted(sum(edits), 'edit')} in {counted(len(edits), 'kernel')}"
        yield f"--numerics {grant} would let {name} make {gain}"
