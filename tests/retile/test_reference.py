"""The float64 reference of a tile program, and its bound on a faithful kernel's error."""

import numpy as np
import pytest

from sass2mlir.tiles.reference.attention import reference
from tests.support.retiling import textbook
from tests.support.tile_programs import attention


def operands(queries, keys):
    random = np.random.default_rng(0)
    return [random.standard_normal((2, 2, rows, 64)).astype(np.float16) for rows in (queries, keys, keys)]


@pytest.mark.parametrize("causal", [False, True])
def test_it_is_attention(causal):
    q, k, v = operands(50, 70)
    found = reference(attention(causal=causal, queries=50, keys=70), q, k, v)
    for estimate, expected in zip(found, textbook(q, k, v, causal), strict=True):
        assert np.abs(estimate.value - expected).max() < 1e-6  # the program's constants are f32


def test_its_bound_admits_f32_arithmetic_and_not_f16():
    q, k, v = operands(50, 70)
    q *= 4
    output, _ = reference(attention(queries=50, keys=70), q, k, v)

    def share_of_the_bound(kind):
        scores = (q.astype(np.float32) @ k.astype(np.float32).mT / 8).astype(kind)
        weights = np.exp(scores - scores.max(-1, keepdims=True)).astype(np.float32)
        total = weights.astype(np.float16).astype(np.float32) @ v.astype(np.float32)
        found = (total / weights.sum(-1, keepdims=True)).astype(np.float16)
        return (np.abs(found - output.value) / output.error).max()

    assert share_of_the_bound(np.float32) < 1 < share_of_the_bound(np.float16)
