"""Run a graph a few nodes at a time, to see its memory in between, and leave that memory as it was."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.model import POISON
from sass2mlir.runtime.capturing.allocations import Allocation
from sass2mlir.runtime.capturing.graph import Node
from sass2mlir.runtime.driver import Handle, call

_KINDS = ("kernel", "memset", "memcpy", "empty", "event_record", "wait_event")  # whose writes can be undone
_DEFAULT_STREAM = 0


def require_steppable(nodes: Iterable[Node]) -> None:
    for node in nodes:
        if node.kind not in _KINDS:
            raise BadInputError(f"cannot save a graph that has a {node.kind} node")


def read(allocation: Allocation) -> Array:
    data = np.empty(allocation.size, np.uint8)
    call(cuda.cuMemcpy, data.ctypes.data, allocation.address, allocation.size)
    return data


@contextlib.contextmanager
def borrowing(allocations: Iterable[Allocation]) -> Iterator[None]:
    """Poison those that the graph starts without, and in the end put back whatever has changed."""
    call(cuda.cuCtxSynchronize)
    before = {allocation: read(allocation) for allocation in allocations}
    try:
        for allocation in before:
            if allocation.is_fresh:
                call(cuda.cuMemsetD8, allocation.address, POISON, allocation.size)
        yield
    finally:
        for allocation, data in before.items():
            if not np.array_equal(read(allocation), data):
                call(cuda.cuMemcpy, allocation.address, data.ctypes.data, allocation.size)
        call(cuda.cuCtxSynchronize)


class Stepper:
    def __init__(self, graph: Handle, nodes: Sequence[Node]) -> None:
        self._graph, self._nodes = graph, nodes
        self._position = 0

    def run_until(self, place: int) -> None:
        """Run the nodes before this one."""
        due, self._position = range(self._position, place), place
        if not due:
            return
        # The others are cut from a copy: a graph with cuGraphNodeSetEnabled's holes in it can fault.
        with contextlib.ExitStack() as stack:
            copy = call(cuda.cuGraphClone, self._graph)
            stack.callback(cuda.cuGraphDestroy, copy)
            for other in (node for at, node in enumerate(self._nodes) if at not in due):
                call(cuda.cuGraphDestroyNode, call(cuda.cuGraphNodeFindInClone, other.node, copy))
            executable = call(cuda.cuGraphInstantiate, copy, 0)
            stack.callback(cuda.cuGraphExecDestroy, executable)
            call(cuda.cuGraphLaunch, executable, _DEFAULT_STREAM)
            call(cuda.cuCtxSynchronize)
