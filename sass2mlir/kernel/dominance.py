"""Where the sides of a branch meet again, and which branches decide whether a block runs."""

from collections.abc import Sequence

from sass2mlir.graphs import invert, reach, reverse_post_order


class PostDominators:
    """Of any graph. The node `len(successors)` is the end, and a node that cannot reach it may stop there."""

    def __init__(self, successors: Sequence[Sequence[int]]) -> None:
        self.end = len(successors)
        ending = reach([self.end], invert([*successors, ()]).__getitem__)
        self._successors = [
            tuple(onward) if node in ending else (*onward, self.end) for node, onward in enumerate(successors)
        ]
        self.join = self._nearest()  # by node, the first other one that all its paths pass

    def deciders(self) -> list[list[int]]:
        """By node, those on which it is control dependent."""
        deciders: list[list[int]] = [[] for _ in self._successors]
        for branch, successors in enumerate(self._successors):
            for node in successors:
                while node != self.join[branch]:
                    deciders[node].append(branch)
                    node = self.join[node]
        return deciders

    def _nearest(self) -> list[int]:
        """Cooper, Harvey and Kennedy's iteration, on the reversed graph."""
        order = reverse_post_order(self.end, invert([*self._successors, ()]).__getitem__)
        ranks, join = {node: rank for rank, node in enumerate(order)}, {self.end: self.end}
        is_stale = True
        while is_stale:
            is_stale = False
            for node in order[1:]:
                common, *others = (each for each in self._successors[node] if each in join)
                for other in others:
                    while common != other:
                        if ranks[common] < ranks[other]:
                            common, other = other, common
                        common = join[common]
                is_stale |= join.get(node) != common
                join[node] = common
        return [join[node] for node in range(self.end)]
