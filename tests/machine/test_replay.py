"""The emulator against what an H100 gave."""

from dataclasses import replace

import numpy as np
import pytest

from sass2mlir.binary.cubin import Cubin
from sass2mlir.machine.emulate import emulate
from tools.replay.recording import compare, read_recording
from tools.replay.suites import FLASH_ATTENTION, SUITES, replay

# tests/hopper replays the others.
OWN_SUITES = [name for name, cases in SUITES.items() if ".hopper." not in cases.__module__]


@pytest.mark.parametrize("suite", OWN_SUITES)
def test_the_emulator_agrees_with_the_h100(suite):
    if suite == "flash_attention" and not FLASH_ATTENTION.exists():
        pytest.skip("PyTorch's FlashAttention-2 cubins are not in the corpus")
    entries, cases = read_recording(suite), list(SUITES[suite]())
    assert cases and [case.name for case in cases] == list(entries)
    findings = {case.name: replay(case, entries[case.name]) for case in cases}
    assert not [(name, each) for name, found in findings.items() for each in found if not each.holds]


def test_a_replay_can_fail():
    case = next(iter(SUITES["workloads"]()))
    entry = read_recording("workloads")[case.name]
    outcome = emulate(Cubin.parse(case.cubin), case.launches)
    outcome["sgemm_c"].view(np.uint32)[777] ^= 1
    outcome["softmax_out"][:] *= 1.00001
    outcome["nbody_accel"][0] = np.nan

    def failures(case, printed):
        return {each.subject for each in compare(case, entry, outcome.buffers, printed) if not each.holds}

    assert failures(case, b"?") == {"sgemm_c", "softmax_out", "nbody_accel", "the printed text"}
    (stale,) = failures(replace(case, launch_file=case.launch_file.replace("0.25", "0.5")), b"")
    assert "need recording again" in stale
