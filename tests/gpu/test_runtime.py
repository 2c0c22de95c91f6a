"""The runtime on a real Hopper GPU."""

import json
import math

import numpy as np
import pytest

from tests.suite.planted import python
from tests.support.gemm import gemm_cubin, gemm_launch
from tests.support.retiling import GRANTS, launch_file
from tools.toolchain import KERNELS, compile_cubin

LAUNCHES = KERNELS / "runnable.json"


@pytest.fixture(scope="module")
def cubin():
    return compile_cubin(KERNELS / "runnable.cu")


def command(*arguments):
    """In a process of its own, which a kernel's fault cannot take the other tests with."""
    ran = python("-m", "sass2mlir", *arguments)
    print(ran.stderr)
    return ran.returncode, ran.stdout


def test_every_kind_of_launch_computes_what_it_should(cubin, tmp_path):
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
def test_a_cubin_agrees_with_itself(cubin, options):
    status, text = command("bench", cubin, cubin, "--launch", LAUNCHES, "--rounds", 3, "--json", *options)
    result = json.loads(text)
    assert (status, result["outputs"][0]["verdict"]) == (0, "identical")
    assert result["kernels"][-1]["name"] == "producer + dependent"


def test_other_rounding_needs_a_tolerance(cubin):
    fast = compile_cubin(KERNELS / "runnable.cu", "--prec-div=false")
    arguments = ("bench", cubin, fast, "--launch", LAUNCHES, "--kernel", "division", "--rounds", 3)
    assert command(*arguments)[0] == 1
    assert command(*arguments, "--tolerance", 1e-5)[0] == 0


def test_tune_finds_a_faster_variant_of_a_gemm(tmp_path):
    launches = launch_file(tmp_path, gemm_launch(m=128, n=128, k=16384))
    files = (gemm_cubin(), "-o", tmp_path / "out", "--launch", launches, "--report", tmp_path / "report")
    assert command("tune", *files, "--passes", "retile", "--numerics", GRANTS, "--candidates", 2)[0] == 0
    (entry,) = json.loads((tmp_path / "report").read_text())["launches"]
    assert entry["passes"] == entry["ranking"][0]["passes"] and len(entry["ranking"]) == 2


def test_tune_checks_and_times_every_kind_of_launch(cubin, tmp_path):
    files = (cubin, "-o", tmp_path / "out", "--launch", LAUNCHES, "--report", tmp_path / "report")
    assert command("tune", *files, "--candidates", 2)[0] == 0
    kernels = json.loads((tmp_path / "report").read_text())["kernels"]
    assert {kernel["status"] for kernel in kernels} <= {"tuned", "kept"}
