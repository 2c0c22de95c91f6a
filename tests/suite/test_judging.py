"""What passes and what fails, with Python functions as the kernels."""

import os
from random import Random

import numpy as np
import pytest

from sass2mlir.suite.archive import unpack
from sass2mlir.suite.child import on_gpu
from sass2mlir.suite.speed import judge_speed
from tests.suite import planted


def copy(x, y, *_):
    y[:] = x


def then(change):
    def body(x, y, *_):
        y[:] = x
        change(y)

    return body


def off_by(factor):
    return then(lambda y: np.multiply(y, 1 + factor, out=y))


def nothing(*_):
    pass


def all_but_last(x, y, *_):
    y[:-1] = x[:-1]


all_ones_last = then(lambda y: y.view("u4").put(-1, 0xFFFFFFFF))


@pytest.fixture
def judge(suite, driver, launches, tmp_path):
    def judge(original, rewritten, launch=None, milliseconds=1.0, percent=None, **keys):
        planted.write_launches(launches, launch or planted.decay())
        driver.define(planted.cubin(), "decay", "f4* f4* i4 i4", original)
        driver.define(planted.cubin("WRONG"), "decay", "f4* f4* i4 i4", rewritten, milliseconds)
        (folder := tmp_path / "unpacked").mkdir()
        (case,) = unpack(suite({"rewritten": planted.cubin("WRONG"), **keys}), folder)
        problems, notes, _ = on_gpu(case, percent, lambda _: None)
        return problems[0].fault if problems else "passed", "\n".join(
            [*(each.text for each in problems), *notes]
        )

    return judge


CONTRACT = {"numerics": "contract"}
ZEROED = {"launch": planted.decay(y={"fill": "zero"})}
INTEGERS = {"launch": planted.decay(y={"fill": "poison", "buffer": "i32"})}


@pytest.mark.parametrize(
    ("original", "rewritten", "keys", "verdict", "words"),
    [
        (copy, copy, {}, "passed", "8,000 bytes are bit-identical"),
        (copy, off_by(2e-7), {}, "wrong", "every bit must match"),
        (copy, off_by(2e-7), CONTRACT, "passed", "of 1e-05 allowed"),
        (copy, off_by(3e-5), CONTRACT, "wrong", "the tolerance is 1e-05"),
        (copy, off_by(3e-5), CONTRACT | {"tolerance": 1e-4}, "passed", "of 0.0001 allowed"),
        (copy, off_by(2e-7), CONTRACT | {"tolerance": 1e-8}, "wrong", "the tolerance is 1e-08"),
        (copy, off_by(2e-7), CONTRACT | INTEGERS | {"tolerance": 0.1}, "wrong", "every bit must match"),
        (copy, all_but_last, CONTRACT | {"tolerance": 0.1}, "wrong", "first at 999"),
        (copy, lambda x, y, *_: (copy(x, y), x.put(3, 9)), {}, "wrong", "x: 1 of 1000"),
        (copy, then(lambda _: os.write(1, b"\xff\n")), {}, "wrong", "the printed text differs"),
        (nothing, nothing, {}, "vacuous", "leaves 1000 of the 1000 elements of y as poison"),
        (nothing, nothing, {"unwritten": "y"}, "vacuous", "decay changes no buffer"),
        (nothing, nothing, ZEROED, "vacuous", "decay changes no buffer"),
        (all_but_last, all_but_last, {}, "vacuous", "leaves 1 of the 1000"),
        (all_but_last, all_but_last, {"unwritten": "y"}, "passed", "leaves 1 of the 1000"),
        (all_but_last, copy, {"unwritten": "y"}, "wrong", "first at 999"),
        (all_ones_last, all_ones_last, INTEGERS, "passed", "bit-identical"),
        (all_ones_last, all_but_last, INTEGERS, "wrong", "first at 999"),
        (*[lambda x, y, *_: y.fill(np.nan)] * 2, {}, "vacuous", "only NaNs in y"),
        (*[lambda *_: os.write(1, b"hello\n")] * 2, ZEROED, "passed", "bit-identical"),
        (lambda x, y, *_: y.fill(0), nothing, ZEROED | {"poison": "y"}, "wrong", "y: 1000 of 1000"),
    ],
)
def test_outputs(judge, original, rewritten, keys, verdict, words):
    found, text = judge(original, rewritten, **keys)
    assert found == verdict and words in text


def test_an_original_that_varies_is_named(judge):
    numbers = iter(range(9))
    verdict, text = judge(lambda x, y, *_: y.fill(next(numbers)), copy)
    assert verdict == "wrong" and "differs from itself" in text


@pytest.mark.parametrize(("milliseconds", "verdict"), [(0.5, "passed"), (1.04, "passed"), (1.07, "slow")])
def test_a_slowdown_past_the_limit_fails(judge, milliseconds, verdict):
    found, text = judge(copy, copy, milliseconds=milliseconds, percent=5)
    assert found == verdict and f"1000.00 us -> {milliseconds * 1000:.2f} us" in text


def failures(ratio, jitter, spikes, milliseconds=1.0):
    """Of 200 runs on a machine whose clock drifts, and where something else cuts in now and then."""
    random, drift = Random(7), [1.0]

    def sampler(time):
        def sample():
            drift[0] = 1 + 0.99 * (drift[0] - 1) + random.gauss(0, 0.003)
            return time * drift[0] * random.lognormvariate(0, jitter) * (3 if random.random() < spikes else 1)

        return sample

    samplers = [sampler(milliseconds), sampler(milliseconds * ratio)] * 4
    return sum(bool(judge_speed("k", samplers, 5).problems) for _ in range(200))


def test_noise_does_not_fail_a_build_and_does_not_hide_a_slowdown():
    assert failures(1.0, jitter=0.3, spikes=0.2) == failures(1.05, jitter=0.02, spikes=0.1) == 0
    assert failures(1.08, jitter=0.0, spikes=0.0, milliseconds=0.002) == 0
    assert failures(1.15, jitter=0.01, spikes=0.05) >= 195
