"""Warp-specialized kernels in the manner of WEFT's examples, correct and with one fault each."""

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.kernel.load import decode_kernel
from tests.support.checked import EXECUTING, failures, findings, launch_file, violated
from tests.support.chemistry import BARRIERS, chemistry
from tools.toolchain import KERNELS, compile_cubin

BROKEN_BY = {"dropped_arrive": "barriers", "swapped_id": "barriers", "late_store": "races"}
BUFFERINGS = ("single", "shared_team", "two_teams")
STEPS = 2 * BARRIERS + 4


@pytest.fixture(params=["launch", "block"])
def check(request, sass2mlir, tmp_path):
    def run(cubin, name, block):
        given = launch_file(tmp_path, name, block, n=3) if request.param == "launch" else block
        options = "--kernel", name, f"--{request.param}", given, "--contracts", EXECUTING
        return findings(sass2mlir, cubin, *options)

    return run


@pytest.mark.parametrize("buffering", BUFFERINGS)
def test_dma_warps_are_proved(check, buffering):
    assert not failures(check(compile_cubin(KERNELS / "dma_warps.cu"), f"{buffering}_ok", 192))


@pytest.mark.parametrize("fault", BROKEN_BY)
@pytest.mark.parametrize("buffering", BUFFERINGS)
def test_a_fault_of_dma_warps_is_found(check, buffering, fault):
    found = check(compile_cubin(KERNELS / "dma_warps.cu"), f"{buffering}_{fault}", 192)
    assert BROKEN_BY[fault] in violated(found), failures(found)


@pytest.mark.parametrize("warps", [8, 16])
def test_chemistry_is_proved(check, warps):
    assert not failures(check(compile_cubin(chemistry(0, warps, STEPS)), "chemistry", 32 * warps))


@pytest.mark.parametrize("fault", BROKEN_BY)
def test_a_fault_of_chemistry_is_found(check, fault):
    found = check(compile_cubin(chemistry(0, 8, STEPS, fault)), "chemistry", 256)
    assert BROKEN_BY[fault] in violated(found), failures(found)


def test_chemistry_has_spills_calls_and_every_barrier():
    (function,) = read_cubin(compile_cubin(chemistry(0, 8, STEPS))).functions
    operations = [operation for operation, _, _ in decode_kernel(function).instructions]
    assert {"STL", "LDL", "CALL", "DFMA"} <= {each.opcode for each in operations}
    assert {each.operands[0].value for each in operations if each.opcode == "BAR"} == set(range(BARRIERS))
