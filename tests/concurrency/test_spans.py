"""Bounds on terms, against their values on many inputs."""

import random

import numpy as np
import pytest

from sass2mlir.contracts.concurrency.symbolic.models import Model
from sass2mlir.contracts.concurrency.symbolic.spans import Spans
from sass2mlir.contracts.concurrency.symbolic.terms import TERM, Symbol, Taint, Terms
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.isa.meaning.formula import select

A, B = read(0), read(1)
HIGH = (A.zero_extended(64) * B.zero_extended(64)).parts(32)[1]
SIGNED_HIGH = (A.sign_extended(64) * B.sign_extended(64)).parts(32)[1]
STEPS = (A + B, A - B, A * B, A * B + A, A & B, A | B, A ^ B, A << B, A >> B, HIGH, SIGNED_HIGH)
STEPS += (select(A.below(B), A, B), A[:8].sign_extended(32), A[4:20].zero_extended(32))
NUMBERS = (0, 1, 2, 3, 4, 5, 7, 16, 31, 32, 63, 0xFF0, 1 << 31, 0x51EB851F, 0xAAAAAAAB, TERM - 50, TERM - 1)
CASES = 256


def samples(rng, symbol):
    values = rng.integers(symbol.least, symbol.most, CASES, np.uint32, endpoint=True)
    values[:16] = rng.choice([symbol.least, symbol.most], 16)
    return values


@pytest.mark.parametrize("seed", range(8))
def test_every_value_lies_in_its_span(seed):
    rng, terms = random.Random(seed), Terms()
    symbols = [Symbol("", most, Taint.FREE, most // 8, most) for most in (7, 1000, 1 << 20, TERM - 1)]
    inputs = {terms.symbol(each): samples(np.random.default_rng([seed, each.most]), each) for each in symbols}
    values, spans, model = list(inputs), Spans(terms), Model(terms, inputs, cases=CASES)
    for _ in range(300):
        first = rng.choice(values[-3:] if rng.random() < 0.6 else values[:4])
        second = rng.choice(NUMBERS if rng.random() < 0.6 else values[-5:])
        if (value := terms.one(rng.choice(STEPS), first, second)) >= TERM:
            values.append(value)
    for value, numbers in zip(values, model.values(values), strict=True):
        least, most, stride = spans.of(value)
        assert least <= numbers.min() <= numbers.max() <= most
        assert not ((numbers - least) % (stride or TERM)).any()


@pytest.mark.parametrize(("divisor", "factor", "shift"), [(3, 0xAAAAAAAB, 1), (50, 0x51EB851F, 4)])
def test_a_remainder_is_below_its_divisor_only_with_the_right_factor(divisor, factor, shift):
    def span(factor):
        terms = Terms()
        dividend = terms.symbol(Symbol("", 0, Taint.FREE))
        quotient = terms.one(A >> B, terms.one(HIGH, dividend, factor), shift)
        return Spans(terms).of(terms.one(A * B + read(2), quotient, TERM - divisor, dividend))

    assert span(factor) == (0, divisor - 1, 1)
    assert span(factor + 1).most >= divisor
    assert span(factor - 1).most >= divisor
