"""The statistics of `tune` on simulated noise, and the hash that compares outputs."""

import math
from random import Random

import numpy as np
import pytest

from sass2mlir.runtime.fingerprints import fingerprint_of
from sass2mlir.tuning.confirmation import FEWEST_ROUNDS, LOADS, MOST_ROUNDS, confirm
from sass2mlir.tuning.ranking import rank


def noisy(random, milliseconds, noise):
    """With an occasional interruption."""
    return lambda: milliseconds * random.lognormvariate(0, noise) * (3 if random.random() < 0.05 else 1)


def tuned(random, times, noise, rounds=MOST_ROUNDS):
    rivals = [noisy(random, time, noise) for time in times]
    best = rank(noisy(random, 1, noise), rivals, math.inf, random)[0]
    return best, confirm([(noisy(random, 1, noise), rivals[best.rival])] * LOADS, rounds, random)


@pytest.mark.parametrize("rounds", [FEWEST_ROUNDS, MOST_ROUNDS])
def test_the_luckiest_of_many_slower_rivals_is_not_taken(rounds):
    results = [tuned(Random(seed), [1.01] * 30, 0.08, rounds) for seed in range(60)]
    assert sum(best.speedup > 1 for best, _ in results) > 20  # the ranking alone is fooled
    assert not any(confirmation.is_gain for _, confirmation in results)


def test_a_real_gain_is_found_among_many():
    found = 0
    for seed in range(20):
        times = [0.99 + index / 1000 for index in range(60)]
        times[seed] = 0.96
        best, confirmation = tuned(Random(seed), times, 0.01)
        found += best.rival == seed and confirmation.is_gain
        assert confirmation.speedup == pytest.approx(1 / times[best.rival], abs=0.01)
    assert found >= 18  # two interruptions in its first three samples do lose a rival


def test_a_gain_must_exceed_the_spread_between_loads_of_the_original():
    def is_gain(*originals):
        return confirm([(lambda time=time: time, lambda: 0.97) for time in originals], 16, Random(0)).is_gain

    assert (is_gain(1, 1, 1, 1.02), is_gain(1, 1, 1, 1.04)) == (True, False)


def test_a_passed_deadline_leaves_one_round_a_rung():
    standings = rank(lambda: 1, [lambda time=time: time for time in (4, 2, 5, 1, 3)], 0, Random(0))
    assert [(each.rival, each.samples) for each in standings] == [(3, 3), (1, 3), (4, 2), (0, 1), (2, 1)]


def test_every_bit_and_the_order_of_words_change_a_fingerprint():
    flipped = [np.packbits(np.arange(8 * 21) == bit) for bit in range(8 * 21)]
    signs = np.array([[0, -0.0, -0.0], [-0.0, 0, -0.0], [-0.0, -0.0, 0], [0, 0, 0]]).view(np.uint8)
    arrays = [np.zeros(21, np.uint8), *flipped, *signs]
    assert len(set(map(fingerprint_of, arrays))) == len(arrays)
