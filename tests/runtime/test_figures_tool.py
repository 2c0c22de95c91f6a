"""tools.figures counts moved and renamed instructions from the bytes."""

import itertools
from random import Random

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.pipeline.registry import parse_passes
from sass2mlir.pipeline.transaction import Plan, rewrite_kernel
from tools.figures.changes import altered_share, longest_common_subsequence, moved_share
from tools.figures.measures import BY_KERNEL


def subsequences(items):
    return {part for size in range(len(items) + 1) for part in itertools.combinations(items, size)}


def test_the_longest_common_subsequence_agrees_with_brute_force():
    random = Random(0)
    for _ in range(200):
        a, b = (random.choices("abcd", k=random.randrange(9)) for _ in range(2))
        assert longest_common_subsequence(a, b) == max(map(len, subsequences(a) & subsequences(b)))


@pytest.fixture
def softmax(unfused):
    return next(function for function in read_cubin(unfused).functions if function.name == "softmax")


def test_padding_and_control_codes_count_for_nothing(softmax):
    padded = rewrite_kernel(Plan(parse_passes("pad{every=2},serialize")), softmax).function.text
    assert moved_share(softmax.text, padded) == 0
    assert altered_share(softmax.text, padded) < 0.01  # the return addresses of its five calls


def test_moving_and_renaming_are_told_apart(softmax):
    a, b, c, d, other = (softmax.text[at : at + 16] for at in range(0, 80, 16))
    shares = [
        (moved_share(a + b + c + d, new), altered_share(a + b + c + d, new))
        for new in (b + c + d + a, a + other + c + d)
    ]
    assert shares == [(0.25, 0), (0, 0.25)]


def test_a_measure_takes_one_kernel(unfused):
    tally = BY_KERNEL["rename"](unfused, "nbody")
    (share,) = tally.shares["renamed"]
    assert (tally.counts, share > 0.25) == ({"kernels rewritten": 1}, True)
