"""From a set of keys, as a bit mask, to the span of k that it is in each block."""

import functools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import groupby

import numpy as np

from sass2mlir.errors import RefusalError
from sass2mlir.launch.arrays import Array
from sass2mlir.tiles.recovery.data.keys import Keys
from sass2mlir.tiles.recovery.positions.cohort import Cohort
from sass2mlir.tiles.recovery.positions.forms import Drift, Integer, parts


def common_steps(all_keys: Sequence[Keys]) -> tuple[int, Fraction] | None:
    """The bytes from one key to the next, and the pace, if all cohorts agree on both."""
    paces, stride = {keys.pace for keys in all_keys} - {None}, _stride(all_keys)
    pace = paces.pop() if len(paces) == 1 else None
    return (stride, pace) if pace and pace > 0 and stride and (stride * pace).denominator == 1 else None


def _stride(all_keys: Sequence[Keys]) -> int:
    """The greatest that fits them all. It is 0 if no block has met two."""
    firsts: dict[tuple[int, Drift], int] = {}  # a place means nothing outside its own cohort
    places = ((index, *parts(place)) for index, keys in enumerate(all_keys) for place in keys.places)
    return math.gcd(*(number - firsts.setdefault((index, drift), number) for index, number, drift in places))


class Spans:
    def __init__(self, keys: Keys, cohort: Cohort, stride: int, if_scattered: str) -> None:
        self._keys, self._cohort, self._stride, self._if_scattered = keys, cohort, stride, if_scattered
        self.of = functools.cache(self._of)

    def _of(self, keys: int) -> tuple[Array, Array]:
        """By member: the place of the first key, and how many there are."""
        runs = [(self._cohort.numbers(start), self._cohort.numbers(end)) for start, end in self._runs(keys)]
        starts, ends = np.sort(np.array(runs), axis=0).transpose(1, 0, 2)
        if (starts[1:] != ends[:-1]).any():
            raise RefusalError(self._if_scattered)
        return starts[0], (ends[-1] - starts[0]) // self._stride

    def _runs(self, keys: int) -> Iterator[tuple[Integer, Integer]]:
        """None is empty."""
        for repetition in self._keys.repetitions:
            for start, end in self._plain_runs(keys & repetition.mask):
                if not self._cohort.are_equal(end - start, abs(repetition.step)):
                    raise RefusalError(self._if_scattered)
                reach = repetition.times * repetition.step
                yield (start, end + reach) if repetition.step > 0 else (start + reach, end)
            keys &= ~repetition.mask
        yield from self._plain_runs(keys)

    def _plain_runs(self, keys: int) -> Iterator[tuple[Integer, Integer]]:
        """Places that differ by a number in every member are taken together."""
        origins: dict[Drift, tuple[Integer, int]] = {}
        distances: dict[Integer, list[int]] = {}
        for bit, place in enumerate(self._keys.places):
            if keys >> bit & 1:
                number, drift = parts(place)
                if drift not in origins:
                    known = ((o, self._cohort.number(place - number - o)) for o in distances)
                    origins[drift] = next(((o, d) for o, d in known if d is not None), (place - number, 0))
                origin, shift = origins[drift]
                distances.setdefault(origin, []).append(number + shift)
        for origin, numbers in distances.items():
            for _, run in groupby(enumerate(sorted(numbers)), lambda each: each[1] - each[0] * self._stride):
                members = [number for _, number in run]
                yield origin + members[0], origin + members[-1] + self._stride
