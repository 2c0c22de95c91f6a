"""The known bits of vague values, against the sets of numbers that they stand for."""

import numpy as np
import pytest

from sass2mlir.contracts.concurrency.symbolic.terms import TERM
from sass2mlir.contracts.concurrency.symbolic.vague import VAGUE, extremes, is_vague, spanning

TOP = TERM >> 1  # a vague value has no room for this bit


def similar_numbers(seed, count):
    """In each column they differ in about one bit of eight, or in none."""
    rng = np.random.default_rng(seed)
    flips = np.bitwise_and.reduce(rng.integers(TERM, size=(4, count, 512)))
    flips[:, :32] = 0
    return rng.integers(TERM, size=512) ^ flips


@pytest.mark.parametrize("count", [1, 2, 5])
def test_just_the_bits_that_all_candidates_share_are_known(count):
    numbers = similar_numbers(count, count)
    spanned = spanning(numbers)
    for column, value, least, most in zip(numbers.T.tolist(), spanned, *extremes(spanned), strict=True):
        if len(set(column)) == 1:
            assert value == least == most == column[0]
            continue
        bits = {1 << place: {number >> place & 1 for number in column} for place in range(31)} | {TOP: {0, 1}}
        assert value < 0
        assert least == sum(bit * min(seen) for bit, seen in bits.items())
        assert most == sum(bit * max(seen) for bit, seen in bits.items())


def test_spanning_in_steps_is_spanning_at_once():
    numbers = similar_numbers(0, 5)
    assert (spanning([spanning(numbers[:2]), spanning(numbers[2:4]), numbers[4]]) == spanning(numbers)).all()


@pytest.mark.parametrize("unknown", [VAGUE, TERM, TERM + 12345])
def test_nothing_is_known_of_a_term_or_of_what_spans_one(unknown):
    values = np.array([unknown])
    assert np.ravel(extremes(values)).tolist() == [0, TERM - 1]
    assert spanning([values, np.array([7])]).tolist() == spanning([values, values]).tolist() == [VAGUE]


def test_numbers_and_terms_are_not_vague():
    assert not is_vague(np.array([0, TERM - 1, TERM]))
    assert not is_vague(np.array([], np.int64))
    assert is_vague(spanning([np.array([4, 4]), np.array([4, 5])]))
