"""The fusions of a cubin's launches: their kernels go into the file, and their reports to their sources'."""

import time
from collections.abc import Sequence
from dataclasses import replace

from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.grafting import graft
from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.launch.model import buffers_of
from sass2mlir.passes.fuse import Fuse
from sass2mlir.pipeline.findings import Refusal
from sass2mlir.pipeline.proposing import Offer
from sass2mlir.pipeline.results import KernelReport, PassReport, Status
from sass2mlir.pipeline.selection import Part
from sass2mlir.pipeline.transaction import Plan


def with_fusions(
    plan: Plan, part: Part, offer: Offer, image: bytes, reports: Sequence[KernelReport]
) -> tuple[list[KernelReport], bytes]:
    """The sources are the kernels as they came. The plan's other passes run again on what is made of them."""
    from sass2mlir.pipeline.fusing import fusions  # it loads z3

    assert plan.fusion
    timeline = offer.timeline or offer.launches
    names = [buffer.name for buffer in buffers_of(timeline)]
    for pattern in plan.fusion.patterns if not offer.obstacle else ():
        if not any(map(Fuse(pattern).declares_dead, names)):
            raise BadInputError(f"fuse: no launch has a buffer {pattern!r} that could be dead")
    functions = {function.name: function for function in part.functions()}
    sources = [functions.get(each.kernel) if each in offer.launches else None for each in timeline]
    steps: dict[str, list[PassReport]] = {}
    added, present = list[KernelReport](), {function.name for function in Cubin.parse(image).functions}
    began = time.perf_counter()
    for _, report, new, later in fusions(plan, timeline, sources):
        assert report.fused
        # The first of its kernels is charged with the time, and the new one with that of its own passes.
        seconds = time.perf_counter() - began - sum(each.seconds for each in (later.passes if later else ()))
        if report.fused.binding and (name := report.fused.binding.kernels[0]) not in present:
            try:
                image = graft(image, new)
                present.add(name)
                added += filter(None, [later])
            except RefusalError as error:
                fused = report.fused._replace(binding=None)
                report = PassReport(Fuse.name, Status.REFUSED, refusal=Refusal(error.reason), fused=fused)
        for kernel in report.fused.kernels if report.fused else ():
            own = steps.setdefault(kernel, [])
            own += [replace(report, seconds=max(seconds, 0))] * (report not in own)
            seconds = 0
        began = time.perf_counter()
    idle = [unfused(offer)]
    return [
        replace(each, passes=(*each.passes, *steps.get(each.name, idle))) for each in reports
    ] + added, image


def unfused(offer: Offer) -> PassReport:
    if offer.obstacle:
        return PassReport(Fuse.name, Status.REFUSED, refusal=Refusal(offer.obstacle))
    return PassReport(Fuse.name, Status.UNCHANGED)
