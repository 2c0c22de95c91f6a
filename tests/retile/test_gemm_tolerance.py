"""The tolerance that knows the split, against sums that are made in NumPy as a kernel makes them."""

import itertools

import numpy as np
import pytest

from sass2mlir.launch.model import Element
from sass2mlir.tiles.generation.gemm import Reduction, Scheduler, Tiling, splits_of
from sass2mlir.tiles.program import Fp8
from sass2mlir.tiles.reference.gemm import of_tile
from sass2mlir.tiles.reference.memory import decoded, encoded
from tests.support.gemm_programs import gemm


def rounded(element, values):
    return decoded(element, encoded(element, values))


@pytest.mark.parametrize(("element", "blocks"), [(Element.F16, 33), (Element.BF16, 8)])
def test_it_passes_atomic_sums_in_any_order_and_catches_one_dropped_step(element, blocks):
    program, random = gemm(64, 64, 16384, element), np.random.default_rng(0)
    a, b = rounded(element, random.standard_normal((2, 64, 16384)))
    (split,) = splits_of(program, Tiling(64, 64, Scheduler.STREAM_K, Reduction.ATOMIC), blocks)

    def atomic_sum(a):
        parts = [
            a[:, start:end].astype(np.float32) @ b[:, start:end].astype(np.float32).T
            for start, end in itertools.pairwise(split.cuts)
        ]
        total = 0
        for part in random.permutation(parts):
            total = rounded(element, total + rounded(element, part))
        return total

    def passes(found, split):
        ((value, error, _),) = of_tile(program, [a, b], split)
        return (abs(found - value) <= error).all()

    assert all(passes(atomic_sum(a), split) for _ in range(5))
    assert not passes(atomic_sum(a), split._replace(is_atomic=False))
    for start in (0, 7040, 16320):
        without = a.copy()
        without[:, start : start + 64] = 0  # half of one of the new kernel's steps
        assert not passes(atomic_sum(without), split)


def test_the_bound_shrinks_with_the_splits():
    program, operands = (
        gemm(64, 64, 16384, result=Element.F32),
        np.random.default_rng(0).standard_normal((2, 64, 16384)),
    )
    tiling = Tiling(64, 64, Scheduler.STREAM_K, Reduction.TREE)
    whole, split = (
        of_tile(program, operands, *splits_of(program, tiling, blocks))[0].error for blocks in (1, 16)
    )
    assert split.mean() < whole.mean() / 1.5


@pytest.mark.parametrize(
    ("element", "greatest", "least"), [(Fp8.E4M3, 448, 2**-9), (Fp8.E5M2, 57344, 2**-16)]
)
def test_fp8_has_its_published_range_and_each_number_comes_back(element, greatest, least):
    bits = np.arange(256, dtype=np.uint8)
    values = decoded(element, bits)
    is_finite = np.isfinite(values)
    assert (values[is_finite].max(), values[values > 0].min()) == (greatest, least)
    assert (encoded(element, values[is_finite]) == bits[is_finite]).all()
