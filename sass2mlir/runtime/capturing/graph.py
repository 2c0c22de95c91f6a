"""A graph's nodes, in an order in which they could run one by one."""

import ctypes
import heapq
from collections import defaultdict
from dataclasses import dataclass

from cuda.bindings import driver as cuda

from sass2mlir.runtime.driver import DriverError, Handle, call

_EDGE_DATA_SINCE = 12030
_PROGRAMMATIC = 1  # an edge's type


@dataclass(frozen=True, slots=True)
class Node:
    node: Handle
    kind: str  # kernel, memset, memcpy, and so on, as the driver's CUgraphNodeType
    after: tuple[int, ...]  # the places, in the same order, of the nodes that it depends on
    overlaps: tuple[int, ...]  # those of them that need not have ended before it starts


class _EdgeData(ctypes.Structure):
    _fields_ = (("ports", ctypes.c_ubyte * 2), ("type", ctypes.c_ubyte), ("reserved", ctypes.c_ubyte * 5))


def nodes_of(graph: Handle) -> tuple[Node, ...]:
    _, count = call(cuda.cuGraphGetNodes, graph, 0)
    handles = [int(node) for node in call(cuda.cuGraphGetNodes, graph, count)[0]] if count else []
    before: dict[int, dict[int, bool]] = {handle: {} for handle in handles}
    for source, target, is_programmatic in _edges(graph):
        before[target][source] = is_programmatic
    places = {handle: place for place, handle in enumerate(_in_order(before))}
    nodes = []
    for handle in places:
        node = cuda.CUgraphNode(handle)
        kind = call(cuda.cuGraphNodeGetType, node).name.removeprefix("CU_GRAPH_NODE_TYPE_").lower()
        after = sorted(places[source] for source in before[handle])
        overlaps = sorted(places[source] for source, early in before[handle].items() if early)
        nodes.append(Node(node, kind, tuple(after), tuple(overlaps)))
    return tuple(nodes)


def destination_of(node: Node) -> int:
    """The first address that a memset or a memcpy writes."""
    if node.kind == "memset":
        return int(call(cuda.cuGraphMemsetNodeGetParams, node.node).dst)
    copy = call(cuda.cuGraphMemcpyNodeGetParams, node.node)
    is_host = copy.dstMemoryType == cuda.CUmemorytype.CU_MEMORYTYPE_HOST
    return int(copy.dstHost if is_host else copy.dstDevice)


def _in_order(before: dict[int, dict[int, bool]]) -> list[int]:
    """Where the edges leave a choice, the node that was recorded first comes first."""
    handles = list(before)
    waiting = [len(sources) for sources in before.values()]
    followers = defaultdict(list)
    for index, sources in enumerate(before.values()):
        for source in sources:
            followers[source].append(index)
    ready, ordered = [index for index, count in enumerate(waiting) if not count], []
    while ready:
        ordered.append(handles[heapq.heappop(ready)])
        for index in followers[ordered[-1]]:
            waiting[index] -= 1
            if not waiting[index]:
                heapq.heappush(ready, index)
    return ordered


def _edges(graph: Handle) -> list[tuple[int, int, bool]]:
    """Not through the bindings: some releases of those return each edge's data from freed memory."""
    address, _ = call(cuda.cuGetProcAddress, b"cuGraphGetEdges", _EDGE_DATA_SINCE, 0)
    function = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 5)(int(address))
    count = ctypes.c_size_t()

    def fill(*arrays: object) -> None:
        if status := function(int(graph), *arrays, ctypes.byref(count)):
            raise DriverError(f"cuGraphGetEdges failed with {cuda.CUresult(status).name}")

    fill(None, None, None)
    sources, targets, data = (
        (kind * count.value)() for kind in (ctypes.c_uint64, ctypes.c_uint64, _EdgeData)
    )
    if count.value:
        fill(sources, targets, data)
    return [(a, b, edge.type == _PROGRAMMATIC) for a, b, edge in zip(sources, targets, data, strict=True)]
