"""The transaction of a fusion: admit the launches, join their kernels, forward their values, judge."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.data import read_module_data
from sass2mlir.binary.function import Function
from sass2mlir.contracts.registry import NEED_A_BLOCK, NEED_A_LAUNCH, STANDALONE, judge
from sass2mlir.contracts.verdict import Joining, Premises, Subject
from sass2mlir.errors import RefusalError
from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.kernel.budget import GRANULE, MAX_REGISTERS, allocated, resident_warps
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from sass2mlir.launch.model import Launch, buffers_of
from sass2mlir.launch.sidecar.domain import meets
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.model import Binding, Condition, Sidecar
from sass2mlir.launch.sidecar.values import address_at
from sass2mlir.machine.threads import WARP
from sass2mlir.passes.forward_loads import ForwardLoads
from sass2mlir.passes.fuse import Fuse
from sass2mlir.passes.fuse.binding import binding_of, domain_of
from sass2mlir.passes.fuse.candidate import Candidate, Link
from sass2mlir.passes.fuse.joining import joined
from sass2mlir.pipeline.drafting import finished, realize, with_findings
from sass2mlir.pipeline.files import assemble
from sass2mlir.pipeline.findings import findings_in
from sass2mlir.pipeline.proposing import admit, decoded_source
from sass2mlir.pipeline.results import Fused, KernelReport, PassReport, Status, refused
from sass2mlir.pipeline.transaction import Plan, rewrite_kernel
from sass2mlir.traffic.chain import Chain, frame_of
from sass2mlir.traffic.graph import Graph
from sass2mlir.traffic.symbols import leaves
from sass2mlir.traffic.trace import trace_of

_MOST_STAGES = 8
_FULL_OCCUPANCY = 32  # registers
# `alias` has judged the draft.
_OF_THE_FINISHED_KERNEL = tuple(name for name in STANDALONE + NEED_A_LAUNCH + NEED_A_BLOCK if name != "alias")


class Fusion(NamedTuple):
    """What became of some consecutive launches."""

    launches: range
    report: PassReport
    image: bytes = b""  # a cubin of the new kernel alone
    later: KernelReport | None = None  # of the plan's other passes, on that kernel


def fusions(plan: Plan, launches: Sequence[Launch], functions: Sequence[Function | None]) -> Iterator[Fusion]:
    """Each chain grows until a launch cannot join it. A launch with no function is not to be touched."""
    timeline, start = _Timeline(plan, launches, functions), 0
    while start < len(launches) - 1:
        fusion, refusal = timeline.known(start) or timeline.grow(start)
        yield from filter(None, (fusion, refusal))
        start = fusion.launches.stop if fusion else start + 1


class _Timeline:
    def __init__(self, plan: Plan, launches: Sequence[Launch], functions: Sequence[Function | None]) -> None:
        assert plan.fusion
        self._plan, self._step, self._launches, self._functions = plan, plan.fusion, launches, functions
        self._made: dict[Binding, Fusion] = {}

    def known(self, start: int) -> tuple[Fusion, None] | None:
        """Launches that differ only in their buffers, as a model's layers do, share a binding."""
        for binding, fusion in self._made.items():
            if self._is_like(fusion.launches, start, binding.domain):
                return fusion._replace(launches=range(start, start + len(fusion.launches))), None
        return None

    def grow(self, start: int) -> tuple[Fusion | None, Fusion | None]:
        """The longest chain from here, and the refusal that has ended it."""
        chains, links, refusal = list[tuple[range, Candidate, tuple[Link, ...]]](), tuple[Link, ...](), None
        for end in range(start + 2, min(start + _MOST_STAGES, len(self._launches)) + 1):
            span, own = range(start, end), tuple[Link, ...]()
            if not self._are_related(span):
                break
            try:
                own = (candidate := self._candidate(span)).links
                if objection := candidate.objection:
                    raise RefusalError(objection)
            except Exception as error:
                refusal = self._refusal(span[-2:], own, error)
                break
            chains.append((span, candidate, links := links + own))
        for span, candidate, links in reversed(chains):
            try:
                fusion = self._fused(span, candidate, links)
            except Exception as error:
                fusion = self._refusal(span, links, error)
            if not fusion.report.refusal:
                return fusion, refusal
            refusal = _of_the_last_launch(fusion)
        return None, refusal

    def _refusal(self, span: range, links: tuple[Link, ...], error: Exception) -> Fusion:
        fused = Fused(tuple(self._launches[index].kernel for index in span), links)
        return Fusion(span, replace(refused(Fuse.name, None, error), fused=fused))

    def _are_related(self, span: range) -> bool:
        """Launches with neither a buffer nor a shape in common are not worth a refusal."""
        *earlier, last = (self._launches[index] for index in span)
        is_shared = {each.name for each in buffers_of(earlier)} & {each.name for each in last.buffers}
        is_alike = (last.grid, last.block) == (earlier[0].grid, earlier[0].block)
        return all(self._functions[index] for index in span) and bool(is_shared or is_alike)

    def _candidate(self, span: range) -> Candidate:
        launches = self._launches[span.start : span.stop]
        kernels = [decoded_source(function) for index in span if (function := self._functions[index])]
        for kernel, launch in zip(kernels, launches, strict=True):
            try:
                if launch.cluster or launch.cooperative or launch.is_dependent:
                    raise RefusalError("its launch is clustered, cooperative or a dependent")
                admit(kernel, launch)
                kernel.analysis(Graph)
            except RefusalError as error:
                raise RefusalError(f"{kernel.name}: {error}") from None
        return Candidate(kernels, launches)

    def _fused(self, span: range, candidate: Candidate, links: tuple[Link, ...]) -> Fusion:
        dead, notes = self._dead(span, candidate)
        cubin, kernel, report = _build(candidate, binding := binding_of(candidate, dead))
        fused = Fused(tuple(each.kernel for each in candidate.launches), links)
        if report.refusal:
            return Fusion(span, replace(report, fused=fused))
        notes += _still_stored(candidate, binding, kernel, dead)
        names = tuple(candidate.given[each].buffer.name for each in dead)
        fused = fused._replace(
            binding=binding,
            has_barrier=bool(candidate.needs.barriers),
            dead=names,
            notes=tuple(notes),
            code=kernel.function,
        )
        others = self._plan.for_a_fused_kernel()
        later = (
            rewrite_kernel(others, kernel.function, (candidate.launches[0].block,)) if others.passes else None
        )
        image = assemble(cubin, [(later and later.function) or kernel.function])
        self._made[binding] = Fusion(
            span, replace(report, fused=fused), image, later and replace(later, function=None)
        )
        return self._made[binding]

    def _is_like(self, span: range, start: int, domain: Sequence[Condition]) -> bool:
        """Whether a binding of these launches would also take those that begin there."""
        others = self._launches[start : start + len(span)]
        return [each.kernel for each in others] == [self._launches[i].kernel for i in span] and meets(
            domain, others
        )

    def _dead(self, span: range, candidate: Candidate) -> tuple[list[Expr], list[str]]:
        """A binding knows no names, so a buffer must be dead wherever in the file the binding applies."""
        domain, dead, notes = domain_of(candidate), [], []
        starts = [start for start in range(len(self._launches)) if self._is_like(span, start, domain)]
        for through, places in zip(candidate.chain.pointers, candidate.chain.frame.pointers, strict=True):
            name = candidate.given[through].buffer.name
            if not self._step.declares_dead(name) or not candidate.is_intermediate(through):
                notes += [f"{name!r} is no intermediate, so it stays"] * (name in self._step.patterns)
                continue
            twins = {n: address_at(self._launches[n:], places[0]).buffer.name for n in starts}
            later = ((twin, buffers_of(self._launches[n + len(span) :])) for n, twin in twins.items())
            if needed := next((twin for twin, buffers in later if twin in {e.name for e in buffers}), None):
                notes.append(f"{name!r} is still stored: a later launch takes {needed!r}")
            elif needed := next(
                (twin for twin in twins.values() if not self._step.declares_dead(twin)), None
            ):
                notes.append(
                    f"{name!r} is still stored: the same launches pass on {needed!r}, which is not dead"
                )
            else:
                dead.append(through)
        return dead, notes


def _of_the_last_launch(refusal: Fusion) -> Fusion:
    """The earlier ones may yet fuse without it."""
    assert refusal.report.fused
    kernels, links, *_ = refusal.report.fused
    fused = Fused(kernels[-2:], tuple(link for link in links if link.consumer == kernels[-1]))
    return Fusion(refusal.launches[-2:], replace(refusal.report, fused=fused))


def _build(candidate: Candidate, binding: Binding) -> tuple[Cubin, Kernel, PassReport]:
    cubin, function = joined(candidate, binding.kernels[0])
    plain, joining = decode_kernel(function), Joining(candidate.kernels, binding)
    verdicts = judge(Subject(plain, joining=joining), ["equivalence"])
    setting, counts = Chain(candidate.kernels, frame_of(binding)).fused_setting(binding), _counts(candidate)
    kernel, report = realize(plain, ForwardLoads(), setting, counts)
    if report.status is Status.UNCHANGED:
        kernel, report = finished(plain, counts)
    report = with_findings(
        replace(report, name=Fuse.name, edits=1, declined=()), findings_in(plain, verdicts)
    )
    if not report.refusal:
        (mapped,) = map_launches(Sidecar("", "", (), (binding,), "the binding"), candidate.launches)
        subject = Subject(kernel, premises=Premises(data=read_module_data(cubin.data)), joining=joining)
        verdicts = judge(subject, _OF_THE_FINISHED_KERNEL, [mapped.steps[0].launch])
        report = with_findings(report, findings_in(kernel, verdicts))
    return cubin, kernel, report


def _counts(candidate: Candidate) -> list[int]:
    """The highest count for each number of resident blocks, from that of the sources down to one."""
    warps = math.ceil(math.prod(candidate.launches[0].block) / WARP)
    least = max(_FULL_OCCUPANCY, *(allocated(each.function.register_count) for each in candidate.kernels))
    counts = {
        resident_warps(n) // warps: min(n, MAX_REGISTERS)
        for n in range(least, MAX_REGISTERS + GRANULE, GRANULE)
    }
    return [count for blocks, count in counts.items() if blocks]


def _still_stored(candidate: Candidate, binding: Binding, kernel: Kernel, dead: list[Expr]) -> Iterator[str]:
    setting = candidate.chain.fused_setting(binding)
    trace = trace_of(kernel, setting)
    stored = set().union(*(leaves(each.address) for each in trace.accesses.values() if each.writes))
    for through in (each for each in dead if each in stored):
        name = candidate.given[through].buffer.name
        yield f"{name!r} is still stored: it passes between threads or trips of a loop, or only in part"
