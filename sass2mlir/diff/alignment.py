"""Which instructions of two listings correspond.

A longest common subsequence is taken of the words, and then within each gap of ever coarser keys. Where most
registers were renamed, the few equal words are accidents that would mislead, so coarser starts compete.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TypeAlias

from rapidfuzz.distance import LCSseq, Levenshtein

from sass2mlir.diff.code import Code
from sass2mlir.isa.codec import decode
from sass2mlir.isa.variants import BODY_MASK

Pairs: TypeAlias = list[tuple[int, int]]
_Keys: TypeAlias = tuple[list[int], list[int]]

_MOST_CELLS = 1 << 30  # a subsequence takes a bit of memory for each


def align(a: Code, b: Code) -> Pairs:
    """Indices into both, ascending in both."""
    levels = _levels(a.words, b.words)
    whole = range(len(a.words)), range(len(b.words))

    def likeness(pairs: Pairs) -> int:
        return sum(first[i] == second[j] for first, second in levels for i, j in pairs)

    best = list(_matches(levels, *whole))
    if likeness(best) == len(levels) * min(map(len, whole)):
        return best
    return max(best, *(list(_matches(levels[start:], *whole)) for start in (1, 2)), key=likeness)


def _levels(a: list[int], b: list[int]) -> list[_Keys]:
    """The word; its operation; that without its registers; and the opcode."""
    distinct = list({*a, *b})
    operations = list(map(decode, distinct))
    keys: list[Iterable[Hashable]] = [
        distinct,
        (word & BODY_MASK for word in distinct),
        ((each[:2], *((o.kind, o.value, o.marks) for o in each.operands)) for each in operations),
        (each.opcode for each in operations),
    ]
    levels = []
    for level in keys:
        numbers: dict[Hashable, int] = {}
        number_of = {w: numbers.setdefault(key, len(numbers)) for w, key in zip(distinct, level, strict=True)}
        levels.append(([number_of[word] for word in a], [number_of[word] for word in b]))
    return levels


def _matches(levels: Sequence[_Keys], a: range, b: range) -> Iterator[tuple[int, int]]:
    if not (a and b):
        return
    if len(a) == len(b) == 1:  # one took the other's place, however unlike they are
        yield a[0], b[0]
        return
    if not levels:
        return
    (first, second), i, j = levels[0], 0, 0
    for start, other, size in _common(first[a.start : a.stop], second[b.start : b.stop]):
        yield from _matches(levels[1:], a[i:start], b[j:other])
        i, j = start + size, other + size
        yield from zip(a[start:i], b[other:j], strict=True)


def _common(a: list[int], b: list[int]) -> Iterator[tuple[int, int, int]]:
    """The starts and lengths of equal runs, and last an empty one at the end."""
    # An edit distance finds fewer, but in linear memory.
    edits = (LCSseq.editops if len(a) * len(b) <= _MOST_CELLS else Levenshtein.editops)(a, b)
    return ((block.a, block.b, block.size) for block in edits.as_matching_blocks())
