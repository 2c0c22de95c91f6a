"""Which kernel of A is which of B.

A member's label only counts the members before it, so cubins are paired by the kernels that they share.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple, TypeAlias

from sass2mlir.diff.names import unhashed
from sass2mlir.pipeline.names import spellings
from sass2mlir.pipeline.selection import Choice, Part, Selection


class Located(NamedTuple):
    part: Part
    choice: Choice


Pair: TypeAlias = tuple[Located | None, Located | None]


def couples_of(a: Selection, b: Selection) -> dict[Part, Part]:
    if len(a.parts) == len(b.parts) == 1:
        return {a.parts[0]: b.parts[0]}
    holders = defaultdict(list)
    for part in b.parts:
        for name in _names(part):
            holders[name].append(part)
    candidates = [
        (one, other, count)
        for one in a.parts
        for other, count in Counter(part for name in _names(one) for part in holders[name]).items()
    ]
    couples: dict[Part, Part] = {}
    taken = set()
    for one, other, _ in sorted(candidates, key=lambda each: _kinship(*each), reverse=True):
        if one not in couples and other not in taken:
            couples[one] = other
            taken.add(other)
    return couples


def pair_kernels(a: Selection, b: Selection, couples: dict[Part, Part], by_name: bool) -> list[Pair]:
    """In A's order, and then B's. Where a name is repeated, the order decides."""
    first, second = ([Located(p, choice) for p in side.parts for choice in p.choices] for side in (a, b))
    keys: list[Callable[[Located], Hashable]] = [
        lambda each: (couples.get(each.part, each.part), each.choice.name),
        lambda each: each.choice.name,  # it has moved to another cubin
        lambda each: unhashed(each.choice.name),
        lambda each: spellings(unhashed(each.choice.name))[-1],  # its parameters have changed
    ]
    partners = {first[0]: second[0]} if len(first) == len(second) == 1 or not by_name else {}
    for key in keys:
        taken = set(partners.values())
        partners |= _matched(
            [e for e in first if e not in partners], [e for e in second if e not in taken], key
        )
    taken = set(partners.values())
    return [*((each, partners.get(each)) for each in first), *((None, e) for e in second if e not in taken)]


def _matched(
    first: list[Located], second: list[Located], key: Callable[[Located], Hashable]
) -> Iterator[tuple[Located, Located]]:
    waiting = defaultdict(list)
    for each in reversed(second):
        waiting[key(each)].append(each)
    return ((each, waiting[key(each)].pop()) for each in first if waiting[key(each)])


def _names(part: Part) -> list[str]:
    return list(dict.fromkeys(unhashed(choice.name) for choice in part.choices))


def _kinship(one: Part, other: Part, common: int) -> tuple[float, ...]:
    is_alike = bool(one.member and other.member and one.member.architecture == other.member.architecture)
    share = common / max(len(one.choices), len(other.choices))
    return is_alike, common, share, one.label == other.label, one.digest == other.digest
