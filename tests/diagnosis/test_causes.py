"""Each tool must find the cause that was planted for it."""

import json
import re

import pytest

import sass2mlir as api
from sass2mlir.launch.model import Buffer, Element, Fill, Launch
from sass2mlir.launch.writing import write_launches
from tools.toolchain import KERNELS, compile_cubin
from tools.traffic.launches import chain, pointer

PLANTED = """
from sass2mlir import kernel_pass

@kernel_pass
def dawdle(kernel):
    for each, _ in kernel.match("FFMA|FADD"):
        each.set_control(stall=15, yields=True)

@kernel_pass
def litter(kernel):
    kernel.match("STG*")[0].instruction.insert_before("NOP", "NOP")

@kernel_pass
def swap(kernel, wrong=-1):
    for number, (each, (result, a, b)) in enumerate(kernel.match("FMUL {}, {reg}, {reg}")):
        each.replace(f"FMUL {result}, {b}, {'-' * (number == wrong)}{a}")
"""
# A product with a power of two is exact, so only the contraction of the sixth changes a result.
SOURCE = """extern "C" __global__ void k(const float* x, float* y) {
  float v = x[threadIdx.x], w = x[threadIdx.x + 32], s = x[threadIdx.x + 64];
#pragma unroll
  for (int i = 0; i < 9; i++) y[32 * i + threadIdx.x] = (s = s * (i == 5 ? 0.7f : 0.25f) + v) * w;
}"""


@pytest.fixture
def planted(tmp_path):
    (tmp_path / "planted.py").write_text(PLANTED)
    return "--plugin", tmp_path / "planted.py"


@pytest.fixture(scope="module")
def cubin():
    return compile_cubin(SOURCE, "-fmad=false")


@pytest.fixture
def launch(tmp_path):
    buffers = (Buffer("x", Element.F32, 96, Fill.UNIFORM), Buffer("y", Element.F32, 288, Fill.POISON))
    write_launches(
        tmp_path / "launch.json", [Launch("k", (1, 1, 1), (32, 1, 1), 0, tuple(map(pointer, buffers)))]
    )
    return "--launch", tmp_path / "launch.json"


@pytest.mark.parametrize(
    ("pattern", "culprits"),
    [("^NOP", {"litter": 2}), ("FFMA", {"fma": 9}), ("stall=15", {"dawdle": 9}), ("STG", {}), ("HMMA", {})],
)
def test_blame_names_the_pass_that_introduced_a_pattern(sass2mlir, cubin, planted, pattern, culprits):
    arguments = pattern, cubin, *planted, "--passes", "swap,fma,litter,dce,dawdle", "--numerics", "contract"
    assert json.loads(sass2mlir("blame", *arguments, "--json").out)["introduced_by"] == culprits
    assert ("introduced by" in sass2mlir("blame", *arguments).out) == bool(culprits)


def test_blame_follows_a_pass_that_makes_a_new_kernel(sass2mlir, tmp_path):
    write_launches(tmp_path / "launch.json", chain("scaled:xy mirrored:yz"))
    arguments = (
        compile_cubin(KERNELS / "chains.cu"),
        "--launch",
        tmp_path / "launch.json",
        "--kernel",
        "*[lr]ed",
    )
    found = json.loads(sass2mlir("blame", "BAR", *arguments, "--passes", "fuse,dce", "--json").out)
    assert found["introduced_by"] == {"fuse": 1}


@pytest.mark.parametrize("is_launched", [False, True])
def test_ablate_names_the_pass_that_slows_and_the_one_that_helps(
    sass2mlir, cubin, planted, launch, is_launched
):
    arguments = cubin, *planted, "--passes", "none,fma,dce,dawdle,dce", "--numerics", "contract"
    arguments += (*launch, "--on", "cpu") if is_launched else ()
    found = json.loads(sass2mlir("ablate", *arguments, "--json").out)
    assert (found["harmful"], found["helpful"]) == (["dawdle"], ["fma"])
    assert [each["pass"] for each in found["without"]] == ["none", "fma", "dce #1", "dawdle", "dce #2"]
    assert "better without: dawdle" in sass2mlir("ablate", *arguments).out


def test_bisection_finds_the_one_edit_that_changes_an_output(sass2mlir, cubin, planted, launch):
    arguments = cubin, *planted, "--passes", "swap,fma{rename=0}", "--numerics", "contract", *launch
    result = sass2mlir("bisect", *arguments, "--json")
    culprit = json.loads(result.out)["culprit"]
    (kernel,) = api.load(cubin).kernels
    (inexact,) = (each for each in kernel.instructions if "0.7" in each.operands)
    assert (result.status, culprit["pass"], culprit["offset"]) == (1, "fma", inexact.users()[0].offset)
    assert sass2mlir("bisect", *arguments, "--tolerance", "1e-5").status == 0


def test_bisection_finds_the_edit_that_is_refused(sass2mlir, cubin, planted):
    result = sass2mlir("bisect", cubin, *planted, "--passes", "litter,swap{wrong=6}")
    assert result.status == 1 and re.search(r"edit 8 of 10, by swap\n.*FMUL.*\n.*equivalence", result.out)
    assert sass2mlir("bisect", cubin, *planted, "--passes", "litter,swap").status == 0


@pytest.mark.parametrize(("kernel", "passes"), [("horner_f32", "fma,copies"), ("nbody", "ftz,pad,schedule")])
def test_any_first_edits_stand_by_themselves(unfused, kernel, passes):
    def edits(limit):
        result = api.rewrite(unfused, passes=passes, numerics="contract,ftz", kernel=kernel, max_edits=limit)
        assert not result.kernels[0].refusals
        return [step["edits"] for step in result.report["kernels"][0]["passes"]]

    whole = edits(None)
    assert edits(0) == [0] * len(whole) and edits(1000) == whole
    assert all(0 < sum(edits(limit)) <= limit for limit in (1, 2, 7, whole[0] + 1))


def test_each_pass_s_code_is_shown_and_a_rejected_one_too(sass2mlir, cubin, planted, tmp_path):
    (folder := tmp_path / "dump/k").mkdir(parents=True)
    (folder / "07-stale.mlir").touch()
    options = "--print-ir-after-all", "--dump-dir", folder.parent, "--time-passes", "--numerics", "contract"
    output = tmp_path / "out"
    result = sass2mlir(
        "rewrite", cubin, "-o", output, *planted, "--passes", "swap{wrong=0},none,fma", *options
    )
    assert re.findall("// ----- k (.*)", result.err) == [
        "at the input",
        "after swap, which the contracts rejected",
        "after none, unchanged",
        "after fma",
    ]
    stems = ["00-input", "01-swap.rejected", "02-none", "03-fma"]
    assert sorted(each.name for each in folder.iterdir()) == [
        f"{s}.{e}" for s in stems for e in ("mlir", "sass")
    ]
    assert sass2mlir("lift", output, "-o", tmp_path / "out.mlir").status == 0
    assert (folder / "03-fma.mlir").read_text() == (tmp_path / "out.mlir").read_text()
    assert sorted(re.findall(r"\d%  (\w+) +k", result.out)) == ["fma", "none", "swap"]
