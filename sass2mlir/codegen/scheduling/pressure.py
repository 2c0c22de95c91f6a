"""How many general registers an order of a block needs, and how to keep that within a limit."""

import heapq
from collections.abc import Callable, Collection, Sequence

import numpy as np

from sass2mlir.codegen.scheduling.graph import Graph


class Pressure:
    """A *life* runs from a write, or from the block's start, to the last read of what was written."""

    def __init__(
        self,
        graph: Graph,
        entering: Collection[int],
        leaving: Collection[int],
        is_general: Callable[[int], bool],
    ) -> None:
        """The three speak of the graph's names."""
        self.graph = graph
        current = {name: life for life, name in enumerate(sorted(filter(is_general, entering)))}
        self.at_start = len(current)
        self.readers: list[list[int]] = [[] for _ in current]  # by life
        self.read: list[list[int]] = []  # by node
        born = []
        for node, step in enumerate(graph.steps):
            names = {graph.names[value] for value in step.inputs + step.olds}
            self.read.append(sorted(current[name] for name in names if name in current))
            for life in self.read[node]:
                self.readers[life].append(node)
            names = set(filter(is_general, (graph.names[value] for value in step.results)))
            born.append(range(len(self.readers), len(self.readers) + len(names)))
            current.update(zip(sorted(names), born[node], strict=True))
            self.readers += [[] for _ in names]
        self.lasting = {current[name] for name in leaving if name in current}
        self.born = [[life for life in lives if self.readers[life] or life in self.lasting] for lives in born]

    def unread(self) -> list[int]:
        """By life, how many reads are to come. One that outlasts the block has one more."""
        return [len(nodes) + (life in self.lasting) for life, nodes in enumerate(self.readers)]

    def growth(self, node: int, unread: Sequence[int]) -> int:
        return len(self.born[node]) - sum([unread[life] == 1 for life in self.read[node]])

    def profile(self, order: Sequence[int]) -> list[int]:
        """The registers in use before each node of the order, and after the last."""
        unread, counts = self.unread(), [self.at_start]
        for node in order:
            counts.append(counts[-1] + self.growth(node, unread))
            for life in self.read[node]:
                unread[life] -= 1
        return counts

    def thrifty(self, order: Sequence[int]) -> list[int]:
        """The order, with what takes registers put off and what takes none brought forward."""
        return self._hoisted(self._sunk(order))

    def _sunk(self, order: Sequence[int]) -> list[int]:
        """From the end backwards, an instruction goes as soon as that would free a register."""
        live = set(self.lasting)

        def frees(node: int) -> bool:
            return len(self.born[node]) > sum([life not in live for life in self.read[node]])

        def place(node: int) -> list[int]:
            fresh = [life for life in self.read[node] if life not in live]
            live.update(fresh)
            return [reader for life in fresh for reader in self.readers[life]]

        return _eagerly(order[::-1], self.graph.after, self.graph.before, frees, place)[::-1]

    def _hoisted(self, order: Sequence[int]) -> list[int]:
        unread = self.unread()

        def place(node: int) -> list[int]:
            for life in self.read[node]:
                unread[life] -= 1
            return [reader for life in self.read[node] if unread[life] == 1 for reader in self.readers[life]]

        return _eagerly(
            order, self.graph.before, self.graph.after, lambda n: self.growth(n, unread) <= 0, place
        )


def _eagerly(
    order: Sequence[int],
    needs: Sequence[Collection[int]],
    enables: Sequence[Collection[int]],
    is_urgent: Callable[[int], bool],
    place: Callable[[int], list[int]],
) -> list[int]:
    """The order, but that urgent nodes go first. `place` returns the nodes that may have become urgent."""
    rank = {node: position for position, node in enumerate(order)}
    missing, result = list(map(len, needs)), dict[int, None]()
    ready = [(not is_urgent(node), rank[node], node) for node in order if not missing[node]]
    heapq.heapify(ready)
    while ready:
        node = heapq.heappop(ready)[2]
        if node in result:
            continue
        result[node] = None
        for other in place(node):
            if not missing[other] and other not in result and is_urgent(other):
                heapq.heappush(ready, (False, rank[other], other))
        for other in enables[node]:
            missing[other] -= 1
            if not missing[other]:
                heapq.heappush(ready, (not is_urgent(other), rank[other], other))
    return list(result)


class Gate:
    """Lets a node issue ahead of a fallback order only if the rest of that order would still fit the limit.

    So the first node that is left of the fallback can always go, and scheduling never comes to a dead end.
    """

    def __init__(self, pressure: Pressure, fallback: Sequence[int], limit: int) -> None:
        self._pressure, self._fallback, self._limit = pressure, fallback, limit
        self._position = {node: position for position, node in enumerate(fallback)}
        self._profile = np.array(pressure.profile(fallback))
        self._unread = pressure.unread()
        # By life, the positions of its readers, up to the last that has not issued.
        self._reads = [sorted(map(self._position.__getitem__, nodes)) for nodes in pressure.readers]
        self._is_issued = [False] * len(fallback)
        self._head = 0

    @property
    def next(self) -> int:
        return self._fallback[self._head]

    def has_issued(self, node: int) -> bool:
        return self._is_issued[node]

    def growth(self, node: int) -> int:
        return self._pressure.growth(node, self._unread)

    def admits(self, node: int) -> bool:
        position, growth = self._position[node], self.growth(node)
        if growth <= 0 or position == self._head:
            return True
        return bool(self._profile[self._head : position + 1].max() + growth <= self._limit)

    def issue(self, node: int) -> None:
        pressure, position = self._pressure, self._position[node]
        self._is_issued[node] = True
        self._profile[self._head : position + 1] += len(pressure.born[node])
        for life in pressure.read[node]:
            self._unread[life] -= 1
            if life not in pressure.lasting:
                reads = self._reads[life]
                while reads and self._is_issued[self._fallback[reads[-1]]]:
                    reads.pop()
                self._profile[reads[-1] + 1 if reads else self._head : position + 1] -= 1
        while self._head < len(self._fallback) - 1 and self._is_issued[self.next]:
            self._head += 1
