"""The emulator against what an H100 gave for the same cubins and inputs."""

import functools

import pytest

from tools.replay.recording import read_recording
from tools.replay.suites import SUITES, replay

RECORDINGS = {suite: read_recording(suite) for suite in ("synchronization", "tensors", "wgmma", "triton")}


@functools.cache
def cases_of(suite):
    return {case.name: case for case in SUITES[suite]()}


def failures(suite, name):
    return [each for each in replay(cases_of(suite)[name], RECORDINGS[suite][name]) if not each.holds]


@pytest.mark.parametrize("suite", RECORDINGS)
def test_it_gives_what_the_h100_gave(suite):
    if suite == "triton" and not cases_of(suite):
        pytest.skip("Triton is not installed")
    assert cases_of(suite).keys() == RECORDINGS[suite].keys()
    assert {name: found for name in cases_of(suite) if (found := failures(suite, name))} == {}


@pytest.mark.parametrize(
    ("setting", "wrong", "suite", "name"),
    [
        ("wgmma._FP8_KEPT_BITS", 14, "wgmma", "wgmma_f32_e4m3_e4m3_n32"),
        ("tensors._NAN_FILL", 0x7FFF_7FFF, "tensors", "tensor_load_nan_f16"),
        ("boxes.round_up", lambda size, _: size, "tensors", "tensor_store_2d_ragged"),
    ],
)
def test_a_slightly_wrong_model_is_caught(monkeypatch, setting, wrong, suite, name):
    monkeypatch.setattr(f"sass2mlir.machine.hopper.{setting}", wrong)
    assert [finding.subject for finding in failures(suite, name)] == ["out"]
