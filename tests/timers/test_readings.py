"""What timed kernels count on the emulator, whose clock gains 32 with each instruction."""

import json
import random

import numpy as np
import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.launch.model import Element
from tests.support.timers import CYCLES, NESTED, PASSES, buffer, chain, integer, launch, offsets_of, timed
from tests.support.traffic import kernel_in
from tools.toolchain import KERNELS, compile_cubin

TICK = 32


@pytest.mark.parametrize(("abi", "options"), [(8, ()), (7, ()), (8, ("-lineinfo",))])
def test_each_thread_counts_its_own_trips_and_early_exits(tmp_path, abi, options):
    (readings,) = timed(
        tmp_path, [NESTED], "timers{regions=kernel+loops}", abi=abi, options=options
    ).readings()
    by_hand = [[1, 3, 3 * (t % 5 + t // 32)] if t < 40 else [1, 0, 0] for t in range(96)]
    assert readings[:, :, PASSES].tolist() == by_hand * 2
    whole, outer, inner = readings[:, :, CYCLES].T.astype(int)
    assert (whole > outer).all() and (outer >= inner).all() and whole.max() < 1 << 20
    assert ((inner > 0) == (readings[:, 2, PASSES] > 0)).all()


def test_a_region_in_a_loop_adds_up_its_own_instructions(tmp_path):
    first, last = offsets_of("chain", "FFMA")[10:30:19]
    (readings,) = timed(tmp_path, [chain(7)], f"timers{{regions={first:#x}-{last:04x}}}").readings()
    probes = 3  # the first read of the clock, its subtraction and the count
    assert readings.tolist() == [[[7 * (20 + probes) * TICK, 7]]] * 32


def test_each_launch_has_readings_of_its_own(tmp_path):
    launches = [chain(2), chain(5), chain(3, grid=(3, 1, 1), block=(40, 1, 1))]
    readings = timed(tmp_path, launches, "timers{regions=loops}").readings()
    assert [each[:, 0, PASSES].tolist() for each in readings] == [[2] * 32, [5] * 32, [3] * 120]


def test_threads_are_numbered_along_every_axis(tmp_path):
    shapes = [((2, 3, 2), (3, 2, 4)), ((1, 2, 1), (5, 1, 1))]
    launches = [launch("numbered", buffer("y", 288, Element.U32), grid=g, block=b) for g, b in shapes]
    readings = timed(tmp_path, launches, "timers{regions=loops}").readings()
    assert [each[:, 0, PASSES].tolist() for each in readings] == [
        [t % 7 for t in range(n)] for n in (288, 10)
    ]


def test_a_region_is_charged_with_its_callee_and_may_lie_in_one(tmp_path):
    call, end = offsets_of("calling", "CALL")[0], offsets_of("calling", "RET")[0]
    callee = offsets_of("calling", "EXIT")[0] + 16
    passes = f"timers{{regions={call:x}+{callee:x}-{end:x}+loops}}"
    (readings,) = timed(tmp_path, [launch("calling", buffer("y"), integer(4))], passes).readings()
    (first_call, both_calls, loop), counts = readings[0].T.tolist()
    assert counts == [1, 2, 4 + 5]
    assert both_calls > first_call > both_calls / 3 and both_calls > loop > 9 * 4 * TICK


@pytest.mark.parametrize("seed", range(3))
def test_passes_are_the_runs_that_profile_counts(sass2mlir, tmp_path, seed):
    """Any range will do, whatever branches cross its borders."""
    launches, rng = KERNELS / "workloads_tiny.json", random.Random(seed)
    source = compile_cubin(KERNELS / "workloads.cu")
    name = rng.choice(json.loads(launches.read_text())["launches"])["kernel"]
    options = "--launch", launches, "--kernel", name
    (profile,) = json.loads(sass2mlir("profile", source, *options, "--blocks", "all", "--json").out)[
        "kernels"
    ]
    executed = [each for each in profile["instructions"] if each["counts"]["warps"]]
    spans = [sorted(rng.sample(executed, 2), key=lambda e: e["offset"]) for _ in range(4)]
    regions = "+".join(f"{first['offset']:x}-{last['offset']:x}" for first, last in spans)
    output, saved = tmp_path / "timed.cubin", tmp_path / "out.npz"
    passes = f"timers{{regions={regions}+kernel}}"
    assert sass2mlir("rewrite", source, "-o", output, *options, "--passes", passes, "--strict").status == 0
    assert sass2mlir("run", output, *options, "--on", "cpu", "--save", saved).status == 0
    readings = np.load(saved)["timers.0"].reshape(-1, 5, 2)
    assert readings[:, :4, PASSES].sum(axis=0).tolist() == [first["counts"]["lanes"] for first, _ in spans]
    assert readings[:, :, CYCLES].max() < 1 << 30  # a way in with no way out would leave a negative sum


def test_divergence_barriers_and_outside_calls_keep_their_outputs(tmp_path):
    result = timed(tmp_path, KERNELS / "divergence.json", "timers{regions=kernel+loops}", "divergence.cu")
    for name in ("loops", "spin_lock", "split_barriers", "formats"):
        assert result.step(name)["status"] == "rewritten"
    assert "function-pointer table" in result.step("heap")["reason"]
    for readings in result.readings():
        assert (readings[:, 0, PASSES] == 1).all() and readings[:, :, CYCLES].max() < 1 << 30


def test_a_jump_table_may_cross_a_border(tmp_path):
    source = compile_cubin(KERNELS / "control_flow.cu")
    instructions = kernel_in(read_cubin(source), "k_switch").instructions
    branch = next(16 * n for n, each in enumerate(instructions) if each.operation.opcode == "BRX")
    launches = [launch("k_switch", buffer("p"), buffer("s", element=Element.I32), block=(1, 1, 1))]
    result = timed(tmp_path, launches, f"timers{{regions=0-{branch:x}}}", source)
    assert 0 < result.readings()[0][0, 0, CYCLES] < 1 << 20


def test_it_times_what_the_other_passes_leave(tmp_path):
    launches = [launch("scaled", buffer("y"), buffer("x")), launch("shifted", buffer("z"), buffer("y"))]
    result = timed(tmp_path, [*launches, chain(2)], "fuse,pad,timers{regions=kernel+0x10-0x20}")
    fused, alone = result.readings()
    assert fused[:, :, PASSES].tolist() == alone[:, :, PASSES].tolist() == [[1, 1]] * 32
    assert "the code that the earlier passes left" in result.step("chain")["timers"]["notes"][0]
    assert result.step("scaled")["pass"] == "fuse"
