"""`sass2mlir equiv` on the workloads and on a false `__restrict__`."""

import json

import numpy as np
import pytest

from tools.toolchain import KERNELS, compile_cubin

TINY = KERNELS / "workloads_tiny.json"


@pytest.fixture
def equiv(sass2mlir):
    """The exit status, and each kernel's entry by name."""

    def run(*arguments):
        result = sass2mlir("equiv", *arguments, "--json")
        return result.status, {kernel["name"]: kernel for kernel in json.loads(result.out)["kernels"]}

    return run


def verdicts(kernels):
    return {kernel["verdict"] for kernel in kernels.values()}


@pytest.mark.parametrize(
    "launch", [("--launch", KERNELS / "restrict_shared.json"), ()], ids=["given", "guessed"]
)
def test_a_false_restrict_has_a_witness_that_can_be_run(equiv, sass2mlir, tmp_path, launch):
    builds = [
        compile_cubin(KERNELS / "restrict_shared.cu", f"-DPROMISE={word}") for word in ("", "__restrict__")
    ]
    status, kernels = equiv(*builds, *launch, "--witness", tmp_path / "found")
    assert (status, verdicts(kernels)) == (1, {"violated"})
    witness = kernels["restrict_shared"]["witness"]
    output = witness["output"]
    for side, build in zip("ab", builds, strict=True):
        saved = tmp_path / f"{side}.npz"
        assert (
            sass2mlir("run", build, "--launch", witness["launch"], "--on", "cpu", "--save", saved).status == 0
        )
        assert str(np.load(saved)[output["buffer"]][output["index"]]) == output[side]["value"]
    given, at = np.load(witness["launch"].replace(".json", ".0.npy")), output["index"]
    assert int(output["a"]["value"]) == given[at ^ 32] + 3 * given[at] != int(output["b"]["value"])


@pytest.mark.parametrize("passes", [("--passes", "fma"), ()], ids=["fma", "default"])
def test_contraction_is_equal_under_its_grant_alone(equiv, sass2mlir, unfused, tmp_path, passes):
    fused, chosen = tmp_path / "fused.cubin", ("--kernel", "[hno]*" if passes else "horner*")
    assert sass2mlir("rewrite", unfused, "-o", fused, "--numerics", "contract", *chosen, *passes).status == 0
    status, kernels = equiv(*((unfused, fused) if passes else (fused, unfused)), "--numerics", "contract")
    assert (status, {kernel["domain"] for kernel in kernels.values()}) == (0, {"every launch"})
    assert "contract" in kernels["horner_f64"]["trusted"]
    status, kernels = equiv(unfused, fused, "--kernel", "horner*", *(("--launch", TINY) if passes else ()))
    assert (status, verdicts(kernels)) == (1, {"violated"})


@pytest.mark.parametrize(
    ("source", "passes"),
    [("control_flow.cu", "dce,copies,pad,shuffle,rename"), ("special_functions.cu", "ftz,fma,dce,regalloc")],
)
def test_the_output_of_passes_needs_no_launch(equiv, sass2mlir, tmp_path, source, passes):
    before, after = compile_cubin(KERNELS / source, "-fmad=false"), tmp_path / "after.cubin"
    policy = ("--numerics", "contract,ftz" if "ftz" in passes else "exact")
    assert sass2mlir("rewrite", before, "-o", after, "--passes", passes, *policy).status == 0
    assert before.read_bytes() != after.read_bytes()
    for pair in ((before, after), (after, before)):
        status, kernels = equiv(*pair, *policy)
        assert status == 0, [kernel for kernel in kernels.values() if kernel["verdict"] != "proved"]


@pytest.mark.parametrize(
    ("options", "numerics"),
    [(("-Xptxas", "-O1"), "exact"), (("-fmad=false",), "contract")],
    ids=["O1", "fmad"],
)
def test_separate_builds_are_proved_unless_data_steers(equiv, options, numerics):
    builds = compile_cubin(KERNELS / "workloads.cu"), compile_cubin(KERNELS / "workloads.cu", *options)
    status, kernels = equiv(*builds, "--launch", TINY, "--numerics", numerics)
    softmax = kernels.pop("softmax")  # its division takes a slow path for some quotients
    assert (status, softmax["verdict"]) == (3, "tested") and "data steers" in softmax["reason"]
    assert verdicts(kernels) == {"proved"}
    assert "k = 24" in kernels["sgemm"]["domain"] and "no races" in kernels["sgemm"]["trusted"]


def test_the_table_names_a_kernel_that_only_one_has(sass2mlir):
    kernel = 'extern "C" __global__ void {}(int *p) {{ *p = 1; }}'.format
    result = sass2mlir("equiv", compile_cubin(kernel("k")), compile_cubin(kernel("k") + kernel("extra")))
    assert result.status == 3
    assert "k: proved" in result.out and "only B has it" in result.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("good missing", "missing"),
        ("good other", "no kernel in common"),
        ("good good --kernel nothing", "nothing"),
        ("good good --numerics fast", "unknown numerical policy"),
        ("good good --launch wrong", "no kernel 'restrict_shared'"),
        ("good good --witness other", "takes a folder"),
    ],
)
def test_bad_input_is_one_line(sass2mlir, unfused, arguments, cause):
    files = {
        "good": unfused,
        "other": compile_cubin(KERNELS / "restrict_shared.cu"),
        "wrong": KERNELS / "restrict_shared.json",
    }
    result = sass2mlir("equiv", *(files.get(word, word) for word in arguments.split()))
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err
