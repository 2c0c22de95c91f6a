"""Walks over any directed graph of numbered nodes."""

from collections.abc import Callable, Iterable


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
