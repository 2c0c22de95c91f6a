"""The page of `diff`."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sass2mlir.diff import report
from sass2mlir.diff.limits import Breach, Judgement
from sass2mlir.diff.model import Change, Diff, KernelDiff, SharedChanges
from sass2mlir.pages.code import both_sides, figures_of
from sass2mlir.pages.page import Entry, Page, table
from sass2mlir.pipeline.documents import Document
from sass2mlir.pipeline.names import counted


def write_diff_page(path: Path, a: Path, b: Path, diff: Diff, judgement: Judgement) -> None:
    breaches: dict[int, list[Breach]] = defaultdict(list)
    for breach in judgement.breaches:
        breaches[id(breach.kernel)].append(breach)
    entries = [_judged(entry_of(kernel), breaches[id(kernel)]) for kernel in diff.kernels]
    summary = [report.tally(diff)]
    if judgement.forbidden:
        summary.append(f"changes of {', '.join(judgement.forbidden)} are not allowed")
    if judgement.breaches:
        summary.append(f"{counted(len(judgement.breaches), 'limit')} not met")
    Page("diff", (a, b), judgement.outcome, summary, entries, tables=shared_tables(diff.shared)).write(path)


def entry_of(kernel: KernelDiff) -> Entry:
    sides = [side for side in (kernel.a, kernel.b) if side]
    body = {
        "figures": figures_of(*(side.figures for side in sides)),
        "tables": [_changes("Beside the code", kernel.changes)] if kernel.changes else [],
        "counts": report.spell_counts(kernel) if kernel.rows else None,
    }
    latest = kernel.latest
    size = latest.figures.instructions + (sides[0].figures.instructions if kernel.rows else 0)
    return Entry(
        latest.function.name, latest.member, kernel.status, body, size, functools.partial(both_sides, kernel)
    )


def shared_tables(shared: Sequence[SharedChanges]) -> list[Document]:
    return [_changes(member or "The whole file", changes) for member, changes in shared]


def _judged(entry: Entry, breaches: Sequence[Breach]) -> Entry:
    if not breaches:
        return entry
    status = "failed" if any(breach.is_certain for breach in breaches) else "unknown"
    return entry._replace(
        status=status, body=entry.body | {"alerts": list(map(report.spell_breach, breaches))}
    )


def _changes(title: str, changes: Sequence[Change]) -> Document:
    rows = [(aspect, what, a or "none", b or "none") for aspect, what, a, b in changes]
    return table(title, ("kind", "what", "before", "after"), rows)
