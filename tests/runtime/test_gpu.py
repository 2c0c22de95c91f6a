"""The runtime on a real Hopper GPU. These are skipped where there is none."""

import json
import math
import sys

import numpy as np
import pytest

from sass2mlir.errors import BadInputError
from sass2mlir.runtime.driver import Gpu
from tools.toolchain import KERNELS, compile_cubin, output_of

LAUNCHES = KERNELS / "runnable.json"


@pytest.fixture(scope="module")
def cubin():
    try:
        Gpu(time_limit=1)
    except BadInputError as error:
        pytest.skip(str(error))
    return compile_cubin(KERNELS / "runnable.cu")


def test_every_kind_of_launch_computes_what_it_should(command, cubin, tmp_path):
    status, text = command("run", cubin, "--launch", LAUNCHES, "--save", tmp_path / "out.npz")
    assert (status, text.count("ends with"), text.count("poison")) == (0, 16, 0)
    with np.load(tmp_path / "out.npz") as saved:
        given = saved["in"][:512]
        assert saved["recursion"].tolist() == [math.comb(x % 4 + x % 5, x % 4) for x in given.tolist()]
        assert np.array_equal(saved["big_shared"], saved["in"][::-1])
        assert np.array_equal(saved["clustered"], given.reshape(2, 2, 128)[:, ::-1].ravel())
        assert np.array_equal(saved["whole_grid"], given[::-1])
        assert np.array_equal(saved["dependent"], saved["producer"] // 2)


@pytest.mark.parametrize("options", [[], ["--cold"]])
def test_a_cubin_agrees_with_itself(command, cubin, options):
    status, text = command("bench", cubin, cubin, "--launch", LAUNCHES, "--rounds", 3, "--json", *options)
    result = json.loads(text)
    assert (status, result["outputs"][0]["verdict"]) == (0, "identical")
    assert result["kernels"][-1]["name"] == "producer + dependent"


def test_other_rounding_needs_a_tolerance(command, cubin):
    fast = compile_cubin(KERNELS / "runnable.cu", "--prec-div=false")
    arguments = ("bench", cubin, fast, "--launch", LAUNCHES, "--kernel", "division", "--rounds", 3)
    assert command(*arguments)[0] == 1
    assert command(*arguments, "--tolerance", 1e-5)[0] == 0


def test_tune_checks_and_times_every_kind_of_launch(cubin, tmp_path):
    # In a process of its own, because this one has opened the GPU and so cannot fork.
    files = (cubin, "-o", tmp_path / "out", "--launch", LAUNCHES, "--report", tmp_path / "report")
    output_of(sys.executable, "-m", "sass2mlir", "tune", *files, "--candidates", "2")
    kernels = json.loads((tmp_path / "report").read_text())["kernels"]
    assert {kernel["status"] for kernel in kernels} <= {"tuned", "kept"}
