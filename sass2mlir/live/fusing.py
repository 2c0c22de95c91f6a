"""The kernel nodes of a graph that may be fused, and putting one node in the place of several."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.launch.model import buffers_of
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.live.nodes import add_edge, context_id, is_plain, launch_of, node_attributes, set_launch
from sass2mlir.live.rewriter import Fusion, FusionRequest
from sass2mlir.runtime.capturing.graph import nodes_of
from sass2mlir.runtime.capturing.kernel import CapturedKernel
from sass2mlir.runtime.capturing.result import Capture
from sass2mlir.runtime.driver import DriverError, call
from sass2mlir.runtime.module import Module

_BLIND = ("kernel", "memset", "empty")  # the kinds of node that read only what their parameters lead to

# None is ever unloaded: that waits for the GPU, which a finalizer must not, lest it spoil a capture.
_modules: dict[tuple[int, bytes], Module] = {}


class Run(NamedTuple):
    """Kernels of which each waits for the one before alone, and is alone in doing so."""

    kernels: tuple[CapturedKernel, ...]
    request: FusionRequest


def runs_in(capture: Capture, *, of_one_shape: bool) -> Iterator[Run]:
    kernels = {int(each.node): each for each in capture.kernels if is_plain(each) and each.cubin}
    followers = Counter(place for node in capture.nodes for place in node.after)
    overlapped = {place for node in capture.nodes for place in node.overlaps}
    runs: dict[int, list[CapturedKernel]] = {}  # by the place of the last node
    for place, node in enumerate(capture.nodes):
        if place in overlapped or not (kernel := kernels.get(int(node.node))):
            continue
        before = node.after[0] if len(node.after) == 1 and followers[node.after[0]] == 1 else -1
        goes_on = before in runs and _are_alike(runs[before][-1], kernel, of_one_shape)
        runs[place] = [*(runs.pop(before) if goes_on else ()), kernel]
    return (Run(tuple(run), _request(capture, run, place)) for place, run in runs.items() if len(run) > 1)


def _are_alike(first: CapturedKernel, second: CapturedKernel, of_one_shape: bool) -> bool:
    if of_one_shape and (first.grid, first.block) != (second.grid, second.block):
        return False
    return node_attributes(first.node) == node_attributes(second.node)


def _request(capture: Capture, run: list[CapturedKernel], last: int) -> FusionRequest:
    nodes = capture.nodes[last + 1 :]
    later = [each for each in capture.kernels if any(each.node is node.node for node in nodes)]
    launches, temporaries = capture.launches_of([*run, *later])
    if all(node.kind in _BLIND for node in nodes):
        temporaries -= {buffer.name for buffer in buffers_of(launches[len(run) :])}
    else:
        temporaries = set()
    own = launches[: len(run)]
    names = tuple(buffer.name for buffer in buffers_of(own) if buffer.name in temporaries)
    return FusionRequest(tuple(kernel.cubin or b"" for kernel in run), own, names)


def fuse_nodes(capture: Capture, kernels: Sequence[CapturedKernel], fusion: Fusion) -> None:
    """The first node takes the new launch and the followers of the last. Raises RefusalError if it cannot."""
    assert fusion.sidecar
    first, *others = kernels
    key = context_id(), fusion.image
    try:
        (mapped,) = map_launches(fusion.sidecar, list(map(launch_of, kernels)))
        if key not in _modules:
            _modules[key] = Module("the fused kernel", fusion.image)
        new = _modules[key].prepare(mapped.steps[0], lambda _: 0, cuda.CUstream(0))
    except BadInputError as error:
        raise RefusalError(str(error)) from error
    nodes, attributes = nodes_of(capture.graph), node_attributes(first.node)  # a reset may have joined them
    last = next(place for place, each in enumerate(nodes) if int(each.node) == int(others[-1].node))
    try:
        # These edges are implied already, so a failure after them leaves the graph's meaning as it was.
        for follower in (each.node for each in nodes if last in each.after):
            add_edge(capture, first.node, follower)
        set_launch(first.node, new.function, new.launch, new.values, attributes)
    except DriverError as error:
        set_launch(first.node, first.function, launch_of(first), first.parameters, attributes)
        raise RefusalError(f"its node cannot be changed: {error}") from error
    for kernel in others:
        call(cuda.cuGraphDestroyNode, kernel.node)
