"""`rewrite --passes retile`, from the command line to the values that its output computes."""

import json
from dataclasses import replace

import numpy as np
import pytest

import sass2mlir as api
from sass2mlir.binary.cubin import read_cubin
from sass2mlir.errors import RefusalError
from sass2mlir.ir.tiles.lower import lower_programs
from sass2mlir.launch.model import Pointer
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.reading import read_sidecar
from sass2mlir.tiles.generation import attention as generation
from tests.support.attention import attention_cubin, attention_launch
from tests.support.retiling import GRANTS, launch_file, renamed, textbook
from tools.toolchain import KERNELS, compile_cubin

RETILE = ("--passes", "retile", "--numerics", GRANTS)


def pointing(launch, parameter, buffer, start=0):
    arguments = list(launch.arguments)
    arguments[parameter] = replace(arguments[parameter], pointers=(Pointer(0, buffer, start),))
    return replace(launch, arguments=tuple(arguments))


def test_each_shape_gets_a_binding_and_computes_attention(sass2mlir, tmp_path):
    source, output, report = attention_cubin("CAUSAL"), tmp_path / "out.cubin", tmp_path / "report.json"
    first, second = (attention_launch("CAUSAL", queries=n, keys=80) for n in (80, 40))
    launches = launch_file(tmp_path, first, renamed(first, "2"), renamed(second, "3"))
    passes = "retile{rows=64 keys=32}"
    options = ("--numerics", GRANTS, "--launch", launches, "--report", report, "--strict")
    result = sass2mlir("rewrite", source, "-o", output, "--passes", passes, *options)
    assert result.status == 0, result.out
    assert "2 x 2 problems of 40 queries by 80 keys, depth 64, f16, key <= query + 40" in result.out
    original, added = read_cubin(output).functions
    assert original.text == read_cubin(source).functions[0].text

    (kernel,) = json.loads(report.read_text())["kernels"]
    assert [step["status"] for step in kernel["passes"]] == ["rewritten"] * 2
    for step, queries in zip(kernel["passes"], (80, 40), strict=True):
        recovery, verdicts = step["recovery"], {each["contract"]: each for each in step["contracts"]}
        ((_, program, witnesses),) = lower_programs(recovery["program"])
        assert (program.queries, program.keys, program.diagonal) == (queries, 80, 80 - queries)
        listed = {name: tuple(offsets) for name, offsets in recovery["witnesses"].items() if offsets}
        explained = {*recovery["inert"], *recovery["unreached"]}.union(*listed.values())
        assert listed == witnesses and explained == set(range(0, len(original.text), 16))
        assert (len(verdicts), {each["verdict"] for each in verdicts.values()}) == (11, {"proved"})
        assert verdicts["equivalence"]["sides"] == {"source": "proved", "output": "tested"}
        assert verdicts["footprint"]["coverage"] == "STRICT"
        assert step["replacement"]["tiling"].items() >= {"rows": 64, "keys": 32}.items()

    saved = tmp_path / "out.npz"
    assert sass2mlir("run", output, "--launch", launches, "--on", "cpu", "--save", saved).status == 0
    buffers = np.load(saved)
    for suffix in ("", "2", "3"):
        q, k, v, o = (buffers[name + suffix].reshape(2, -1, 2, 64).swapaxes(1, 2) for name in "qkvo")
        expected, log_sum = textbook(q, k, v, causal=True)
        assert np.abs(o - expected).max() < 2e-3
        assert np.abs(buffers["lse" + suffix] - log_sum.ravel()).max() < 1e-5

    sidecar, (q, k, *_) = read_sidecar(f"{output}.launch.json"), first.buffers
    roomy = replace(k, count=k.count + 8)
    outside = (
        attention_launch("CAUSAL", queries=80, keys=96),
        pointing(first, 3, q),  # the output over the queries
        pointing(first, 1, roomy, start=8),
    )
    for launch in (first, second, pointing(first, 1, roomy, start=16), *outside):
        ((step,),) = (each.steps for each in map_launches(sidecar, [launch]))
        assert step.launch.kernel == ("attention" if launch in outside else added.name)

    addresses = [
        replace(each, data=(n + 1 << 32).to_bytes(8, "little"), pointers=())
        for n, each in enumerate(first.arguments[:5])
    ]
    for last, kernel in ((addresses[4].data, added.name), (bytes(8), "attention")):
        arguments = (*addresses[:4], replace(addresses[4], data=last), *first.arguments[5:])
        (mapped,) = map_launches(sidecar, [replace(first, arguments=arguments)])
        assert mapped.steps[0].launch.kernel == kernel  # a source may test a pointer for null

    checked = ("--source", source, "--launch", launches, "--contracts", "launch")
    for glob in ("attention", added.name):
        result = sass2mlir("check", output, *checked, "--kernel", glob)
        assert result.status == 0 and f"proved    {added.name}" in result.out


def refusals(source, **options):
    result = api.rewrite(source, **{"passes": "retile", "numerics": GRANTS} | options)
    assert (result.image, result.sidecar) == (source.read_bytes(), None)
    steps = (step for kernel in result.report["kernels"] for step in kernel["passes"])
    return [step for step in steps if step["status"] == "refused"]


@pytest.fixture
def small(tmp_path):
    return launch_file(tmp_path, attention_launch(batch=1, heads=1, queries=32))


def test_all_that_is_missing_is_named_at_once(small):
    (both,) = refusals(attention_cubin(), numerics="contract,ftz")
    (grants,) = refusals(attention_cubin(), numerics="reassociate", launch=small)
    assert "--numerics contract,ftz,reassociate" in both["reason"] and "--launch" in both["reason"]
    assert "--numerics" in grants["reason"] and "--launch" not in grants["reason"]


def test_other_kernels_are_refused():
    found = refusals(compile_cubin(KERNELS / "workloads.cu"), launch=KERNELS / "workloads_tiny.json")
    assert found and all("no HMMA" in step["reason"] for step in found)


def test_attention_that_no_program_describes_is_refused_at_its_instruction(small):
    (step,) = refusals(attention_cubin("ALIBI"), launch=small)
    assert step["offsets"] and step["instructions"] and "recovery" not in step


def test_a_program_that_cannot_be_built_is_still_shown(small, monkeypatch):
    def refuse(*_):
        raise RefusalError("it does not fit")

    monkeypatch.setattr(generation, "generate", refuse)
    (step,) = refusals(attention_cubin(), passes="retile{rows=64}", launch=small)
    assert step["reason"] == "it does not fit" and "32 queries by 32 keys" in step["recovery"]["summary"]


def test_a_shape_that_would_be_slower_keeps_the_original(sass2mlir, tmp_path):
    source, output = attention_cubin(), tmp_path / "out.cubin"
    launches = launch_file(tmp_path, attention_launch(batch=1, heads=1, queries=16))
    result = sass2mlir("rewrite", source, "-o", output, *RETILE, "--launch", launches, "--strict")
    assert result.status == 0 and "a new kernel would be no faster" in result.out
    assert output.read_bytes() == source.read_bytes() and not list(tmp_path.glob("*.launch.json"))


@pytest.mark.parametrize(
    ("passes", "cause"),
    [
        ("retile{rows=100}", "not 100"),
        ("retile{keys=20}", "not 20"),
        ("retile{scheduler=fifo}", "not 'fifo'"),
        ("retile,fma,retile", "twice"),
    ],
)
def test_bad_options_are_bad_input(sass2mlir, tmp_path, passes, cause):
    result = sass2mlir("rewrite", attention_cubin(), "-o", tmp_path / "out.cubin", "--passes", passes)
    assert result.status == 2 and cause in result.err and not list(tmp_path.iterdir())


def test_lift_writes_the_program_of_each_distinct_launch(sass2mlir, tmp_path):
    first, second = (attention_launch(batch=1, heads=1, queries=n) for n in (16, 32))
    launches = launch_file(tmp_path, first, renamed(first, "2"), renamed(second, "3"))
    command = ("-o", tmp_path / "tiles.mlir", "--tiles", "--launch", launches)
    assert sass2mlir("lift", attention_cubin(), *command).status == 0
    assert [each.program.queries for each in lower_programs(command[1].read_text())] == [16, 32]
    assert sass2mlir("lift", attention_cubin("ALIBI"), *command).status == 3
    assert sass2mlir("lift", attention_cubin(), *command[:3]).status == 2
