"""Run a graph one node at a time, to see its memory in between, and leave that memory as it was."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError
from sass2mlir.launch.arrays import Array
from sass2mlir.runtime.capturing.allocations import Allocation
from sass2mlir.runtime.capturing.graph import Node
from sass2mlir.runtime.driver import Handle, call

POISON = 0xFF
_WORKING = ("kernel", "memset", "memcpy")  # the kinds that the driver can switch off
_IDLE = ("empty", "event_record", "wait_event")
_DEFAULT_STREAM = 0


def require_steppable(nodes: Iterable[Node]) -> None:
    for node in nodes:
        if node.kind not in (*_WORKING, *_IDLE):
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
        self._executable: Handle | None = None
        self._position = 0

    def run_until(self, place: int) -> None:
        """Run the nodes before this one."""
        for node in self._nodes[self._position : place]:
            if node.kind in _WORKING:
                self._run(node)
        self._position = place

    def close(self) -> None:
        if self._executable is not None:
            cuda.cuGraphExecDestroy(self._executable)

    def _run(self, node: Node) -> None:
        if self._executable is None:
            self._executable = call(cuda.cuGraphInstantiate, self._graph, 0)
            for other in self._nodes:
                if other.kind in _WORKING:
                    call(cuda.cuGraphNodeSetEnabled, self._executable, other.node, 0)
        call(cuda.cuGraphNodeSetEnabled, self._executable, node.node, 1)
        call(cuda.cuGraphLaunch, self._executable, _DEFAULT_STREAM)
        call(cuda.cuCtxSynchronize)
        call(cuda.cuGraphNodeSetEnabled, self._executable, node.node, 0)
