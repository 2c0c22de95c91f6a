"""Is the winner really faster? Only fresh samples can say: those that chose it flatter it."""

import itertools
import math
import statistics
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

from sass2mlir.tuning.ranking import one_round

LOADS = 4  # of each side, since the place where code lands can change its speed
FEWEST_ROUNDS, MOST_ROUNDS = 3, 16
_RISK = 1e-3  # of taking a winner that is no faster
_LEAST_NOISE = 0.005


class Confirmation(NamedTuple):
    milliseconds: float  # the original's
    speedup: float
    noise: float
    pairs: int

    @property
    def is_gain(self) -> bool:
        return self.speedup - 1 > self.noise


def confirm(
    pairs: Sequence[tuple[Callable[[], float], Callable[[], float]]], rounds: int, random: Random
) -> Confirmation:
    """Each pair times one load of the original and one of the winner, back to back."""
    table = [[one_round(pair, random) for pair in pairs] for _ in range(rounds)]
    speedups = sorted(original / winner for row in table for original, winner in row)
    by_load = [statistics.median(original for original, _ in column) for column in zip(*table, strict=True)]
    speedup = statistics.median(speedups)
    noise = max(speedup - _lower_bound(speedups), max(by_load) / min(by_load) - 1, _LEAST_NOISE)
    return Confirmation(statistics.median(by_load), speedup, noise, len(speedups))


def _lower_bound(ordered: Sequence[float]) -> float:
    """Of the true median, by the sign test, which assumes nothing about the noise's shape."""
    count = len(ordered)
    chances = itertools.accumulate(math.comb(count, below) / 2**count for below in range(count))
    rank = sum(chance <= _RISK for chance in chances)
    return ordered[rank - 1] if rank else 0.0
