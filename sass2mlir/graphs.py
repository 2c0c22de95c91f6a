"""Walks over any directed graph of numbered nodes."""

from collections.abc import Callable, Iterable, Sequence


def reach(starts: Iterable[int], successors: Callable[[int], Iterable[int]]) -> set[int]:
    """The starts, and all that they lead to."""
    seen = set(starts)
    pending = list(seen)
    while pending:
        for successor in successors(pending.pop()):
            if successor not in seen:
                seen.add(successor)
                pending.append(successor)
    return seen


def invert(successors: Sequence[Sequence[int]]) -> tuple[tuple[int, ...], ...]:
    """The predecessors of each node."""
    predecessors: list[list[int]] = [[] for _ in successors]
    for node, targets in enumerate(successors):
        for target in targets:
            predecessors[target].append(node)
    return tuple(map(tuple, predecessors))


def reverse_post_order(
    root: int, successors: Callable[[int], Iterable[int]], seen: set[int] | None = None
) -> list[int]:
    """All that the root reaches without entering `seen`, to which it is added."""
    seen = set() if seen is None else seen
    seen.add(root)
    finished, stack = [], [(root, iter(successors(root)))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                stack.append((node, iter(successors(node))))
                break
        else:
            finished.append(stack.pop()[0])
    return finished[::-1]
