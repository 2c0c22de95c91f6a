"""Successive halving: time every rival a little, drop the slower half, and time the others for longer."""

import math
import statistics
from collections.abc import Callable, Sequence
from random import Random
from time import monotonic
from typing import NamedTuple

_FIRST_ROUNDS, _MOST_ROUNDS = 3, 24  # of a rung; the budget may allow fewer


class Standing(NamedTuple):
    rival: int
    speedup: float  # the first's is too high, since it was chosen for being high
    samples: int


def one_round(samplers: Sequence[Callable[[], float]], random: Random) -> list[float]:
    """A sample of each, taken in a random order so that drift favours none."""
    times = {index: samplers[index]() for index in random.sample(range(len(samplers)), len(samplers))}
    return [times[index] for index in range(len(samplers))]


def rank(
    original: Callable[[], float], rivals: Sequence[Callable[[], float]], deadline: float, random: Random
) -> list[Standing]:
    """The best first. Each rung takes at least one round, whatever the deadline."""
    speedups: list[list[float]] = [[] for _ in rivals]
    order, alive, rounds = list(range(len(rivals))), len(rivals), _FIRST_ROUNDS
    for rungs_left in range(max(1, math.ceil(math.log2(len(rivals)))), 0, -1):
        due = monotonic() + (deadline - monotonic()) / rungs_left
        for _ in range(rounds):
            reference, *times = one_round([original, *(rivals[rival] for rival in order[:alive])], random)
            for rival, time in zip(order[:alive], times, strict=True):
                speedups[rival].append(reference / time)
            if monotonic() >= due:
                break
        order[:alive] = sorted(order[:alive], key=lambda rival: -statistics.median(speedups[rival]))
        alive, rounds = math.ceil(alive / 2), min(2 * rounds, _MOST_ROUNDS)
    return [Standing(rival, statistics.median(speedups[rival]), len(speedups[rival])) for rival in order]
