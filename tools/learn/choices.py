"""Splits the bits that hold no operand into independent choices, and tabulates each.

Pairs of flips suggest which bits belong together. Random combinations then test the split, and
groups that turn out to interact are merged, so the tables also hold for combinations never seen.
"""

import itertools
import random
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from sass2mlir.isa.fields import NO_FIELD, field_over
from sass2mlir.isa.forms import Choice, Option
from tools.learn.layout import Layout, UnlearnableError, with_field
from tools.learn.probing import Experiment, Reading

_WIDEST_GROUP = 14
_TRIALS = 80

Group: TypeAlias = tuple[int, ...]


class _Table(NamedTuple):
    choice: Choice
    start: int  # the run of the base's modifiers that this choice replaces
    end: int


class Chooser:
    def __init__(self, layout: Layout) -> None:
        self._base, self._reading = layout.base, layout.reading
        self._frame = (layout.reading.shape, layout.reading.numbers, layout.reading.guard)
        self._groups: list[Group] = [(bit,) for bit in layout.flips]
        self._tables: dict[Group, _Table] = {}
        self._random = random.Random(layout.base)
        self.seen: dict[int, Reading | None] = {layout.base ^ 1 << bit: r for bit, r in layout.flips.items()}
        self.seen[layout.base] = layout.reading

    def find_choices(self) -> Experiment[list[Choice]]:
        """Every choice in written order, reserved values included. One with no bits is constant."""
        yield from self._join_pairs()
        for _ in range(12):
            yield from self._tabulate()
            if self._join_overlapping():
                continue
            choices = yield from self._in_written_order()
            if (yield from self._holds(choices)):
                return choices
        raise UnlearnableError("its choices do not settle")

    def strangers(self) -> list[tuple[int, Reading]]:
        """Legal words that turned up and belong to other forms."""
        return [(word, reading) for word, reading in self.seen.items() if reading and not self._option(word)]

    def _probe(self, words: Iterable[int]) -> Experiment[None]:
        new = [word for word in words if word not in self.seen]
        if new:
            self.seen.update(zip(new, (yield new), strict=True))

    def _option(self, word: int) -> Option | None:
        """All modifiers and marks of a probed word, or None if it lies outside this form."""
        reading = self.seen[word]
        if reading is None or (reading.shape, reading.numbers, reading.guard) != self._frame:
            return None
        return Option(reading.modifiers, reading.marks)

    def _join(self, bits: Iterable[int]) -> None:
        wanted = set(bits)
        joined = sorted(bit for group in self._groups if wanted.intersection(group) for bit in group)
        if len(joined) > _WIDEST_GROUP:
            raise UnlearnableError(f"bits {field_over(joined)} all interact")
        self._groups = sorted([group for group in self._groups if group[0] not in joined] + [tuple(joined)])

    def _join_pairs(self) -> Experiment[None]:
        base = self._base
        active = [bit for (bit,) in self._groups if self._option(base ^ 1 << bit) != self._option(base)]
        pairs = list(itertools.combinations(active, 2))
        yield from self._probe(base ^ 1 << one ^ 1 << other for one, other in pairs)
        for one, other in pairs:
            corners = [self._option(base ^ flip) for flip in (0, 1 << one | 1 << other, 1 << one, 1 << other)]
            none, both, first, second = (o and Counter((*o.modifiers, *o.marks)) for o in corners)
            if first is None or second is None:
                independent = both is None
            else:
                independent = none is not None and both is not None and none + both == first + second
            if not independent:
                self._join((one, other))

    def _tabulate(self) -> Experiment[None]:
        new = {group: field_over(group) for group in self._groups if group not in self._tables}
        words = {g: [with_field(self._base, f, v) for v in range(1 << len(g))] for g, f in new.items()}
        yield from self._probe(itertools.chain(*words.values()))
        for group, field in new.items():
            whole = {
                value: option for value, word in enumerate(words[group]) if (option := self._option(word))
            }
            lists = [option.modifiers for option in whole.values()]
            start = _common_length(lists)
            tail = _common_length([modifiers[start:][::-1] for modifiers in lists])
            fixed = frozenset.intersection(*(option.marks for option in whole.values()))
            options = {
                v: Option(o.modifiers[start : len(o.modifiers) - tail], o.marks - fixed)
                for v, o in whole.items()
            }
            self._tables[group] = _Table(Choice(field, options), start, len(self._reading.modifiers) - tail)

    def _writers(self) -> list[Group]:
        """The groups that select modifiers."""
        return [g for g in self._groups if any(o.modifiers for o in self._tables[g].choice.options.values())]

    def _join_overlapping(self) -> bool:
        tables = self._tables
        marks = {
            g: frozenset().union(*(o.marks for o in tables[g].choice.options.values())) for g in self._groups
        }
        clashes = [
            one + other
            for one, other in itertools.combinations(self._writers(), 2)
            if tables[one].start < tables[other].end and tables[other].start < tables[one].end
        ]
        clashes += [
            one + other for one, other in itertools.combinations(marks, 2) if marks[one] & marks[other]
        ]
        for bits in clashes:
            self._join(bits)
        return bool(clashes)

    def _in_written_order(self) -> Experiment[list[Choice]]:
        tables, writers = self._tables, self._writers()
        # Groups that insert at one place are ordered by a word in which both show.
        shown = {
            g: max(tables[g].choice.options.items(), key=lambda item: item[1].modifiers) for g in writers
        }
        rivals = {
            (one, other): self._word({one: shown[one][0], other: shown[other][0]})
            for one, other in itertools.permutations(writers, 2)
            if tables[one][1:] == tables[other][1:]
        }
        yield from self._probe(rivals.values())
        leads: Counter[Group] = Counter()
        for (one, other), word in rivals.items():
            option, expected = self._option(word), shown[one][1].modifiers + shown[other][1].modifiers
            leads[one] += bool(option and option.modifiers[tables[one].start :][: len(expected)] == expected)

        choices, written = [], 0
        for group in sorted(writers, key=lambda g: (*tables[g][1:], -leads[g])):
            choices += [
                _constant(self._reading.modifiers[written : tables[group].start]),
                tables[group].choice,
            ]
            written = tables[group].end
        choices += [tables[group].choice for group in self._groups if group not in writers]
        chosen = _predict(choices, self._base)
        choices.append(_constant(self._reading.modifiers[written:], self._reading.marks - chosen.marks))
        return choices

    def _word(self, values: dict[Group, int]) -> int:
        word = self._base
        for group, value in values.items():
            word = with_field(word, self._tables[group].choice.field, value)
        return word

    def _holds(self, choices: list[Choice]) -> Experiment[bool]:
        """Test random combinations. On a failure, merge the groups that it cannot do without."""
        trials = [
            self._word({g: self._random.choice(list(self._tables[g].choice.options)) for g in self._groups})
            for _ in range(_TRIALS)
        ]
        yield from self._probe(trials)
        failures = [word for word in trials if self._option(word) != _predict(choices, word)][:4]
        culprits = yield from self._shrink(choices, failures)
        for difference in culprits:
            self._join(bit for bit in range(128) if difference >> bit & 1)
        return not failures

    def _shrink(self, choices: list[Choice], failures: list[int]) -> Experiment[list[int]]:
        """Each failing word's smallest difference from the base that still fails."""
        masks = [self._tables[group].choice.field.mask for group in self._groups]
        differences = [word ^ self._base for word in failures]
        while True:
            smaller = [_reductions(difference, masks) for difference in differences]
            yield from self._probe(self._base ^ d for d in itertools.chain(*smaller))
            shrunk = [
                next(
                    (d for d in ds if self._option(self._base ^ d) != _predict(choices, self._base ^ d)), old
                )
                for old, ds in zip(differences, smaller, strict=True)
            ]
            if shrunk == differences:
                return differences
            differences = shrunk


def _reductions(difference: int, masks: list[int]) -> list[int]:
    """The difference without runs of its groups, the longest runs first."""
    parts = [difference & mask for mask in masks if difference & mask]
    runs = [(size, start) for size in range(len(parts) - 1, 0, -1) for start in range(len(parts))]
    sizes = {1, 2, 4, 8, 16, *range(len(parts) - 3, len(parts)), len(parts) // 2}
    return [difference ^ sum((parts + parts)[start : start + size]) for size, start in runs if size in sizes]


def _predict(choices: list[Choice], word: int) -> Option:
    options = [choice.options[choice.field.extract(word)] for choice in choices]
    modifiers = tuple(modifier for option in options for modifier in option.modifiers)
    return Option(modifiers, frozenset().union(*(option.marks for option in options)))


def _constant(modifiers: tuple[str, ...], marks: frozenset[tuple[int, str]] = frozenset()) -> Choice:
    return Choice(NO_FIELD, {0: Option(modifiers, marks)})


def _common_length(lists: list[tuple[str, ...]]) -> int:
    return sum(
        1 for _ in itertools.takewhile(lambda column: len(set(column)) == 1, zip(*lists, strict=False))
    )
