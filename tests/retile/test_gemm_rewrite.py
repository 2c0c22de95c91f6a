"""`retile` on a GEMM, from the command line to the values that its output computes."""

import json
from dataclasses import replace

import numpy as np
import pytest

import sass2mlir as api
from sass2mlir.cli import retuning
from sass2mlir.launch.contents import initial_contents
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.reading import read_sidecar
from sass2mlir.launch.sidecar.writing import sidecar_bytes
from sass2mlir.tuning.race import Race
from tests.support.attention import attention_cubin, attention_launch
from tests.support.gemm import SCALE, gemm_cubin, gemm_launch
from tests.support.retiling import GRANTS, launch_file, renamed


def test_stream_k_is_launched_resident_with_its_flags_reset_and_computes_the_product(sass2mlir, tmp_path):
    macros, output, saved = (
        ("N_MAJOR", "BIAS", "RELU", "IN_PLACE"),
        tmp_path / "out.cubin",
        tmp_path / "out.npz",
    )
    source, launches = gemm_cubin(*macros), launch_file(tmp_path, gemm_launch(*macros, m=72, k=600))
    options = (
        "--passes",
        "retile{rows=64 columns=64 reduction=tree}",
        "--numerics",
        GRANTS,
        "--launch",
        launches,
    )
    result = sass2mlir("rewrite", source, "-o", output, *options, "--strict")
    assert (
        result.status == 0
        and "a GEMM, in M 72, N 40, K 600; A is f16 and K-major, and B is f16 and N-major" in result.out
    )

    assert sass2mlir("run", output, "--launch", launches, "--on", "cpu", "--save", saved).status == 0
    buffers, before = np.load(saved), initial_contents(read_launches(launches)[0].buffers[2])
    product = buffers["a"].reshape(72, 600).astype(np.float64) @ buffers["b"].reshape(600, 40)
    expected = np.maximum(SCALE * product + buffers["bias"][:40], 0) + before.reshape(72, 40)
    assert np.allclose(buffers["c"].reshape(72, 40), expected, rtol=1e-3, atol=1e-3)

    sidecar = read_sidecar(path := tmp_path / "out.cubin.launch.json")
    binding, *others = sidecar.bindings
    (new,) = binding.launches
    assert (new.cooperative, new.grid, [each.region.base.name for each in new.resets]) == (
        True,
        (10, 1, 1),
        ["flags"],
    )
    for change, reason in (
        ({}, None),
        ({"cooperative": False}, "not cooperative"),
        ({"resets": (), "grid": (999, 1, 1)}, "has room for"),
    ):
        changed = replace(binding, launches=(replace(new, **change),))
        path.write_bytes(sidecar_bytes(replace(sidecar, bindings=(changed, *others))))
        result = sass2mlir("check", output, "--contracts", "launch")
        assert result.status == int(bool(reason)) and (reason or "proved") in result.out


@pytest.mark.parametrize(
    ("macros", "passes", "reason"),
    [
        (("BIAS",), "retile{reduction=atomic}", "the epilogue is not linear"),
        (("FP8=e4m3", "N_MAJOR"), "retile", "B is e4m3 and N-major"),
        ((), "retile{keys=64}", "the options are for attention"),
        (("N_MAJOR",), "retile{columns=96}", "a multiple of 64 columns"),
    ],
)
def test_a_variant_that_does_not_suit_is_refused_by_name(macros, passes, reason, tmp_path):
    launches = launch_file(tmp_path, gemm_launch(*macros, folder=tmp_path))
    (kernel,) = api.rewrite(gemm_cubin(*macros), passes=passes, numerics=GRANTS, launch=launches).kernels
    assert reason in kernel.refusals[0]


def test_attention_takes_no_options_of_a_gemm(tmp_path):
    launches = launch_file(tmp_path, attention_launch(batch=1, heads=1, queries=16))
    (kernel,) = api.rewrite(
        attention_cubin(), passes="retile{columns=64}", numerics=GRANTS, launch=launches
    ).kernels
    assert "the options are for a GEMM" in kernel.refusals[0]


def test_tune_publishes_for_each_launch_the_variant_that_won(sass2mlir, tmp_path, monkeypatch):
    def last_wins_on_the_long_one(source, rivals, *_):
        speedups = {each.name: 2.0 for each in reversed(rivals)}
        return Race(
            "no GPU", speedups, {}, rivals[-1].name if source.launches[0].buffers[0].name == "a2" else None
        )

    monkeypatch.setattr(retuning, "require_gpu", lambda: None)
    monkeypatch.setattr(retuning, "race", last_wins_on_the_long_one)
    both = gemm_launch(k=64), renamed(gemm_launch(k=128), "2")
    output, report = tmp_path / "out.cubin", tmp_path / "report.json"
    options = "--passes", "retile{rows=64 scheduler=data-parallel}", "--numerics", GRANTS, "--candidates", 2
    result = sass2mlir(
        "tune",
        gemm_cubin(),
        "-o",
        output,
        "--launch",
        launch_file(tmp_path, *both),
        *options,
        "--report",
        report,
    )
    assert result.status == 0, result.err
    short, long = json.loads(report.read_text())["launches"]
    assert (short["passes"], long["passes"]) == (None, "retile{rows=64 columns=96 scheduler=data-parallel}")
    kept, replaced = map_launches(read_sidecar(f"{output}.launch.json"), both)
    assert kept.is_kept and replaced.steps[0].launch.kernel.startswith("gemm_m64n96")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--passes", "fma"), "only retile"),
        (("--passes", "retile"), "--numerics"),
        (("--passes", "retile", "--seed", 1), "no use with --passes"),
        (("--passes", "retile{scheduler=persistent reduction=tree}"), "only the scheduler stream-k"),
    ],
)
def test_tune_says_what_is_wrong_with_its_options(sass2mlir, tmp_path, options, cause):
    launches = launch_file(tmp_path, gemm_launch())
    result = sass2mlir("tune", gemm_cubin(), "-o", tmp_path / "out.cubin", "--launch", launches, *options)
    assert result.status == 2 and cause in result.err
