"""tools.hardware must not pass a case that shows nothing."""

import json
import re
import shutil

import numpy as np
import pytest

from sass2mlir.launch.contents import initial_contents
from sass2mlir.launch.file import read_launches
from sass2mlir.runtime.program import read_programs
from tools.hardware import subjects
from tools.hardware.judge import judge
from tools.hardware.manifest import ORIGINAL, RECOMPILED, REWRITES, Case, write_manifest
from tools.hardware.references import error_against_reference
from tools.hardware.run import run
from tools.toolchain import KERNELS, NVDISASM, compile_cubin, output_of

# The fake driver supplies the behaviour. N only makes the code differ.
SOURCE = 'extern "C" __global__ void horner_f32(float *x, float *c, float *y, int degree) { *y = N; }'


def buffer(name, count, fill="uniform"):
    return {"name": name, "buffer": "f32", "count": count, "fill": fill}


def integer(value):
    return {"name": "n", "scalar": "i32", "value": value}


def horner(x, coefficients, y, degree):
    y[:] = np.polyval(coefficients, x)


def slightly_off(x, coefficients, y, degree):
    y[:] = np.polyval(coefficients, x) * 1.00001


@pytest.fixture
def make_case(driver, launch_file, tmp_path):
    def make_case(check, original=horner, rewritten=horner, milliseconds=0.5):
        case = Case(check, tmp_path)
        arguments = [buffer("x", 99), buffer("c", 8), buffer("y", 99, "poison"), integer(7)]
        launch_file({"kernel": "horner_f32", "args": arguments})
        before, after = (compile_cubin(SOURCE, f"-DN={n}") for n in (1, 2))
        driver.define(before, "horner_f32", "f4* f4* f4* i4", original, 1.0)
        driver.define(after, "horner_f32", "f4* f4* f4* i4", rewritten, milliseconds)
        for build in (ORIGINAL, RECOMPILED):
            shutil.copy(before, case.cubin(build))
        for rewrite in REWRITES[check]:
            shutil.copy(after, case.cubin(rewrite))
            case.report(rewrite).write_text('{"kernels": [{"name": "horner_f32", "status": "rewritten"}]}')
        return case

    return make_case


def problems(case):
    return "\n".join(judge(case)["problems"])


def test_pad_needs_the_same_bits(make_case):
    assert problems(make_case("pad")) == ""
    assert "pad-every-7: y: 99 of 99 elements differ" in problems(make_case("pad", rewritten=slightly_off))


def test_pad_needs_a_rewrite(make_case):
    case = make_case("pad")
    shutil.copy(case.cubin(ORIGINAL), case.cubin("pad-every-1"))
    case.report("pad-every-3").write_text('{"kernels": [{"name": "horner_f32", "status": "refused"}]}')
    assert problems(case).splitlines() == [
        "pad-every-1: the code of horner_f32 is the original's",
        "pad-every-3: the report has horner_f32 as refused",
    ]


@pytest.mark.parametrize(
    ("body", "cause"),
    [(lambda *_: None, "99 elements of y as poison"), (lambda x, c, y, n: y.fill(np.nan), "NaNs in y")],
)
def test_pad_needs_outputs(make_case, body, cause):
    assert cause in problems(make_case("pad", body, body))


def test_fma_must_be_accurate_and_faster(make_case):
    result = judge(make_case("fma"))
    assert (result["problems"], result["mean_speedups"]) == ([], {"rewritten": 2, "recompiled": 1})
    assert "the rewritten build is off by 1.0" in problems(make_case("fma", rewritten=slightly_off))
    assert "gain 1.111x, less than 1.15x" in problems(make_case("fma", milliseconds=0.9))


def test_a_case_that_was_not_built_fails_the_run(tmp_path, capsys):
    write_manifest(tmp_path, [Case("pad", tmp_path / "gone")], ["Triton's kernels"])
    assert not run(tmp_path, "*", tmp_path / "results.json", 60)
    assert json.loads((tmp_path / "results.json").read_text())["not_built"] == ["Triton's kernels"]
    assert re.search("FAILED gone: .*cannot read the launch file", capsys.readouterr().out)


def convolved(image, weight):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image.reshape(16, 16), 4), (9, 9))
    return (windows * weight.reshape(9, 9)).sum(axis=(2, 3))


@pytest.mark.parametrize(
    ("kernel", "counts", "scalars", "compute"),
    [
        ("sgemm", (48, 48, 256), (16, 3), lambda a, b: a.reshape(16, 3) @ b.reshape(3, 16)),
        ("conv9", (256, 81, 256), (16,), convolved),
        ("softmax", (64, 64), (16,), lambda x: np.exp(x) / np.exp(x).reshape(4, 16).sum(1).repeat(16)),
    ],
)
def test_sampled_references_agree_with_whole_ones(launch_file, kernel, counts, scalars, compute):
    arguments = [*map(buffer, "abc", counts), *map(integer, scalars)]
    (launch,) = read_launches(launch_file({"kernel": kernel, "args": arguments}))
    *inputs, output = launch.buffers
    arrays = {each: initial_contents(each) for each in inputs}
    right = compute(*arrays.values()).ravel()
    assert error_against_reference(launch, arrays | {output: right}) < 1e-6
    assert error_against_reference(launch, arrays | {output: np.roll(right, 1)}) > 0.1


def test_bundled_launches_fit_their_cubins_and_avoid_the_faulty_kernels(tmp_path):
    for subject in subjects.bundled():
        (tmp_path / "cubin").write_bytes(subject.cubin)
        (tmp_path / "launch").write_text(subject.launch_file)
        (program,) = read_programs([tmp_path / "cubin"], tmp_path / "launch")
        assert not any("_bad" in launch.kernel for launch in program.launches)


@pytest.mark.parametrize("abi", [7, 8])
def test_the_runnable_kernels_hold_what_they_are_named_for(abi):
    listing = output_of(NVDISASM, "-c", compile_cubin(KERNELS / "runnable.cu", abi=abi))
    code = dict(section.split(":", 1) for section in listing.split("\n.text.")[1:])
    expected = {
        "calls": r"CALL\.REL",
        "recursion": r"(?s)\n(\$recursion\$\w+):.*CALL\.REL\.NOINC `\(\1\)",
        "division": r"CALL\.REL",
        "spills": "STL",
        "collectives": r"WARPSYNC\.COLLECTIVE",
        "jump_tables": "(?s)BRX.*BRX",
        "printing": "LEPC",
    }
    assert [kernel for kernel, pattern in expected.items() if not re.search(pattern, code[kernel])] == []
