"""Correct kernels and their faulty twins, whose names say which contract they break."""

import pytest

from tests.support.checked import EXECUTING, failures, findings, kernels_of, launch_file, violated
from tools.toolchain import KERNELS, compile_cubin

BLOCKS = {"data_dependence.cu": 64, "hazards.cu": 64, "protocols.cu": 128}
NAMED = [(source, name) for source in BLOCKS for name in kernels_of(source) if name != "polling"]
SIZES = {"strided": 16, "ragged": 100, "histogram": 200, "uncleared": 200}  # any other makes 7 trips


def require_verdict(name, found):
    if name.endswith("_ok"):
        assert not failures(found)
    elif name.endswith("_unknown"):
        assert failures(found) and not violated(found)
    else:
        assert name.rpartition("_bad_")[2] in violated(found), failures(found)


@pytest.mark.parametrize(("source", "name"), NAMED)
def test_with_a_launch(sass2mlir, tmp_path, source, name):
    launch = launch_file(tmp_path, name, BLOCKS[source], n=SIZES.get(name.partition("_")[0], 7))
    options = "--kernel", name, "--launch", launch, "--contracts", EXECUTING
    require_verdict(name, findings(sass2mlir, compile_cubin(KERNELS / source), *options))


@pytest.mark.parametrize(("source", "name"), NAMED)
def test_with_any_arguments_and_grid(sass2mlir, source, name):
    options = "--kernel", name, "--block", BLOCKS[source], "--contracts", EXECUTING
    require_verdict(name, findings(sass2mlir, compile_cubin(KERNELS / source), *options))


def test_what_depends_on_timing_is_unknown(sass2mlir):
    found = findings(
        sass2mlir, compile_cubin(KERNELS / "protocols.cu"), "--kernel", "polling", "--block", 128
    )
    assert found["races"]["verdict"] == "unknown"
    assert "decides more than how long threads wait" in found["races"]["reason"]


def test_a_search_that_stops_at_one_contract_s_fault_proves_no_other(sass2mlir):
    """So few threads also leave a part of the tile unwritten, which is found on the first path."""
    options = "--kernel", "stores_exit_bad_races", "--block", 32, "--contracts", EXECUTING
    assert violated(findings(sass2mlir, compile_cubin(KERNELS / "protocols.cu"), *options)) >= {
        "races",
        "footprint",
    }
