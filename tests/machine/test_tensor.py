"""The stated bound of the tensor cores' sums, against exact arithmetic."""

import math

import ml_dtypes
import numpy as np
import pytest

from sass2mlir.isa.meaning.formula import F32
from sass2mlir.machine.tensor import ENCODINGS, FloatDot

KINDS = {
    "F16": (np.float16, 16, 25),
    "BF16": (ml_dtypes.bfloat16, 16, 25),
    "E4M3": (ml_dtypes.float8_e4m3fn, 32, 13),
    "E5M2": (ml_dtypes.float8_e5m2, 32, 13),
}


@pytest.mark.parametrize("name", KINDS)
def test_a_sum_is_within_its_bound(name):
    (kind, depth, kept), chance = KINDS[name], np.random.default_rng(0)
    magnitudes = chance.uniform(1, 2, (2, 4000, depth)) * 2.0 ** chance.integers(-6, 6, (2, 4000, depth))
    a, b = (magnitudes * chance.choice([-1, 1], magnitudes.shape)).astype(kind)
    c = (chance.standard_normal((4000, 1)) * 2.0 ** chance.integers(-12, 14, (4000, 1))).astype(np.float32)
    dot = FloatDot(ENCODINGS[name], ENCODINGS[name], F32, kept=kept)
    found = dot(*(x.view(f"u{x.itemsize}") for x in (a, b, c))).astype(np.uint32).view(np.float32).ravel()
    terms = np.hstack((a.astype(float) * b.astype(float), c))
    exact = np.array([math.fsum(row) for row in terms])
    bound = (depth + 1) * 2.0**-kept * np.abs(terms).max(axis=1) + 2.0 ** -min(kept, 23) * np.abs(found)
    assert 0.1 < (np.abs(found - exact) / bound).max() <= 1
