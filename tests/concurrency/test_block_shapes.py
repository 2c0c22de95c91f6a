"""Blocks that end in part of a warp, and blocks of two and three dimensions."""

import math

import pytest

from tests.support.checked import EXECUTING, failures, findings, violated
from tools.toolchain import compile_cubin

SHAPES = ["2", "31", "33", "100", "1023", "5,7", "16,16", "1,40", "3,5,7", "2,1,33", "8,8,16"]


@pytest.fixture
def check(sass2mlir):
    def run(shape, body):
        cubin = compile_cubin(f"""extern "C" __global__ void k(int *p) {{
          __shared__ volatile int s[1025];
          unsigned t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
          unsigned size = blockDim.x * blockDim.y * blockDim.z;
          {body}
        }}""")
        return findings(sass2mlir, cubin, "--block", shape, "--contracts", EXECUTING)

    return run


@pytest.mark.parametrize("shape", SHAPES)
def test_an_exchange_needs_its_barrier(check, shape):
    exchange = "s[t] = p[t]; {} p[t] = s[size - 1 - t];"
    assert not failures(check(shape, exchange.format("__syncthreads();")))
    assert "races" in violated(check(shape, exchange.format("")))


@pytest.mark.parametrize("shape", SHAPES)
def test_no_thread_beyond_the_last_writes(check, shape):
    finding = check(shape, "s[t] = p[t]; __syncthreads(); p[t] = s[t + 1];")["footprint"]
    size = math.prod(map(int, shape.split(",")))
    assert finding["verdict"] == "violated"
    assert f"thread {size - 1} reads bytes {0x400 + 4 * size:#x}-" in finding["reason"]


@pytest.mark.parametrize(("shape", "broken"), [("8,8", set()), ("8,4,2", {"races"})])
def test_an_index_that_forgets_an_axis_races_only_where_there_is_one(check, shape, broken):
    found = check(shape, "s[threadIdx.y * blockDim.x + threadIdx.x] = t;")
    assert violated(found) == broken
    assert broken or not failures(found)


@pytest.mark.parametrize(("shape", "broken"), [("16,4", set()), ("8,2,3", set()), ("24,2", {"races"})])
def test_a_warp_barrier_orders_a_row_only_within_a_warp(check, shape, broken):
    mask = "t / 32 < size / 32 ? ~0u : (1 << size % 32) - 1"
    mirror = "t + blockDim.x - 1 - 2 * threadIdx.x"
    found = check(shape, f"s[t] = p[t]; __syncwarp({mask}); p[t] = s[{mirror}];")
    assert violated(found) == broken
    assert broken or not failures(found)


@pytest.mark.parametrize("shape", ["33", "7,9"])
def test_part_of_a_warp_counts_as_a_whole_one_at_a_named_barrier(check, shape):
    exchange = 's[t] = p[t]; asm volatile("bar.sync 1, {};" ::: "memory"); p[t] = s[size - 1 - t];'
    assert not failures(check(shape, exchange.format(64)))
    assert violated(check(shape, exchange.format(32)))
