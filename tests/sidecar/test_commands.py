"""A source's launch file drives the output, through the sidecar beside it."""

import json

import numpy as np
import pytest

from sass2mlir.launch.sidecar import model as m
from sass2mlir.launch.sidecar.publishing import beside
from tests.support import bindings
from tests.support.bindings import buffer, flipped, launch, total


@pytest.fixture
def files(pair, tmp_path):
    return *pair.write(tmp_path), bindings.write_launches(tmp_path)


def saved(sass2mlir, image, launches, on):
    result = sass2mlir("run", image, "--launch", launches, "--on", on, "--save", image.with_suffix(".npz"))
    assert result.status == 0, result.err
    return {name: array.tolist() for name, array in np.load(image.with_suffix(".npz")).items()}


def launch_verdicts(result):
    kernels = json.loads(result.out)["kernels"]
    return {k["name"]: c for k in kernels for c in k["contracts"] if c["contract"] == "launch"}


@pytest.mark.parametrize("on", ["cpu", "gpu"])
def test_run(sass2mlir, driver, pair, files, tmp_path, on):
    source, output, launches = files
    expected = saved(sass2mlir, source, launches, on)
    assert expected["a"] == [sum(expected["x"][:300])]
    assert saved(sass2mlir, output, launches, on) == expected
    for kernel, spoiled in (("total_split", {"a", "c"}), ("total_atomic", {"b"})):
        pair.changed(kernel, resets=()).write(tmp_path)
        found = saved(sass2mlir, output, launches, on)
        assert {name for name in expected if found[name] != expected[name]} == spoiled


def test_a_buffer_that_is_only_reset_on_the_emulator(sass2mlir, pair, tmp_path):
    dead = pair.binding("fused").launches[0].parameters
    unused = (dead[0], m.NewParameter(8, dead[0].pieces), dead[2])
    changed = pair.changed("fused", parameters=unused, resets=(m.Reset(m.Region(m.Place(0), 4, start=4), 1),))
    launches = bindings.write_launches(tmp_path, *bindings.LAUNCHES[4:6])
    found = saved(sass2mlir, changed.write(tmp_path)[1], launches, "cpu")
    assert found["y"][:3] == [0xFFFFFFFF, 0x01010101, 0xFFFFFFFF]


def test_bench_times_a_fused_pair_against_its_two_sources(sass2mlir, driver, files):
    result = sass2mlir("bench", *files[:2], "--launch", files[2], "--json", "--rounds", 3)
    assert result.status == 0, result.err
    speedups = [kernel["timings"][1]["speedup"] for kernel in json.loads(result.out)["kernels"]]
    assert speedups == [1, 1, 1, 1, 2, 1]


def test_only_kept_launches_overlap(sass2mlir, driver, files, tmp_path):
    dependent = buffer("x", written_by_previous=True)
    kept, replaced = launch("twice", 32, buffer("y"), dependent), launch("tile", 128, buffer("t"), dependent)
    saved(sass2mlir, files[1], bindings.write_launches(tmp_path, kept, kept, replaced, kept), "gpu")
    assert [bool(each.attributes) for each in driver.launches] == [False, True, False, False]


@pytest.mark.parametrize(
    ("launches", "words"),
    [
        ([total("a", 5) | {"grid": [2, 1, 1]}], "grid is [2, 1, 1]"),
        ([launch("tile", 128, buffer("t"), buffer("x", start=4))], "byte 4 of 'x', and must be aligned"),
        ([launch("tile", 128, buffer("t"), buffer("x", 100))], "which has 400 bytes and needs 2560"),
        ([launch("tile", 128, buffer("t"))], "tile has 2 parameters"),
        ([bindings.LAUNCHES[4], launch("plus_one", 32, buffer("z"), buffer("q"))], "starts with 'plus_one'"),
    ],
)
def test_a_launch_outside_the_domain(sass2mlir, files, tmp_path, launches, words):
    path = bindings.write_launches(tmp_path, *launches)
    result = sass2mlir("run", files[1], "--launch", path, "--on", "cpu")
    assert result.status == 2 and words in result.err, result.err
    result = sass2mlir("check", files[1], "--launch", path, "--contracts", "launch")
    assert result.status == 1 and words in result.out, result


def test_a_stale_sidecar(sass2mlir, pair, files):
    source, output, launches = files
    source.write_bytes(flipped(pair.source, 100))
    result = sass2mlir("check", output, "--source", source)
    assert result.status == 1 and "another source image" in result.out
    output.write_bytes(flipped(pair.output, pair.output.index(b"\x4d\x79\0\0\0\0") + 15))
    for command in ("run", "bench"):
        result = sass2mlir(command, output, "--launch", launches)
        assert result.status == 2 and "another output image" in result.err
    assert sass2mlir("check", output, "--contracts", "launch").status == 1


def test_check(sass2mlir, pair, files, tmp_path):
    source, output, launches = files
    result = sass2mlir("check", output, "--source", source, "--launch", launches, "--json")
    assert (result.status, len(launch_verdicts(result))) == (0, 5), result
    assert not launch_verdicts(sass2mlir("check", source, "--json"))
    pair.changed("total_split", resets=()).write(tmp_path)
    result = sass2mlir("check", output, "--json")
    assert result.status == 1 and "no reset covers" in launch_verdicts(result)["total_split"]["reason"]


def test_rewrite_writes_one_on_request_and_carries_one_forward(sass2mlir, pair, files, tmp_path):
    source, output, launches = files
    expected, again = saved(sass2mlir, source, launches, "cpu"), tmp_path / "again.cubin"
    for image, options in ((source, ["--sidecar"]), (output, ["--launch", launches])):
        result = sass2mlir("rewrite", image, "-o", again, "--passes", "pad", *options)
        assert result.status == 0 and "again.cubin.launch.json" in result.out, result
        assert again.read_bytes() != image.read_bytes()
        assert sass2mlir("check", again, "--source", source, "--launch", launches).status == 0
        assert saved(sass2mlir, again, launches, "cpu") == expected
    assert beside(again).bindings == pair.sidecar.bindings


def test_commands_that_cannot_follow_a_replacement_say_so(sass2mlir, files, tmp_path):
    source, output, launches = files
    for command in (("equiv", source, output), ("tune", output, "--build-only", tmp_path / "folder")):
        result = sass2mlir(*command, "--launch", launches)
        assert result.status == 2 and "cannot follow" in result.err, result
