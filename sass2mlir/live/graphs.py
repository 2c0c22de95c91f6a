"""Rewriting the kernels of captured graphs, and putting them in."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sass2mlir.errors import RefusalError
from sass2mlir.live.nodes import replace_node
from sass2mlir.live.report import Outcome, Report
from sass2mlir.live.rewriter import Request, Rewrite, Rewriter
from sass2mlir.runtime.capturing.kernel import CapturedKernel
from sass2mlir.runtime.capturing.result import Capture

_NESTED = ("graph", "conditional")  # the kinds of node that hold graphs of their own


def rewrite_graphs(captures: Sequence[Capture], rewriter: Rewriter) -> Report:
    """The graphs are alternatives, of which one runs in a call. None may have been replayed yet."""
    kernels = [kernel for capture in captures for kernel in capture.kernels]
    requests = _requests(kernels)
    rewrites = {request: rewriter.submit(request) for request in dict.fromkeys(requests.values())}

    def settle(kernel: CapturedKernel) -> Outcome:
        if request := requests.get(kernel):
            return _put_in(kernel, request, rewrites[request].result())
        return Outcome(kernel.name, "refused", f"its cubin was {kernel.evidence}")

    launches: dict[Outcome, int] = {}
    for capture in captures:
        for outcome, count in Counter([*map(settle, capture.kernels), *_nested(capture)]).items():
            launches.setdefault(outcome, count)
    return Report(replace(outcome, launches=count) for outcome, count in launches.items())


def _requests(kernels: Sequence[CapturedKernel]) -> dict[CapturedKernel, Request]:
    groups = defaultdict(list)
    for kernel in kernels:
        if cubin := kernel.cubin:
            groups[cubin, kernel.name].append(kernel)
    requests: dict[CapturedKernel, Request] = {}
    for (cubin, name), group in groups.items():
        requests |= dict.fromkeys(group, Request(cubin, name, tuple(sorted({each.block for each in group}))))
    return requests


def _put_in(kernel: CapturedKernel, request: Request, rewrite: Rewrite) -> Outcome:
    try:
        if rewrite.image:
            replace_node(kernel, request, rewrite.image)
    except RefusalError as error:
        return Outcome(kernel.name, "refused", str(error))
    return rewrite.outcome


def _nested(capture: Capture) -> list[Outcome]:
    reason = "the kernels of a graph within the graph are not looked at"
    return [
        Outcome(f"a {node.kind} node", "refused", reason) for node in capture.nodes if node.kind in _NESTED
    ]
