"""Linear bounds on remainders and on their near misses, against every dividend of a range."""

import random

import numpy as np
import pytest

from sass2mlir.contracts.concurrency.symbolic.models import Model
from sass2mlir.contracts.concurrency.symbolic.remainders import linear_bounds
from sass2mlir.contracts.concurrency.symbolic.terms import TERM, Symbol, Taint, Terms
from sass2mlir.contracts.equivalence.meanings import read

A, B, C = read(0), read(1), read(2)
HIGH = (A.zero_extended(64) * B.zero_extended(64)).parts(32)[1]
CASES = 1 << 12


def remainder(terms, dividend, divisor, error=0):
    """As compilers compute it. Where the factor needs 33 bits, its top one becomes an addition."""
    shift = (divisor - 1).bit_length() - 1
    factor = -(-(TERM << shift) // divisor)
    if factor * divisor - (TERM << shift) <= 1 << shift:
        scaled = terms.one(HIGH, dividend, factor + error)
    else:
        high = terms.one(HIGH, dividend, -(-(2 * TERM << shift) // divisor) - TERM + error)
        scaled = terms.one(A + B, terms.one(A >> B, terms.one(A - B, dividend, high), 1), high)
    return terms.one(A * B + C, terms.one(A >> B, scaled, shift), TERM - divisor, dividend)


def bounds(terms, term, dividend):
    own = terms.head(dividend)
    return linear_bounds(
        terms, term, lambda each: (own.least, own.most) if each == dividend else (0, TERM - 1)
    )


@pytest.mark.parametrize("seed", range(4))
def test_every_value_lies_within_the_bounds(seed):
    rng, narrow = random.Random(seed), 0
    for _ in range(50):
        terms, divisor = (
            Terms(),
            rng.choice([3, 5, 6, 7, 9, 12, 19, 50, 641, 1000, rng.randrange(3, 9999, 2)]),
        )
        least = rng.choice([0, TERM // 2 - CASES // 2, TERM - CASES, rng.randrange(TERM - CASES)])
        dividend = terms.symbol(Symbol("", 0, Taint.FREE, least, least + CASES - 1))
        moved = terms.one(rng.choice([A + B, A - B, B - A, A * B, A << B]), dividend, rng.randrange(4))
        term = remainder(terms, moved, divisor, rng.choice([0, 0, 1, -1, 1000, -1000]))
        if term >= TERM:
            (values,) = Model(terms, {dividend: least + np.arange(CASES)}, cases=CASES).values([term])
            low, high = bounds(terms, term, dividend)
            assert low <= values.min() <= values.max() <= high
            narrow += high < 2 * divisor
    assert narrow >= 10, "bounds that say nothing would pass too"


@pytest.mark.parametrize("divisor", [3, 5, 6, 9, 10, 12, 24, 100, 641, 7, 14, 19])
def test_the_bounds_of_a_remainder_are_exact_for_any_dividend(divisor):
    terms = Terms()
    dividend = terms.symbol(Symbol("", 0, Taint.FREE))
    assert bounds(terms, remainder(terms, dividend, divisor), dividend) == (0, divisor - 1)
