"""`check` of a program takes its block sizes from the host code."""

import json

import pytest

from tests.support.hosts import needs_host_compiler
from tools.toolchain import compile_host

pytestmark = needs_host_compiler

# Each warpgroup starts with 168 registers a thread. The first frees 128, and each other one takes 64 more.
PROGRAM = """
extern "C" __global__ void __maxnreg__(168) pooled(float* x) {
  if (threadIdx.x < 128) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
  else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    x[threadIdx.x] = 1;
  }
}
extern "C" __global__ void __launch_bounds__(128) bounded(float* x) { x[threadIdx.x] = 2; }
int main(int argc, char**) {
  pooled<<<1, POOLED>>>(nullptr);
  bounded<<<1, BOUNDED, SHARED>>>(nullptr);
}
"""


def verdicts(sass2mlir, *options, pooled="384", bounded="128", shared="0"):
    program = compile_host(PROGRAM, "-O2", f"-DPOOLED={pooled}", f"-DBOUNDED={bounded}", f"-DSHARED={shared}")
    result = sass2mlir("check", program, "--json", *options)
    kernels = json.loads(result.out)["kernels"]
    found = {
        (kernel["name"], each["contract"]): each["verdict"]
        for kernel in kernels
        for each in kernel["contracts"]
    }
    return result.status, {key: verdict for key, verdict in found.items() if verdict != "proved"}, kernels


def test_no_block_need_be_given(sass2mlir):
    status, failed, kernels = verdicts(sass2mlir)
    assert (status, failed) == (0, {})
    assert {each["name"]: (each["launches"]["from"], each["launches"]["blocks"]) for each in kernels} == {
        "pooled": ("host code", [[384, 1, 1]]),
        "bounded": ("host code", [[128, 1, 1]]),
    }


def test_the_bare_cubin_needs_one(sass2mlir):
    cubin = compile_host(PROGRAM, "-cubin", "-DPOOLED=1", "-DBOUNDED=1", "-DSHARED=0")
    assert sass2mlir("check", cubin).status == 3


def test_a_size_that_is_not_constant_is_unknown_until_it_is_given(sass2mlir):
    assert verdicts(sass2mlir, pooled="128*argc")[:2] == (3, {("pooled", "registers"): "unknown"})
    assert verdicts(sass2mlir, "--block", 384, pooled="128*argc")[:2] == (0, {})


@pytest.mark.parametrize("sizes", [{"bounded": "256"}, {"bounded": "argc>1?64:256"}, {"shared": "300000"}])
def test_a_launch_that_would_fail_is_found(sass2mlir, sizes):
    assert verdicts(sass2mlir, **sizes)[:2] == (1, {("bounded", "launch"): "violated"})


def test_list_shows_the_launches(sass2mlir):
    program = compile_host(PROGRAM, "-O2", "-DPOOLED=128*argc", "-DBOUNDED=128", "-DSHARED=0")
    text = sass2mlir("list", program, "--launches").out
    assert "block 128,1,1, dynamic shared 0" in text and "block not constant" in text
