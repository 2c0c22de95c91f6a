"""What timed kernels read on a real Hopper GPU."""

import numpy as np
import pytest

from tests.suite.planted import python
from tests.support.timers import CYCLES, NESTED, PASSES, buffer, chain, integer, launch, offsets_of, timed

FFMA_STALL, PROBE_STALLS = 4, 12


def buffers_of(cubin, launches):
    saved = launches.with_suffix(".npz")
    ran = python("-m", "sass2mlir", "run", cubin, "--launch", launches, "--save", saved, "--timeout", 5)
    assert ran.returncode == 0, ran.stderr
    with np.load(saved) as arrays:
        return dict(arrays)


def test_a_chain_of_known_length_reads_its_stalls_and_those_of_the_probes(tmp_path):
    offsets = offsets_of("chain", "FFMA")
    regions = f"{offsets[5]:#x}-{offsets[14]:#x}+{offsets[20]:#x}-{offsets[59]:#x}"
    made = timed(tmp_path, [chain(1000)], f"timers{{regions={regions}}}")
    readings = buffers_of(made.output, made.launches)["timers.0"].reshape(-1, 2, 2)[0]
    expected = [FFMA_STALL * length + PROBE_STALLS for length in (10, 40)]
    assert (readings[:, CYCLES] / readings[:, PASSES]).tolist() == pytest.approx(expected, abs=1)


def test_passes_are_the_emulator_s_and_outputs_the_source_s(tmp_path):
    launches = [
        NESTED,
        launch("calling", buffer("y"), integer(4)),
        launch("reversed", buffer("y"), integer(20)),
    ]
    made = timed(tmp_path, launches, "timers{regions=kernel+loops}")
    found, expected = (buffers_of(each, made.launches) for each in (made.output, made.source))
    assert found["y"].tobytes() == expected["y"].tobytes()
    for number, emulated in enumerate(made.readings()):
        measured = found[f"timers.{number}"].reshape(emulated.shape)
        assert measured[..., PASSES].tolist() == emulated[..., PASSES].tolist()
        assert ((measured[..., CYCLES] > 0) == (emulated[..., CYCLES] > 0)).all()
