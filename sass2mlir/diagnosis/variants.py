"""Rewrites of one input under several plans, which last only as long as the search."""

import contextlib
import itertools
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sass2mlir.pipeline.names import counted
from sass2mlir.pipeline.results import Rewritten
from sass2mlir.pipeline.rewriting import Work, rewrite_file
from sass2mlir.pipeline.selection import Selection
from sass2mlir.pipeline.spreading import Progress
from sass2mlir.pipeline.transaction import Plan


class Variant(NamedTuple):
    path: Path
    result: Rewritten


class Workshop:
    def __init__(self, folder: Path, launch: Path | None, executor: Executor | None) -> None:
        self._paths = (folder / f"variant{number}" for number in itertools.count())
        self._launch, self._executor = launch, executor

    def make(self, selection: Selection, plan: Plan, progress: Progress | None = None) -> Variant:
        work = Work(selection, replace(plan, withheld=(), keeps_snapshots=True), self._executor, progress)
        return Variant(path := next(self._paths), rewrite_file(work, path, launch=self._launch))


@contextlib.contextmanager
def workshop(launch: Path | None, executor: Executor | None = None) -> Iterator[Workshop]:
    with tempfile.TemporaryDirectory() as folder:
        yield Workshop(Path(folder), launch, executor)


def refusal_lines(result: Rewritten) -> Iterator[str]:
    """A pass that is refused changes nothing, which must not be taken for its innocence."""
    refused = Counter(step.name for report in result.reports for step in report.passes if step.refusal)
    for name, count in refused.items():
        yield f"{name} was refused in {counted(count, 'kernel')}; `rewrite` says why"
