"""A whole cubin or container through the passes, and out again."""

import functools
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from sass2mlir.binary.function import Function
from sass2mlir.binary.publish import require_writable
from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import Blocks, Dimensions, Launch
from sass2mlir.pipeline.files import assemble, for_each
from sass2mlir.pipeline.fused_files import unfused, with_fusions
from sass2mlir.pipeline.launches import from_file
from sass2mlir.pipeline.names import spell_blocks
from sass2mlir.pipeline.proposing import NO_LAUNCH, Offer
from sass2mlir.pipeline.results import KernelReport, Rewritten
from sass2mlir.pipeline.selection import Part, Selection
from sass2mlir.pipeline.spreading import Batch, Progress, Task, spread
from sass2mlir.pipeline.transaction import Plan, rewrite_kernel

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from sass2mlir.binary.containers.container import Container
    from sass2mlir.binary.containers.member import Member, Packed

_Mapping: TypeAlias = Callable[[tuple[Launch, ...]], tuple[Launch, ...]]
_THROUGH_A_SIDECAR = (
    "through a sidecar, which a container has none of: "
    "take the cubin out with `sass2mlir list --extract FOLDER`"
)
_IN_A_CONTAINER = Offer(obstacle=f"a replacement is launched {_THROUGH_A_SIDECAR}")
_TIMERS_IN_A_CONTAINER = f"its buffer is passed {_THROUGH_A_SIDECAR}"


class Work(NamedTuple):
    selection: Selection
    plan: Plan
    executor: "Executor | None" = None
    progress: Progress | None = None

    def reports(self, blocks: Blocks, offer: Offer) -> Iterator[tuple[Part, Part, list[KernelReport]]]:
        def known(_: Part, name: str) -> tuple[tuple[Dimensions, ...], Offer]:
            own = tuple(launch for launch in offer.launches if launch.kernel == name)
            return blocks.get(name, ()), Offer(own, offer.obstacle)

        work = functools.partial(_rewrite, self.plan)
        return for_each(work, self.selection, known, self.executor, self.progress)

    def offer_in(self, launch: Path | None, kept: _Mapping = tuple) -> Offer:
        if launch is None or not (self.plan.replaces or self.plan.assumes_noalias):
            return NO_LAUNCH
        from sass2mlir.launch.file import read_launches

        return Offer(kept(launches := read_launches(launch)), timeline=launches)

    def blocks_in(self, launch: Path | None, mapped: _Mapping = tuple) -> Blocks:
        """Sizes from host code are never used here: they would narrow a proof unasked."""
        if launch is None:
            return {}
        from sass2mlir.launch.file import read_launches

        known = from_file(mapped(read_launches(launch)), self.selection, launch)
        return {name: each.blocks for name, each in known.items()}


def _rewrite(plan: Plan, function: Function, known: tuple[tuple[Dimensions, ...], Offer]) -> KernelReport:
    return rewrite_kernel(plan, function, *known)


def rewrite_cubin(work: Work, blocks: Blocks, offer: Offer = NO_LAUNCH) -> tuple[Rewritten, bytes]:
    ((part, _, reports),) = work.reports(blocks, offer)
    image = assemble(part.cubin(), (report.function for report in reports))
    if any(step.proposed for report in reports for step in report.passes):
        from sass2mlir.pipeline.replacing import settle

        reports, image = settle(image, reports, work.plan.numerics, work.executor)
    if work.plan.fusion:
        reports, image = with_fusions(work.plan, part, offer, image, reports)
    return Rewritten(tuple(reports), work.plan.numerics), image


def rewrite_in_memory(work: Work, *, launch: Path | None, strict: bool) -> tuple[Rewritten, bytes | None]:
    if work.selection.container:
        with tempfile.TemporaryDirectory() as folder:  # a container is verified as a file
            result = rewrite_file(work, Path(folder, "output"), launch=launch, strict=strict)
            return result._replace(written=()), result.written[0].read_bytes() if result.written else None
    result, image = rewrite_cubin(work, work.blocks_in(launch), work.offer_in(launch))
    return result, None if strict and result.has_refusal else image


def rewrite_file(
    work: Work, output: Path, *, launch: Path | None = None, strict: bool = False, sidecar: bool = False
) -> Rewritten:
    """Under `strict`, a refusal leaves the output unwritten."""
    path, container = work.selection.path, work.selection.container
    if (timers := work.plan.timers) and (container or not launch):
        obstacle = _TIMERS_IN_A_CONTAINER if container else "the grid sizes its buffer, so it needs --launch"
        raise BadInputError(f"{timers.name}: {obstacle}")
    if container:
        if sidecar:
            raise BadInputError(f"a sidecar binds bare cubins, and a {container.format} would not read it")
        require_writable(output)
        return _rewrite_container(work, container, output, work.blocks_in(launch), strict)
    from sass2mlir.launch.sidecar.publishing import Publication

    assert path
    publication = Publication(path, work.selection.parts[0].cubin().data, output, requested=sidecar)
    blocks, offer = (
        work.blocks_in(launch, publication.launches),
        work.offer_in(launch, publication.replaceable),
    )
    result, image = rewrite_cubin(work._replace(plan=replace(work.plan, timers=None)), blocks, offer)
    claims, timed = (work.plan.numerics, result.blocks, result.bindings), None
    if timers and launch:
        from sass2mlir.launch.file import read_launches
        from sass2mlir.pipeline.timed_files import Bound, with_timers

        plain = Bound(image, publication.sidecar(image, *claims))
        reports, bound = with_timers(timers, plain, read_launches(launch), result.reports)
        result, timed = result._replace(reports=tuple(reports)), None if bound is plain else bound
    if strict and result.has_refusal:
        return result
    beside = publication.finish_with(*timed) if timed else publication.finish(image, *claims)
    return result._replace(written=(output, beside) if beside else (output,))


def _rewrite_container(
    work: Work, container: "Container", output: Path, blocks: Blocks, strict: bool
) -> Rewritten:
    from sass2mlir.binary.containers.plan import plan_output

    reports: dict[str, list[KernelReport]] = {}
    replacements: dict[str, Packed] = {}
    batches = (_packing(*each) for each in work.reports(blocks, _IN_A_CONTAINER))
    for (label, first, made), packed in spread(batches, work.executor):
        if work.plan.fusion:
            made = [replace(each, passes=(*each.passes, unfused(_IN_A_CONTAINER))) for each in made]
        reports[label] = reports.get(first, made)
        if new := next(iter(packed), replacements.get(first)):
            replacements[label] = new
    placed = plan_output(container, replacements)
    result = Rewritten(tuple(_placed(reports, placed.refused)), work.plan.numerics, work.selection.holdings)
    if strict and result.has_refusal:
        return result
    placed.write(output)
    return result._replace(written=(output,))


def _packing(
    part: Part, first: Part, made: list[KernelReport]
) -> "Batch[tuple[str, str, list[KernelReport]], Packed]":
    """The task that makes a member's new bytes. The reports let go of the code, to bound the memory."""
    assert part.member and first.member
    reports = list(map(_for_any_launch, made))
    functions = [report.function for report in reports if report.function]
    tasks = (
        [Task(functools.partial(_pack, part.member.detached(), functions), part.size)] if functions else []
    )
    lean = [replace(report, function=None) for report in reports]
    return Batch((part.member.label, first.member.label, lean), tasks, part.member.size * len(tasks))


def _pack(member: "Member", functions: list[Function]) -> "Packed":
    return member.pack(assemble(member.parse(), functions))


def _for_any_launch(report: KernelReport) -> KernelReport:
    if not report.blocks:
        return report
    reason = (
        f"it is proved only for the block {spell_blocks(report.blocks)}, which a container cannot enforce"
    )
    return report.withdrawn("launch", reason)


def _placed(reports: Mapping[str, list[KernelReport]], refused: Mapping[str, str]) -> Iterator[KernelReport]:
    for label, own in reports.items():
        for report in own:
            is_lost = label in refused and report.is_changed
            yield replace(report.withdrawn("placement", refused[label]) if is_lost else report, member=label)
