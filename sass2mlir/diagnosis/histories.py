"""Each kernel's code after each pass, with that of the kernels that a pass has made."""

from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.binary.cubin import Cubin
from sass2mlir.pipeline.results import KernelReport, Rewritten, Snapshot, Status


class History(NamedTuple):
    kernel: str
    member: str | None
    snapshots: tuple[Snapshot, ...]  # a new kernel's begin with the pass that made it


def histories(result: Rewritten) -> list[History]:
    """Of a plan that has kept snapshots."""
    found = {(each.name, each.member): each.snapshots for each in result.reports}
    for made in dict.fromkeys(first for report in result.reports for first in _made(report)):
        later = found.pop((made.code.name, None), ())[1:]  # the other passes run on a fused kernel too
        found[made.code.name, None] = (made, *later)
    return [History(*key, snapshots) for key, snapshots in found.items()]


def _made(report: KernelReport) -> Iterator[Snapshot]:
    for step in (each for each in report.passes if each.status is Status.REWRITTEN):
        if step.fused and step.fused.code:
            yield Snapshot(step.name, step.fused.code)
        if substitute := step.proposed and step.proposed.proposal.substitute:
            yield from (Snapshot(step.name, each) for each in Cubin.parse(substitute.image).functions)
