"""What the user of `timers` is told."""

import json

import numpy as np
import pytest

import sass2mlir as api
from sass2mlir.launch.writing import write_launches
from tests.support.timers import NESTED, buffer, chain, integer, launch, timed
from tools.toolchain import KERNELS, compile_cubin

BOUNDED = """extern "C" __global__ void __maxnreg__({}) full(float *p, int n) {{ float a[{}];
#pragma unroll
  for (int i = 0; i < sizeof a / 4; i++) a[i] = p[i * n];
#pragma unroll 1
  for (int j = 0; j < n; j++)
#pragma unroll
    for (int i = 0; i < sizeof a / 4; i++) a[i] = a[i] * a[(i + 7) % (sizeof a / 4)] + p[j];
#pragma unroll
  for (int i = 0; i < sizeof a / 4; i++) p[i * n] = a[i];
}}"""


def rows(text, region):
    return [line.removeprefix(region).split() for line in text.splitlines() if line.startswith(region)]


def test_the_emulator_shows_passes_and_no_cycles(sass2mlir, tmp_path):
    result = timed(tmp_path, [NESTED], "timers{regions=kernel+loops}")
    *_, inner = result.step("nested")["timers"]["regions"]
    out = sass2mlir("run", result.output, "--launch", result.launches, "--on", "cpu").out
    assert rows(out, "kernel") == [["6", "6", "1"]]
    assert rows(out, inner) == [["4", "54", "12", "to", "15"]]  # of each block, 3 * 4 and 3 * 5
    assert "run on a GPU for cycles" in out and "least" not in out


def test_a_gpu_shows_the_slowest_lane_of_each_warp(sass2mlir, tmp_path, driver):
    result = timed(tmp_path, [chain(1, grid=(2, 1, 1), block=(40, 1, 1))] * 2, "timers{regions=loops+0}")
    scales = iter((1, 10))

    def body(*arguments):
        lanes, scale = arguments[-1].reshape(2, 40, 2, 2), next(scales)
        lanes[0, 3, 0], lanes[0, 9, 0], lanes[1, 39, 0] = (100 * scale, 2), (70, 1), (500 * scale, 4)

    driver.define(result.output, "chain", "f4* f4 i4 u4*", body)
    out = sass2mlir("run", result.output, "--launch", result.launches, "--save", tmp_path / "out.npz").out
    loop, _ = result.step("chain")["timers"]["regions"]
    assert rows(out, loop) == [
        ["2", "6", "2", "to", "4", "100.0", "300.0", "100", "500"],
        ["2", "6", "2", "to", "4", "1,000.0", "3,000.0", "1,000", "5,000"],
    ]
    assert rows(out, "0x0-0x0") == [["0", "0", *"-----"]] * 2
    assert np.load(tmp_path / "out.npz")["timers.1"].max() == 5000


def test_check_accepts_a_part_of_a_warp_that_exits_before_a_barrier(sass2mlir, tmp_path):
    result = timed(tmp_path, [launch("reversed", buffer("y"), integer(40), block=(64, 1, 1))])
    options = "--launch", result.launches, "--source", result.source, "--kernel", "reversed"
    assert result.step("reversed")["status"] == "rewritten"
    assert sass2mlir("check", result.output, *options).status == 0


def test_another_grid_is_outside_the_domain(sass2mlir, tmp_path):
    result = timed(tmp_path, [chain(1)])
    write_launches(result.launches, [chain(1, grid=(2, 1, 1))])
    status, _, err = sass2mlir("run", result.output, "--launch", result.launches, "--on", "cpu")
    assert status == 2 and "outside the domain" in err


def test_a_sidecar_must_size_the_readings(sass2mlir, tmp_path):
    result = timed(tmp_path, [chain(1)])
    path = tmp_path / "timed.cubin.launch.json"
    sidecar = json.loads(path.read_text())
    next(each for each in sidecar["bindings"] if "workspace" in each)["workspace"][0]["size"] = 128
    path.write_text(json.dumps(sidecar))
    status, _, err = sass2mlir("run", result.output, "--launch", result.launches, "--on", "cpu")
    assert status == 2 and "take 256 bytes" in err


@pytest.mark.parametrize(
    ("passes", "message"),
    [
        ("timers,dce", "must be the last pass"),
        ("timers{regions=all}", "'all' is no region"),
        ("timers{regions=}", "'' is no region"),
        ("timers{regions=0x18-0x40}", "multiples of 0x10"),
        ("timers{regions=0x40-0x20}", "ends before it begins"),
        ("timers", "needs --launch"),
    ],
)
def test_bad_input(sass2mlir, tmp_path, passes, message):
    output = tmp_path / "out.cubin"
    status, _, err = sass2mlir(
        "rewrite", compile_cubin(KERNELS / "timed.cu"), "-o", output, "--passes", passes
    )
    assert status == 2 and message in err and not output.exists()


def test_it_needs_a_file_for_its_sidecar():
    with pytest.raises(api.BadInputError, match="to a file"):
        api.rewrite(compile_cubin(KERNELS / "timed.cu"), passes="timers")


@pytest.mark.parametrize(
    ("own", "regions", "reason"),
    [
        (chain(1), "0x0-0x9000", "reaches past its last instruction"),
        (launch("scaled", buffer("y"), buffer("x")), "loops", "no loop"),
        (launch("scaled", buffer("y"), buffer("x")), "0xf0", "where no thread can come"),
        (launch("leaving", buffer("y")), "kernel", "may exit in a function"),
        (launch("bare"), "kernel", "declares no parameters"),
        (chain(1, grid=(1 << 23, 1, 1)), "kernel", "would take 2048 MiB"),
    ],
)
def test_a_refused_kernel_keeps_its_bytes(tmp_path, own, regions, reason):
    result = timed(tmp_path, [own], f"timers{{regions={regions}}}")
    assert reason in result.step(own.kernel)["reason"]
    assert list(tmp_path.glob("*.launch.json")) == []
    assert result.output.read_bytes() == result.source.read_bytes()


def test_it_says_how_to_free_registers(tmp_path):
    result = timed(tmp_path, [launch("full", buffer("p"), integer(0))], source=BOUNDED.format(255, 260))
    assert (
        "5 registers are needed" in (reason := result.step("full")["reason"])
        and "regalloc{max=250}" in reason
    )


def test_a_fall_in_occupancy_is_noted_and_a_block_that_no_longer_fits_is_refused(tmp_path):
    def step(threads):
        launches = [launch("full", buffer("p"), integer(0), block=(threads, 1, 1))]
        return timed(tmp_path, launches, source=BOUNDED.format(64, 70)).step("full")

    assert "holds 3 blocks of [256, 1, 1] and held 4" in step(256)["timers"]["notes"][0]
    assert "launch is violated" in (reason := step(1024)["reason"]) and "enough for blocks of 896" in reason


def test_roles_bound_the_registers(tmp_path):
    result = timed(
        tmp_path, KERNELS / "reg_pool.json", "timers{regions=0+10+20+30+40+50+60+70+80}", "reg_pool.cu"
    )
    assert "under USETMAXREG a thread may have only" in result.step("reg_pool_ok")["reason"]


def test_a_relocatable_cubin_is_refused(tmp_path):
    assert "link it first" in timed(tmp_path, [chain(1)], options=("-rdc=true",)).step("chain")["reason"]


def test_a_timed_kernel_is_not_timed_again(tmp_path):
    first, again = timed(tmp_path, [chain(1)]), tmp_path / "again"
    again.mkdir()
    assert "has timers already" in timed(again, [chain(1)], source=first.output).step("chain")["reason"]
