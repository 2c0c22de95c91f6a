"""`suite build`: what a file of cases may say, and what is packed."""

import json
import os
import shutil
import zipfile

import numpy as np
import pytest

from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import Fill
from sass2mlir.launch.sidecar.keeping import keeping
from sass2mlir.launch.sidecar.publishing import sidecar_path
from sass2mlir.launch.sidecar.writing import sidecar_bytes
from sass2mlir.suite.archive import unpack
from sass2mlir.suite.limits import Limits
from tests.suite import planted


def cases_of(suite):
    (folder := suite.with_suffix(".unpacked")).mkdir()
    return {case.name: case for case in unpack(suite, folder)}


def test_a_case_holds_what_rewrite_makes(suite, sass2mlir, tmp_path):
    (case,) = cases_of(suite({"passes": ["pad{seed=2}", "rename"]})).values()
    options = ("--passes", "pad{seed=2},rename", "--kernel", "decay")
    sass2mlir("rewrite", planted.cubin(), "-o", tmp_path / "out.cubin", *options)
    assert case.original.read_bytes() == planted.cubin().read_bytes()
    assert case.rewritten.read_bytes() == (tmp_path / "out.cubin").read_bytes() != case.original.read_bytes()
    assert (case.changed, case.is_exact, case.limits) == (("decay",), True, Limits(None, 5.0, 60.0))


def test_a_case_overrides_the_keys_at_the_top(suite):
    own = {"name": "own", "max_slowdown": "none", "timeout": 5, "rewritten": planted.cubin("WRONG")}
    cases = cases_of(suite({"name": "plain"}, own, max_slowdown="2.5 %", passes="pad"))
    assert [case.limits for case in cases.values()] == [Limits(None, 2.5, 60), Limits(None, None, 5)]
    assert cases["own"].rewritten.read_bytes() == planted.cubin("WRONG").read_bytes()


def test_only_a_grant_that_was_used_excuses_rounding(suite):
    cases = cases_of(suite({"name": "fused"}, {"name": "padded", "passes": "pad"}, numerics="contract"))
    assert [case.is_exact for case in cases.values()] == [False, True]


def test_the_same_cases_give_the_same_bytes_wherever_they_lie(sass2mlir, tmp_path):
    built = []
    for name, stamp in (("here", 0), ("there", 10**9)):
        (folder := tmp_path / name / "data").mkdir(parents=True)
        np.save(folder / f"{name}.npy", np.arange(planted.COUNT, dtype="f4"))
        planted.write_launches(folder.parent / "k.json", planted.decay(x={"file": f"data/{name}.npy"}))
        os.utime(shutil.copy(planted.cubin(), folder.parent / "k.cubin"), (stamp, stamp))
        sass2mlir("suite", "build", folder.parent / "k.cubin", "--passes", "shuffle", "-o", tmp_path / "s")
        built.append((tmp_path / "s").read_bytes())
        shutil.rmtree(folder.parent)
    assert built[0] == built[1]
    x, _ = read_launches(cases_of(tmp_path / "s")["k"].launches)[0].buffers
    assert np.array_equal(np.load(x.source), np.arange(planted.COUNT))


def test_cases_share_their_files_and_a_poisoned_buffer_needs_none(suite, launches, tmp_path):
    for name in "xy":
        np.save(tmp_path / f"{name}.npy", np.full(planted.COUNT, ord(name), "f4"))
    planted.write_launches(launches, planted.decay(x={"file": "x.npy"}, y={"file": "y.npy"}))
    packed = suite({"name": "a"}, {"name": "b"}, rewritten=planted.cubin("WRONG"), poison=["y"])
    names = [name for name in zipfile.ZipFile(packed).namelist() if name.startswith("files/")]
    assert sorted(name.rpartition(".")[2] for name in names) == ["cubin", "cubin", "json", "json", "npy"]
    assert read_launches(cases_of(packed)["b"].launches)[0].buffers[1].source is Fill.POISON


def test_a_saved_capture_gives_a_case_for_each_launch_file(sass2mlir, tmp_path):
    (folder := tmp_path / "step").mkdir()
    for name in ("0-decay", "1-decay"):
        planted.write_launches(folder / f"{name}.json")
        shutil.copy(planted.cubin(), folder / f"{name}.cubin")
    planted.write_launches(folder / "2-lost.json", planted.decay() | {"kernel": "lost"})
    (folder / "notes.json").write_text("[]")
    command = ("suite", "build", folder, "--passes", "pad", "-o", tmp_path / "s")
    assert "2-lost.json has no cubin beside it" in sass2mlir(*command).err
    assert sass2mlir(*command, "--kernel", "d*").status == 0
    cases = cases_of(tmp_path / "s")
    assert {name: case.unwritten for name, case in cases.items()} == dict.fromkeys(
        ("step/0-decay", "step/1-decay"), ("x", "y")
    )


def test_a_given_rewrite_brings_its_sidecar_and_its_policy(build, tmp_path):
    rewritten = shutil.copy(planted.cubin("WRONG"), tmp_path / "new.cubin")
    sidecar = keeping(planted.cubin().read_bytes(), rewritten.read_bytes(), ["ftz"])
    sidecar_path(rewritten).write_bytes(sidecar_bytes(sidecar))
    assert build({"name": "a"}, {"name": "b", "numerics": "exact"}, rewritten=rewritten).status == 0
    assert [case.is_exact for case in cases_of(tmp_path / "out.suite").values()] == [False, True]
    stale = build({"input": planted.cubin("LAZY"), "rewritten": rewritten})
    assert stale.status == 2 and "bound to another source image" in stale.err


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ({"passes": "fma"}, "fma was refused on decay: it changes rounding"),
        ({"passes": "none"}, "nothing to test: no launched kernel differs"),
        ({"rewritten": lambda: planted.cubin(shift=2)}, "nothing to test: no launched kernel differs"),
    ],
)
def test_a_case_that_tests_nothing_is_named_and_stops_a_strict_build(build, tmp_path, case, words):
    case = {key: value() if callable(value) else value for key, value in case.items()}
    strict = build(case, options=["--strict"])
    assert (strict.status, words in strict.out, (tmp_path / "out.suite").exists()) == (3, True, False)
    assert words in build(case).out
    assert next(iter(cases_of(tmp_path / "out.suite").values())).changed == ()


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ({"tolerance": 1e-5}, "exact means bit-identical"),
        ({"tolerance": 1, "numerics": "contract"}, "case[0].tolerance: expected a relative error"),
        ({"max_slowdown": 1.05}, 'a percentage such as "5%"'),
        ({"max_slowdown": "5"}, 'a percentage such as "5%"'),
        ({"timeout": 0}, "a positive number of seconds"),
        ({"pases": "pad"}, 'did you mean "passes"?'),
        ({"passes": "pat"}, "unknown pass 'pat'"),
        ({"numerics": "fast"}, "unknown numerical policy"),
        ({"passes": "pad", "rewritten": "launches.json"}, "not both"),
        ({"input": "gone.cubin"}, "case[0].input: there is no file"),
        ({"input": "launches.json"}, "launches.json: "),
        ({"kernel": "nothing"}, "no kernel of the launch file matches"),
        ({"poison": "z"}, "no buffer matches 'z': there are x, y"),
        ({"name": "a\tb"}, "printable"),
    ],
)
def test_a_mistake_in_a_case_is_bad_input(build, tmp_path, case, words):
    status, out, err = build(case)
    assert (status, out, err.count("\n"), (tmp_path / "out.suite").exists()) == (2, "", 1, False)
    assert words in err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"", 'the key "version" is missing'),
        (b"version = 2\nnew = 1", "expected 1, the only version"),
        (b"version = 1\ncase = []", "there is no case"),
        (b"version = 1\n[case]\ninput = 'a'", "expected a list"),
        (b"version = 1\n[[case]]\ninput = 2020-01-01", "there is no file"),
        (b"version = 1\n[[case]]\n", 'the key "input" is missing'),
        (b"version = = 1", "line 1"),
        ("version = 1".encode("utf-16"), "not UTF-8"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
    ],
)
def test_a_malformed_file_of_cases_is_bad_input(sass2mlir, tmp_path, text, words):
    (tmp_path / "cases.toml").write_bytes(text)
    status, _, err = sass2mlir("suite", "build", tmp_path / "cases.toml", "-o", tmp_path / "s")
    assert status == 2 and words in err


def test_what_would_be_lost_or_ignored_is_bad_input(build, sass2mlir, launches):
    assert "two cases are called" in build({}, {}).err
    assert "--passes is for one case" in build({}, options=["--passes", "pad"]).err
    result = sass2mlir("suite", "build", planted.cubin(), "--launch", launches, "-o", launches)
    assert "would overwrite" in result.err and json.loads(launches.read_text())["version"] == 1
