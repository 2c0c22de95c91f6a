"""Each kernel is proved in under a minute and 2 GB, with the start of Python counted."""

import functools
import time
from pathlib import Path
from typing import NamedTuple

from sass2mlir.contracts.verdict import Outcome, Verdict
from sass2mlir.garbage import collect_seldom
from tools.concurrency.apart import within
from tools.concurrency.subjects import Launched

SECONDS, GIGABYTES = 60, 2


class Figure(NamedTuple):
    text: str
    is_met: bool


def proof(subject: Launched, limit: float = SECONDS) -> Figure:
    start = time.perf_counter()
    if not (answer := within(limit, functools.partial(_judged, subject), is_fresh=True)):
        return Figure(f"{subject.label:<24} stopped after {limit:g} s", False)
    seconds, (verdicts, gigabytes) = time.perf_counter() - start, answer
    outcomes = ", ".join(f"{name} {verdict.outcome}" for name, verdict in verdicts.items())
    lacks = dict.fromkeys(each.reason for each in verdicts.values() if not _holds_everywhere(each))
    lines = [f"{subject.label:<24} {seconds:5.1f} s {gigabytes:5.2f} GB  {outcomes}", *lacks]
    return Figure("\n    ".join(lines), not lacks and seconds < SECONDS and gigabytes < GIGABYTES)


def _judged(subject: Launched) -> tuple[dict[str, Verdict], float]:
    collect_seldom()
    return subject.verdicts(subject.kernel), _peak_gigabytes()


def _peak_gigabytes() -> float:
    """getrusage would count what the parent had when it started this process."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) / 1e6


def _holds_everywhere(verdict: Verdict) -> bool:
    return verdict.outcome is Outcome.PROVED and all(scope.blocks is None for scope in verdict.scopes)
