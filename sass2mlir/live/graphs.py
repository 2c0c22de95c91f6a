"""Rewriting the kernels of captured graphs, and putting them in."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from sass2mlir.errors import RefusalError
from sass2mlir.launch.anonymous import anonymous
from sass2mlir.live.fusing import fuse_nodes, runs_in
from sass2mlir.live.nodes import is_kept, is_plain, replace_node
from sass2mlir.live.report import Outcome, Report
from sass2mlir.live.rewriter import Fusion, Request, Rewrite, Rewriter
from sass2mlir.runtime.capturing.kernel import CapturedKernel
from sass2mlir.runtime.capturing.result import Capture

_Chain: TypeAlias = tuple[Capture, tuple[CapturedKernel, ...], Fusion]
_NESTED = ("graph", "conditional")  # the kinds of node that hold graphs of their own


def rewrite_graphs(captures: Sequence[Capture], rewriter: Rewriter) -> Report:
    """The graphs are alternatives, of which one runs in a call. None may have been replayed yet."""
    chains, apart = _fusions(captures, rewriter)
    fused = {kernel for _, kernels, _ in chains for kernel in kernels}
    requests = _requests(captures, rewriter, fused)
    rewrites = {request: rewriter.submit(request) for request in dict.fromkeys(requests.values())}

    def settle(capture: Capture, kernel: CapturedKernel) -> Outcome:
        if not (request := requests.get(kernel)):
            return Outcome(kernel.name, "refused", f"its cubin was {kernel.evidence}")
        outcome = _put_in(capture, kernel, request, rewrites[request].result())
        if kernel not in apart:
            return outcome
        is_refused = outcome.status == "unchanged" and rewriter.fusing == "asked"
        reason = "; ".join(filter(None, (f"fuse: {apart[kernel]}", outcome.reason)))
        return replace(outcome, status="refused" if is_refused else outcome.status, reason=reason)

    outcomes = {each: settle(home, each) for home in captures for each in home.kernels if each not in fused}
    # Last, since a reset takes its edges from the nodes as they were captured.
    for capture, kernels, fusion in chains:
        outcomes |= _put_in_one(capture, kernels, fusion)
    launches: dict[Outcome, int] = {}
    for capture in captures:
        for outcome, count in Counter(
            [*map(outcomes.__getitem__, capture.kernels), *_nested(capture)]
        ).items():
            launches.setdefault(outcome, count)
    return Report(replace(outcome, launches=count) for outcome, count in launches.items())


def _fusions(
    captures: Sequence[Capture], rewriter: Rewriter
) -> tuple[list[_Chain], dict[CapturedKernel, str]]:
    """The kernels that become one, and why others do not. Unasked, only those of one shape are looked at."""
    homes = captures if rewriter.fusing else ()
    runs = [(home, run) for home in homes for run in runs_in(home, of_one_shape=rewriter.fusing != "asked")]
    answers = {request: rewriter.submit_run(request) for request in dict.fromkeys(r.request for _, r in runs)}
    chains, apart = list[_Chain](), dict[CapturedKernel, str]()
    for capture, (kernels, request) in runs:
        for fusion in answers[request].result():
            own = kernels[fusion.start : fusion.stop]
            if fusion.sidecar:
                chains.append((capture, own, fusion))
            else:
                apart |= dict.fromkeys(own, fusion.reason)
    return chains, apart


def _put_in_one(
    capture: Capture, kernels: Sequence[CapturedKernel], fusion: Fusion
) -> dict[CapturedKernel, Outcome]:
    try:
        fuse_nodes(capture, kernels, fusion)
    except RefusalError as error:
        return {each: Outcome(each.name, "refused", f"fuse: {error}") for each in kernels}
    return {
        each: Outcome(each.name, "rewritten", fusion.reason, fusion.edits, fusion.cached) for each in kernels
    }


def _requests(
    captures: Sequence[Capture], rewriter: Rewriter, fused: set[CapturedKernel]
) -> dict[CapturedKernel, Request]:
    homes = {kernel: capture for capture in captures for kernel in capture.kernels if kernel not in fused}
    groups = defaultdict(list)
    for kernel in homes:
        if cubin := kernel.cubin:
            groups[cubin, kernel.name].append(kernel)
    requests: dict[CapturedKernel, Request] = {}
    for (cubin, name), group in groups.items():
        request = Request(cubin, name, tuple(sorted({each.block for each in group})))
        requests |= dict.fromkeys(group, request)
        if (plain := list(filter(is_plain, group))) and rewriter.may_replace(request):
            launches = dict.fromkeys(anonymous(homes[kernel].launch_of(kernel)) for kernel in plain)
            requests |= dict.fromkeys(plain, request._replace(launches=tuple(launches)))
    return requests


def _put_in(capture: Capture, kernel: CapturedKernel, request: Request, rewrite: Rewrite) -> Outcome:
    outcome, image, sidecar, replacer = rewrite
    if sidecar and not is_kept(kernel, sidecar):
        outcome = Outcome(kernel.name, "rewritten", edits=replacer, cached=outcome.cached)
    try:
        if sidecar and outcome.status == "rewritten":
            replace_node(capture, kernel, request.cubin, image, sidecar)
    except RefusalError as error:
        return Outcome(kernel.name, "refused", str(error))
    return outcome


def _nested(capture: Capture) -> list[Outcome]:
    reason = "the kernels of a graph within the graph are not looked at"
    return [
        Outcome(f"a {node.kind} node", "refused", reason) for node in capture.nodes if node.kind in _NESTED
    ]
