"""tools.hardware must not pass a case that shows nothing."""

import json
import re
import shutil

import numpy as np
import pytest
from cuda.bindings import driver as cuda

from sass2mlir.launch.contents import initial_contents
from sass2mlir.launch.file import read_launches
from sass2mlir.runtime.program import read_programs
from tools.hardware import attention, mutants, subjects
from tools.hardware.build import Effort, build, build_case
from tools.hardware.judge import judge
from tools.hardware.manifest import ORIGINAL, RECOMPILED, REWRITES, Case, read_manifest, write_manifest
from tools.hardware.references import error_against_reference
from tools.hardware.run import run
from tools.hardware.variants import variant_figures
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


def write_report(case, rewrite, kernel, status="rewritten"):
    step = {"pass": rewrite, "status": status, "reason": "it is Tuesday"}
    case.report(rewrite).write_text(
        json.dumps({"kernels": [{"name": kernel, "status": status, "passes": [step]}]})
    )


def horner_launch():
    return {
        "kernel": "horner_f32",
        "args": [buffer("x", 99), buffer("c", 8), buffer("y", 99, "poison"), integer(7)],
    }


@pytest.fixture
def make_case(driver, launch_file, tmp_path):
    def make_case(check, original=horner, rewritten=horner, milliseconds=0.5):
        case = Case(check, tmp_path)
        launch_file(horner_launch())
        before, after = (compile_cubin(SOURCE, f"-DN={n}") for n in (1, 2))
        driver.define(before, "horner_f32", "f4* f4* f4* i4", original, 1.0)
        driver.define(after, "horner_f32", "f4* f4* f4* i4", rewritten, milliseconds)
        for name in (ORIGINAL, RECOMPILED):
            shutil.copy(before, case.cubin(name))
        for rewrite in REWRITES[check]:
            shutil.copy(after, case.cubin(rewrite))
            write_report(case, rewrite, "horner_f32")
        return case

    return make_case


def problems(case):
    return "\n".join(judge(case)["problems"])


def figures(result):
    return [(figure["measured"], figure["met"]) for figure in result["figures"]]


def test_pad_needs_the_same_bits(make_case):
    assert problems(make_case("pad")) == ""
    assert "pad-every-7: y: 99 of 99 elements differ" in problems(make_case("pad", rewritten=slightly_off))


def test_pad_needs_a_rewrite(make_case):
    case = make_case("pad")
    shutil.copy(case.cubin(ORIGINAL), case.cubin("pad-every-1"))
    write_report(case, "pad-every-3", "horner_f32", "refused")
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
    assert (result["problems"], figures(result)) == ([], [("2.000x", True)])
    assert "the rewritten build is off by 1.0" in problems(make_case("fma", rewritten=slightly_off))
    assert figures(judge(make_case("fma", milliseconds=0.88))) == [("1.136x", False)]
    assert figures(judge(make_case("contract", milliseconds=0.76))) == [("1.316x", False)]


def test_a_wrong_mutant_that_is_proved_fails_the_case(tmp_path, monkeypatch):
    def trial(verdict, is_wrong):
        job = {"subject": "sgemm", "offset": 16, "change": "stall 4>3", "verdict": verdict}
        return job | {"low": False, "full": is_wrong, "gpu": "H100"}

    trials = [trial("violated", True)] * 99 + [trial("proved", False)] * 200 + [trial("proved", True)]
    monkeypatch.setattr(mutants, "run", lambda *_: True)
    monkeypatch.setattr(mutants, "read_records", lambda *_: trials)
    result = judge(Case("mutants", tmp_path))
    assert figures(result) == [("300", True), ("99", False)]
    assert result["problems"] == ["FAULT: sgemm with stall 4>3 at 0x10 is wrong, and the checker proves it"]


def test_our_control_codes_must_be_ours_and_right_and_as_fast(make_case):
    result = judge(make_case("speed", milliseconds=1.015))
    assert (result["problems"], figures(result)) == ([], [("1.015x", True), ("1.015x", False)])
    assert "resched: y: 99 of 99 elements differ" in problems(make_case("speed", rewritten=slightly_off))
    case = make_case("speed")
    write_report(case, "resched", "horner_f32", "refused")
    assert "resched was refused on horner_f32: it is Tuesday" in problems(case)


def attend(driver, is_causal, scale=1.0):
    """One head at a time in float32, from the kernel's own parameters."""

    def body(parameters):
        q, k, v, o, lse = (driver.memory[int(parameters[index])] for index in (0, 1, 2, 14, 20))
        q, k, v, o = (tensor.view("f2").reshape(128, 8, 64) for tensor in (q, k, v, o))
        for head in range(8 if np.isnan(o[0, 0, 0]) else 0):  # the timed runs need not compute it again
            scores = q[:, head].astype("f4") @ k[:, head].astype("f4").T / 8
            weights = np.tril(np.exp(scores)) if is_causal else np.exp(scores)
            o[:, head] = weights @ v[:, head] / weights.sum(1, keepdims=True) * scale
            lse.view("f4").reshape(8, 128)[head] = np.log(weights.sum(1))

    return body


@pytest.mark.parametrize("is_causal", [False, True])
def test_attention_must_be_as_accurate_as_it_was(driver, launch_file, tmp_path, is_causal):
    source = 'struct P { long a[59]; }; extern "C" __global__ void flash(P p) { *(int *)p.a[0] = N; }'
    before, after = (compile_cubin(source, f"-DN={n}") for n in (1, 2))
    case, types = Case("attention", tmp_path), ",".join(["u8"] * 59)
    launch_file(attention.launch(64, is_causal, batch=1, length=128) | {"kernel": "flash"})
    shutil.copy(before, case.cubin(ORIGINAL))
    for rewrite in REWRITES["attention"]:
        shutil.copy(after, case.cubin(rewrite))
        write_report(case, rewrite, "flash")

    def judged(original, rewritten):
        driver.define(before, "flash", types, original, 11.0)
        driver.define(after, "flash", types, rewritten, 10.0)
        return judge(case)

    right, wrong = attend(driver, is_causal), attend(driver, not is_causal)
    result = judged(right, right)
    assert (result["problems"], figures(result)) == ([], [("1.100x", True)])
    assert "contract: the output is off" in judged(right, attend(driver, is_causal, 1.0002))["problems"][0]
    assert "original: the output is off" in judged(wrong, wrong)["problems"][0]


@pytest.fixture
def built_case(driver, launch_file, tmp_path):
    """Built with the real passes. `variant` is what each rewritten kernel does."""

    def built_case(check, variant=horner, original=horner, blocks=4):
        cubin, case = compile_cubin(KERNELS / "workloads.cu"), Case(check, tmp_path / check)
        launches = launch_file(horner_launch() | {"grid": [blocks, 1, 1]}).read_text()
        build_case(case, subjects.Subject(check, check, cubin.read_bytes(), launches), Effort(9, 2), "")
        driver.define(cubin, "horner_f32", "f4* f4* f4* i4", original, 10.0)
        driver.define_all("horner_f32", "f4* f4* f4* i4", lambda text: (variant, 9.3))
        return case

    return built_case


def test_variants_are_counted_once_and_must_be_right_at_both_occupancies(built_case, driver):
    def wrong_when_alone(*arguments):
        shared = next(each.shared for each in reversed(driver.launches) if each.kernel == "horner_f32")
        (slightly_off if shared else horner)(*arguments)

    result = judge(built_case("variants"))
    assert (result["problems"], result["table"][1][-1]) == ([], "1 and 2")
    counted = list(variant_figures({"triton_a": result, "triton_b": result}, is_complete=True))
    assert figures({"figures": counted}) == [
        ("9", False),
        ("0", True),
        ("0", False),
        ("0", False),
        ("2", False),
    ]
    result = judge(built_case("variants", wrong_when_alone))
    assert (result["identical"], result["wrong"]) == ([], 9)
    assert "at one block a multiprocessor: its outputs differ: y: 99 of 99" in result["problems"][0]


def test_a_variant_that_faults_is_named(built_case, driver):
    def faults(*_):
        driver.failing["cuCtxSynchronize"] = cuda.CUresult.CUDA_ERROR_ILLEGAL_ADDRESS

    assert re.fullmatch(
        r"horner_f32: WRONG \w+, as launched: .*ADDRESS", problems(built_case("constructs", faults))
    )


def test_variants_need_outputs_and_a_full_gpu(built_case):
    def partial(x, coefficients, y, degree):
        y[1:] = 0

    assert "leaves 1 elements of y as poison" in problems(built_case("variants", partial, partial))
    assert "does not fill the GPU" in problems(built_case("variants", blocks=3))


def test_tune_is_judged_by_a_fresh_bench(built_case):
    result = judge(built_case("tune"))
    assert (result["problems"], figures(result)) == (
        [],
        [("1.075x", True), ("1.075x", False), ("0.930x", True)],
    )
    assert "horner_f32: WRONG" in problems(built_case("tune", slightly_off))


def test_only_what_changed_is_built_again(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(subjects, "triton_kernels", list)

    def due(globs):
        assert build(tmp_path, globs, None, Effort(1, 1), jobs=1)
        return int(re.search(r"(\d+) were due", capsys.readouterr().out)[1])

    assert [due(globs) for globs in ("handoff_ok-abi8", "handoff_ok-*", "handoff_ok-abi7")] == [1, 1, 0]
    assert [case.is_current for case in read_manifest(tmp_path)[0]] == [True, True]
    monkeypatch.setattr("tools.hardware.build.sources_hash", lambda: "other")
    assert due("handoff_ok-abi7") == 1


def test_a_case_that_was_not_built_fails_the_run(tmp_path, capsys):
    write_manifest(tmp_path, [Case("pad", tmp_path / "gone")], ["Triton's kernels"])
    assert not run(tmp_path, "*", tmp_path / "results.json", 60, 1)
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
