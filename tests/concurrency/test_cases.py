"""Faults that people have met in production kernels, each beside its correct twin."""

import json

import pytest

from sass2mlir.launch.file import read_launches
from tests.support.checked import failures, findings, violated
from tools.toolchain import KERNELS, compile_cubin

FILES = """barrier_id false_alarms footprint mbar_pipeline named_barriers pdl_early_load printf_table reg_pool
    restrict_shared split_barrier wgmma_inflight"""
FILE_OF = {each.kernel: file for file in FILES.split() for each in read_launches(KERNELS / f"{file}.json")}
FAULTS = {
    "barrier_id_bad": ("barriers", "barrier 1 is reused too soon"),
    "warp_exchange_bad": ("races", "nothing orders them"),
    "footprint_bad_overrun": ("footprint", "reads bytes 0x600-0x60f"),
    "footprint_bad_hole": ("footprint", "reads bytes 0x5f0-0x5ff"),
    "mbar_pipeline_bad_bytes": ("barriers", "it deadlocks"),
    "mbar_pipeline_bad_parity": ("barriers", "mbarrier"),
    "mbar_pipeline_bad_refill": ("races", "the read may still be in flight"),
    "handoff_bad_overwrite": ("races", "nothing orders them"),
    "handoff_bad_recycle": ("barriers", "is reused too soon"),
    "crossed_bad": ("barriers", "wait for barrier 2, which has 32 of 64 threads"),
    "no_barrier_bad": ("races", "nothing orders them"),
    "pdl_load_bad": ("races", "of the buffer 'in'"),
    "reg_pool_bad": ("barriers", "it deadlocks"),
    "split_barrier_bad": ("barriers", "at two instructions"),
    "wgmma_regs_bad": ("completion", "HGMMA"),
}


def built(name, *options):
    return compile_cubin(KERNELS / f"{FILE_OF[name]}.cu", *options or ["-DPROMISE="])


def with_launch(sass2mlir, name, *options):
    launch = KERNELS / f"{FILE_OF[name]}.json"
    return findings(sass2mlir, built(name, *options), "--kernel", name, "--launch", launch)


@pytest.mark.parametrize("name", [name for name in FILE_OF if "_bad" not in name])
def test_a_correct_kernel_is_proved_with_no_warning(sass2mlir, name):
    found = with_launch(sass2mlir, name)
    assert {"barriers", "races", "footprint", "alias"} <= found.keys()
    assert not failures(found)
    assert not any("warnings" in each for each in found.values())


@pytest.mark.parametrize("name", [name for name in FILE_OF if "_bad" in name])
def test_a_fault_is_found_and_placed(sass2mlir, name):
    contract, words = FAULTS[name]
    finding = with_launch(sass2mlir, name)[contract]
    assert finding["verdict"] == "violated"
    assert words in finding["reason"]
    assert finding["offsets"]


def test_a_false_restrict_leaves_a_store_that_nothing_reads(sass2mlir):
    (name,) = (name for name, file in FILE_OF.items() if file == "restrict_shared")
    found = with_launch(sass2mlir, name, "-DPROMISE=__restrict__")
    assert not failures(found)
    (warning,) = found["alias"]["warnings"]
    assert "nothing reads" in warning["reason"]
    assert warning["instructions"][0].startswith("STS")


def test_bounds_are_unknown_without_the_size_of_dynamic_shared_memory(sass2mlir):
    found = findings(sass2mlir, built("footprint_ok"), "--kernel", "footprint_ok", "--block", 32)
    assert list(failures(found)) == ["footprint"]
    assert not violated(found)


@pytest.mark.parametrize("name", ["handoff_ok", "mbar_pipeline_ok"])
def test_a_pipeline_is_proved_for_every_step_count(sass2mlir, name):
    found = findings(sass2mlir, built(name), "--kernel", name, "--block", 64)
    assert not failures(found)
    for contract in ("barriers", "races", "footprint"):
        launch = "block [64, 1, 1], any grid, any arguments"
        assert found[contract]["holds_for"] == [{"launch": launch, "all_blocks": True, "by_induction": True}]


@pytest.mark.parametrize("name", [name for name in FAULTS if name.startswith(("handoff", "mbar_pipeline"))])
def test_a_faulty_pipeline_is_found_with_no_step_count(sass2mlir, name):
    assert FAULTS[name][0] in violated(findings(sass2mlir, built(name), "--kernel", name, "--block", 64))


def test_a_proof_for_one_step_count_names_it_and_vary_widens_it(sass2mlir, tmp_path):
    name, launches = "handoff_bad_overwrite", json.loads((KERNELS / "named_barriers.json").read_text())
    for launch in launches["launches"]:
        launch["args"] = [each | {"value": 1} if each["name"] == "steps" else each for each in launch["args"]]
    (path := tmp_path / "launch.json").write_text(json.dumps(launches))
    options = built(name), "--kernel", name, "--launch", path
    (scope,) = findings(sass2mlir, *options)["races"]["holds_for"]
    assert "steps=1" in scope["launch"]
    assert not scope["by_induction"]
    varied = findings(sass2mlir, *options, "--vary", "steps")["races"]
    assert varied["verdict"] == "violated"
    assert "where steps is" in varied["reason"]
    assert sass2mlir("check", *options, "--vary", "stride").status == 2
