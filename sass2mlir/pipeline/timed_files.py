"""The transaction of `timers`. It comes last, and times the kernels that the sidecar launches by then."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sass2mlir.binary.attributes import parameters
from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.elf import ET_EXEC, Elf
from sass2mlir.binary.function import Function
from sass2mlir.binary.signature import with_banks, with_pointer
from sass2mlir.contracts.launch.sidecars import judge_sidecar
from sass2mlir.contracts.registry import NEED_A_BLOCK, judge
from sass2mlir.contracts.verdict import Edit, Probing, Subject, Verdict, combine
from sass2mlir.emit.emitter import admit, emit
from sass2mlir.errors import RefusalError
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.transfers import Way
from sass2mlir.launch.fit import Demands
from sass2mlir.launch.model import Launch
from sass2mlir.launch.sidecar.mapping import Mapped, map_launches
from sass2mlir.launch.sidecar.model import Sidecar, digest, readings_size
from sass2mlir.launch.sidecar.timed import Timed, with_readings
from sass2mlir.passes.timers import Timers
from sass2mlir.passes.timers.probes import Probes
from sass2mlir.passes.timers.regions import regions_of
from sass2mlir.passes.timers.spare import spare_in
from sass2mlir.passes.timers.weaving import Woven, weave
from sass2mlir.pipeline.files import assemble
from sass2mlir.pipeline.findings import findings_in, refusal_by
from sass2mlir.pipeline.names import counted
from sass2mlir.pipeline.results import KernelReport, PassReport, Status, Timing, length_of, refused

_MOST_BYTES = 1 << 30  # of one launch's readings


class Bound(NamedTuple):
    image: bytes
    sidecar: Sidecar


class _Draft(NamedTuple):
    source: Kernel
    woven: Woven
    function: Function
    timed: Timed


def with_timers(
    step: Timers, bound: Bound, launches: Sequence[Launch], reports: Sequence[KernelReport]
) -> tuple[list[KernelReport], Bound]:
    """Whoever chooses a kernel means what is launched in its place too."""
    by_name = {report.name: report for report in reports}
    groups = map_launches(bound.sidecar, launches)
    chosen = (group for group in groups if all(each.kernel in by_name for each in group.sources))
    for name in dict.fromkeys(launch.kernel for group in chosen for launch, _ in group.steps):
        began, source = time.perf_counter(), None
        (function, *namesakes) = (each for each in Cubin.parse(bound.image).functions if each.name == name)
        try:
            if namesakes:
                raise RefusalError("the cubin has several functions of this name")
            kernel, report, bound = _attempt(step, source := decode_kernel(function), bound, launches)
        except Exception as error:
            kernel, report = None, refused(step.name, source, error)
        before = by_name.get(name) or KernelReport(name, (), (length_of(source) if source else 0,) * 2)
        by_name[name] = _extended(step, before, replace(report, seconds=time.perf_counter() - began), kernel)
    return list(by_name.values()), bound


def _extended(step: Timers, before: KernelReport, report: PassReport, kernel: Kernel | None) -> KernelReport:
    if report.timing and before.is_changed and any(isinstance(each, range) for each in step.wanted()):
        note = "the offsets were taken to be those of the code that the earlier passes left, not the input's"
        report = replace(report, timing=report.timing._replace(notes=(*report.timing.notes, note)))
    after = replace(before, passes=(*before.passes, report))
    if kernel is None:
        return after
    return replace(
        after, sizes=(before.sizes[0], length_of(kernel)), function=kernel.function, is_changed=True
    )


def _attempt(
    step: Timers, source: Kernel, bound: Bound, launches: Sequence[Launch]
) -> tuple[Kernel | None, PassReport, Bound]:
    groups = map_launches(bound.sidecar, launches)
    received = _launches_of(source.name, groups)
    if any(each.launch.kernel == source.name for group in groups for each in group.recordings):
        raise RefusalError("it has timers already: time its source again")
    if Elf(bound.image).header.type != ET_EXEC:  # its register counts do not cover its callees yet
        raise RefusalError("the cubin is relocatable: link it first")
    draft = _draft(step, source, received)
    image = assemble(Cubin.parse(bound.image), [draft.function])
    image = with_banks(image, {source.name: draft.function})
    sidecar = replace(with_readings(bound.sidecar, groups, {source.name: draft.timed}), output=digest(image))
    (function,) = (each for each in Cubin.parse(image).functions if each.section == source.function.section)
    kernel, timed = decode_kernel(function), Bound(image, sidecar)
    findings = findings_in(kernel, _verdicts(kernel, draft, timed, bound.sidecar, launches))
    if refusal := refusal_by(findings):
        return None, PassReport(step.name, Status.REFUSED, 0, findings, refusal, rejected=function), bound
    counts = source.function.register_count, function.register_count
    timing = Timing(draft.timed.regions, counts, tuple(_losses(source.function, function, received)))
    return (
        kernel,
        PassReport(step.name, Status.REWRITTEN, len(timing.regions), findings, timing=timing),
        timed,
    )


def _draft(step: Timers, source: Kernel, launches: Sequence[Launch]) -> _Draft:
    admit(source)
    regions = regions_of(source, step.wanted())
    if (size := max(readings_size(each.grid, each.block, len(regions)) for each in launches)) > _MOST_BYTES:
        raise RefusalError(
            f"the readings would take {size >> 20} MiB, over the limit of {_MOST_BYTES >> 20}: "
            "time fewer regions, or a smaller grid"
        )
    spare, parameter = spare_in(source, len(regions)), parameters(with_pointer(source.function))[-1].offset
    probes = Probes(spare, parameter, launches, bool(source.analysis(Outline).indices(Way.OUTSIDE)))
    woven = weave(source, regions, probes, spare.register_count)
    function = with_pointer(emit(source, woven.intent))
    return _Draft(source, woven, function, Timed(parameter, tuple(region.name for region in regions)))


def _verdicts(
    kernel: Kernel, draft: _Draft, bound: Bound, earlier: Sidecar, launches: Sequence[Launch]
) -> Mapping[str, Verdict]:
    source, (intent, places) = draft.source, draft.woven
    probing = Probing(source, places, bound.image, bound.sidecar.bindings, earlier.bindings)
    verdicts = judge(Subject(kernel, probing=probing), ["equivalence"])
    # As in an edit by hand, branches and the signature change. That they are right is for `equivalence`.
    widened = Kernel(with_pointer(source.function), source.instructions)
    verdicts |= judge(Subject(kernel, Edit(widened, intent, by_hand=True)), ("encoding", "layout"))
    judgement = judge_sidecar(bound.sidecar, bound.image, None, launches)
    own = [launch for launch in judgement.launches if launch.kernel == kernel.name]
    verdicts |= judge(Subject(kernel), ("predication", "registers", "completion", "launch"), own)
    verdicts["launch"] = combine([judgement.verdicts[kernel.name], verdicts["launch"]])
    return verdicts | judge(Subject(kernel, Edit(source, intent)), NEED_A_BLOCK, own)


def _launches_of(kernel: str, groups: Sequence[Mapped]) -> list[Launch]:
    return [launch for group in groups for launch, _ in group.steps if launch.kernel == kernel]


def _losses(old: Function, new: Function, launches: Sequence[Launch]) -> Iterator[str]:
    for block, shared in dict.fromkeys((each.block, each.dynamic_shared) for each in launches):
        was, now = (Demands.of(each).resident_blocks(block, shared) for each in (old, new))
        if now < was:
            yield (
                f"occupancy falls: a multiprocessor holds {counted(now, 'block')} of {list(block)} "
                f"and held {was}, so the cycles may not be the source's"
            )
