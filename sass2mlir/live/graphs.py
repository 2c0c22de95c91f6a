"""Rewriting the kernels of captured graphs, and putting them in."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sass2mlir.errors import RefusalError
from sass2mlir.launch.anonymous import anonymous
from sass2mlir.live.nodes import is_kept, replace_node
from sass2mlir.live.report import Outcome, Report
from sass2mlir.live.rewriter import Request, Rewrite, Rewriter
from sass2mlir.runtime.capturing.kernel import CapturedKernel
from sass2mlir.runtime.capturing.result import Capture

_NESTED = ("graph", "conditional")  # the kinds of node that hold graphs of their own


def rewrite_graphs(captures: Sequence[Capture], rewriter: Rewriter) -> Report:
    """The graphs are alternatives, of which one runs in a call. None may have been replayed yet."""
    requests = _requests(captures, rewriter)
    rewrites = {request: rewriter.submit(request) for request in dict.fromkeys(requests.values())}

    def settle(capture: Capture, kernel: CapturedKernel) -> Outcome:
        if request := requests.get(kernel):
            return _put_in(capture, kernel, request, rewrites[request].result())
        return Outcome(kernel.name, "refused", f"its cubin was {kernel.evidence}")

    launches: dict[Outcome, int] = {}
    for capture in captures:
        outcomes = [*(settle(capture, kernel) for kernel in capture.kernels), *_nested(capture)]
        for outcome, count in Counter(outcomes).items():
            launches.setdefault(outcome, count)
    return Report(replace(outcome, launches=count) for outcome, count in launches.items())


def _requests(captures: Sequence[Capture], rewriter: Rewriter) -> dict[CapturedKernel, Request]:
    homes = {kernel: capture for capture in captures for kernel in capture.kernels}
    groups = defaultdict(list)
    for kernel in homes:
        if cubin := kernel.cubin:
            groups[cubin, kernel.name].append(kernel)
    requests: dict[CapturedKernel, Request] = {}
    for (cubin, name), group in groups.items():
        request = Request(cubin, name, tuple(sorted({each.block for each in group})))
        requests |= dict.fromkeys(group, request)
        if (plain := list(filter(_is_plain, group))) and rewriter.may_replace(request):
            launches = dict.fromkeys(anonymous(homes[kernel].launch_of(kernel)) for kernel in plain)
            requests |= dict.fromkeys(plain, request._replace(launches=tuple(launches)))
    return requests


def _is_plain(kernel: CapturedKernel) -> bool:
    """A node keeps its attributes and its edges, and these would not suit another kernel."""
    return not (kernel.cluster or kernel.cooperative or kernel.is_dependent)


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
