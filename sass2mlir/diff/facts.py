"""Statements about a binary, in a form that two builds share if they mean the same."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from rapidfuzz.distance import Prefix

from sass2mlir.diff.model import Aspect, Change

Locate: TypeAlias = Callable[[int], Hashable]  # equal for two code offsets that correspond

_BYTES_SHOWN, _WORD = 16, 4


class Fact(NamedTuple):
    aspect: Aspect
    what: str
    value: str = ""
    positions: tuple[int, ...] = ()  # offsets in the code, which move when an instruction is inserted
    contents: bytes = b""

    def __str__(self) -> str:
        return " ".join(filter(None, [self.value, *map(hex, self.positions)])) or "present"


def changes_between(
    a: Iterable[Fact], b: Iterable[Fact], in_a: Locate = int, in_b: Locate = int
) -> Iterator[Change]:
    """The order of facts means nothing."""
    first, second = _grouped(a), _grouped(b)
    for key in first | second:
        old, new = first.get(key, []), second.get(key, [])
        if _meaning(old, in_a) != _meaning(new, in_b):
            yield Change(*key, *("; ".join(map(str, side)) or None for side in (old, new)))
        for before, after in zip(old, new, strict=False):
            if before.contents.rstrip(b"\0") != after.contents.rstrip(b"\0"):  # the value has the size
                yield _first_difference(before, after)


def _grouped(facts: Iterable[Fact]) -> dict[tuple[Aspect, str], list[Fact]]:
    groups = defaultdict(list)
    for fact in sorted(facts):
        groups[fact.aspect, fact.what].append(fact)
    return groups


def _meaning(facts: list[Fact], locate: Locate) -> list[Hashable]:
    return [(fact.value, *map(locate, fact.positions)) for fact in facts]


def _first_difference(a: Fact, b: Fact) -> Change:
    start = Prefix.similarity(a.contents, b.contents) // _WORD * _WORD
    old, new = (each.contents[start : start + _BYTES_SHOWN].hex(" ", -_WORD) or None for each in (a, b))
    return Change(a.aspect, f"bytes of {a.what} from {start:#x}", old, new)
