"""Executed counts, against arithmetic on the kernels' sources."""

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.binary.sources import source_of
from sass2mlir.launch.file import read_launches
from sass2mlir.machine.emulate import emulate
from sass2mlir.profile.sampling import sample
from tools.toolchain import KERNELS, compile_cubin

OUT = {"name": "out", "buffer": "u32", "count": 4096, "fill": "zero"}


def counts_at(profile, opcode):
    return [each["counts"] for each in profile["instructions"] if opcode in each["text"]]


def test_trips_and_lanes_of_nested_loops(launched):
    profile = launched("loops", "--blocks", "all")
    rounds = 132 * 2 * 50  # blocks, warps, and trips of the outer loop
    (inner,) = counts_at(profile, "MUFU.SIN")
    assert (inner["warps"], inner["lanes"]) == (4 * rounds, (32 + 24 + 16 + 8) * rounds)
    outer, nested = profile["loops"]
    assert (outer["depth"], nested["depth"]) == (1, 2)
    assert set(nested["blocks"]) < set(outer["blocks"])
    headers = (profile["blocks"][loop["header"]] for loop in (outer, nested))
    assert [profile["instructions"][h["start"]]["counts"]["warps"] for h in headers] == [rounds, 4 * rounds]
    assert profile["basis"] == "emulated"
    assert profile["totals"]["bound"] == "xu"
    assert profile["totals"]["pipes"]["xu"] == 4 * rounds * 2 * 8  # a sine and a cosine, of 8 cycles each


def test_a_sample_of_alike_blocks_gives_the_whole_and_says_so(launched, sass2mlir, cubin):
    whole, sampled = launched("loops", "--blocks", "all"), launched("loops")
    assert (sampled["basis"], sampled["run"]["emulated_blocks"]) == ("sampled", 8)
    assert sampled["totals"] == whole["totals"]
    text = sass2mlir("profile", cubin, "--launch", KERNELS / "profiled.json", "--kernel", "[ls][op][oi]*").out
    assert "estimated: scaled up from emulating 8 of 132 blocks" in text
    assert text.count("an earlier launch was sampled") == 1


@pytest.mark.parametrize(
    "shape", [(1000, 1, 1), (32, 32, 1), (3, 3, 1), (2, 2, 3), (2**31 - 1, 65535, 65535)]
)
def test_a_sample_is_distinct_and_spread_along_each_axis(shape):
    points = sample(shape, 8)
    assert len(points) == 8
    for axis, size in enumerate(shape):
        places = sorted(point[axis] for point in points)
        assert 0 <= places[0] <= places[-1] < size
        assert size < 8 or [place * 8 // size for place in places] == list(range(8))


def test_the_largest_grid_is_sampled_in_whole_clusters(profiled, launch_file):
    cubin = compile_cubin('extern "C" __global__ void __cluster_dims__(3) k(int *p) { p[threadIdx.x] = 1; }')
    launch = {"kernel": "k", "grid": [2**31 - 2, 65535, 1], "block": [40, 1, 1], "args": [OUT]}
    (profile,) = profiled(cubin, "--launch", launch_file(launch))
    (store,) = counts_at(profile, "STG")
    blocks = (2**31 - 2) * 65535
    assert profile["run"]["emulated_blocks"] == 9
    assert (store["warps"], store["lanes"], store["sectors"]["actual"]) == (
        2 * blocks,
        40 * blocks,
        5 * blocks,
    )


@pytest.mark.parametrize("options", [(), ("-G",)])
def test_calls_are_counted_wherever_their_code_lies(profiled, launch_file, options):
    cubin = compile_cubin(
        """__device__ __noinline__ int twice(int x) { return x * __popc(x); }
        extern "C" __global__ void k(int *p) { p[threadIdx.x] = twice(twice(threadIdx.x)); }""",
        *options,
    )
    file = launch_file({"kernel": "k", "grid": [3, 1, 1], "block": [64, 1, 1], "args": [OUT]})
    (profile,) = profiled(cubin, "--launch", file)
    assert [each["warps"] for each in counts_at(profile, "POPC")] == [3 * 2 * 2]
    executed = emulate(read_cubin(cubin), read_launches(file)).instructions
    assert sum(block["totals"]["counts"]["lanes"] for block in profile["blocks"]) == executed


def test_spills_are_those_of_ptxas_and_run_with_their_loop(launched, profiled, cubin):
    (static,), profile = profiled(cubin, "--kernel", "spills"), launched("spills")
    assert static["spills"] == {"stores": 332, "loads": 388, "stored": None, "loaded": None}  # by `ptxas -v`
    (loop,) = static["loops"]
    local = {"STL": 0, "LDL": 0}
    for number, block in enumerate(static["blocks"]):
        for each in static["instructions"][block["start"] : block["end"]]:
            if each["text"][:3] in local:
                local[each["text"][:3]] += 2 * (10 if number in loop["blocks"] else 1)  # warps, and trips
    assert profile["totals"]["spills"] == sum(local.values())
    assert (profile["spills"]["stored"], profile["spills"]["loaded"]) == (
        128 * local["STL"],
        128 * local["LDL"],
    )


def test_an_array_on_the_stack_is_no_spill(profiled):
    source = """__global__ void k(int *p) {
      volatile int a[64];
      a[p[0]] = p[1];
      p[2] = a[p[3]];
    }"""
    (profile,) = profiled(compile_cubin(source))
    assert counts_at(profile, "STL")
    assert (profile["stack"], profile["spills"]["stores"], profile["totals"]["spills"]) == (256, 0, 0)


def test_a_static_profile_counts_reachable_code_once(profiled, cubin):
    (profile,) = profiled(cubin, "--kernel", "strides")
    texts = [each["text"] for each in profile["instructions"]]
    assert (profile["basis"], profile["run"]) == ("static", None)
    assert profile["totals"]["counts"]["warps"] == texts.index("EXIT") + 1 < len(texts)
    assert profile["totals"]["counts"]["sectors"] is None


def test_source_lines(profiled, cubin):
    (profile,), parsed = profiled(cubin, "--kernel", "loops"), read_cubin(cubin)
    (function,) = (each for each in parsed.functions if each.name == "loops")
    lines = (KERNELS / "profiled.cu").read_text().splitlines()
    (busy,) = (line for line in profile["lines"] if "xu" in line["totals"]["pipes"])
    assert "__sinf" in lines[busy["source"]["line"] - 1]
    for each in profile["instructions"]:
        assert each["source"] == source_of(parsed.data, function, each["offset"])._asdict()


def test_a_cooperative_grid_runs_whole(profiled):
    options = ("--launch", KERNELS / "runnable.json", "--kernel", "whole_grid", "--blocks", "1")
    (profile,) = profiled(compile_cubin(KERNELS / "runnable.cu"), *options)
    assert profile["basis"] == "emulated"
    assert profile["run"]["emulated_blocks"] == profile["run"]["grid"][0] > 1
