"""The page of `check`."""

import functools
from collections import Counter
from pathlib import Path

from sass2mlir.contracts.verdict import Outcome
from sass2mlir.diff.module import Module
from sass2mlir.pages.code import figures_of, one_side
from sass2mlir.pages.evidence import Evidence
from sass2mlir.pages.page import Entry, Page
from sass2mlir.pipeline.check_results import Checked
from sass2mlir.pipeline.documents import not_run
from sass2mlir.pipeline.selection import Selection
from sass2mlir.pipeline.tables import origin_lines, tally


def write_check_page(path: Path, selection: Selection, checked: Checked) -> None:
    assert selection.path
    parts, evidence, entries = {part.label: part for part in selection.parts}, Evidence(), []
    seen = Counter[tuple[str | None, str]]()  # a linked cubin may repeat a name
    module_of = functools.lru_cache(maxsize=1)(lambda member: Module(parts[member].cubin()))
    for report in checked.reports:
        module, key = module_of(report.member), (report.member, report.name)
        function = [each for each in module.cubin.functions if each.name == report.name][seen[key]]
        seen[key] += 1
        figures = module.figures(function)
        body = {
            "figures": figures_of(figures),
            "lines": list(origin_lines(report.launches)) if report.launches else [],
            "groups": [{"title": "Contracts", "evidence": evidence.numbers(report.findings)}],
        }
        is_warned = report.outcome is Outcome.PROVED and any(each.warnings for each in report.findings)
        status, code = "warned" if is_warned else report.outcome, functools.partial(one_side, function)
        entries.append(Entry(report.name, report.member, status, body, figures.instructions, code))
    skipped: dict[str, list[str]] = {}
    for name, reason in not_run(checked).items():
        skipped.setdefault(reason, []).append(name)
    summary = [
        tally([report.outcome for report in checked.reports]),
        *(checked.holdings.lines() if checked.holdings else ()),
        *(f"not run: {', '.join(names)} ({reason})" for reason, names in skipped.items()),
    ]
    Page("check", (selection.path,), checked.outcome, summary, entries, evidence.documents).write(path)
