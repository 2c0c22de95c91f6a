"""A damaged suite is bad input, and a changed image fails its case. Neither needs a GPU to show."""

import hashlib
import json
import zipfile
from random import Random

import pytest
from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError
from sass2mlir.suite import archive
from tests.suite import planted


@pytest.fixture
def packed(suite, driver):
    driver.failing["cuInit"] = cuda.CUresult.CUDA_ERROR_NO_DEVICE
    return suite({"name": "case", "rewritten": planted.cubin("WRONG")})


def repack(path, edit, method=zipfile.ZIP_STORED):
    """`edit` takes the members and the first case, and changes either."""
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist() if not name.endswith(".py")}
    manifest = members["suite.json"] = json.loads(members["suite.json"])
    edit(members, manifest["cases"][0])
    with zipfile.ZipFile(path, "w", method) as new:
        for name, data in members.items():
            new.writestr(name, json.dumps(data) if isinstance(data, dict) else data)


def test_without_a_gpu_it_skips_and_says_so_unless_one_is_required(packed, sass2mlir, tmp_path):
    junit = tmp_path / "results.xml"
    for options, status, verdict in (([], 0, "skipped"), (["--require-gpu"], 1, "no-gpu")):
        result = sass2mlir("suite", "run", packed, "--junit", junit, "--sanitize", "all", *options)
        assert result.status == status and "this needs a Hopper GPU" in result.out
        assert planted.verdicts(junit)["case"][0] == verdict
        assert "this needs a Hopper GPU" in planted.verdicts(junit)["case"][1]


@pytest.mark.parametrize(("part", "role"), [("original", "source"), ("rewritten", "output")])
def test_an_image_with_one_byte_changed_fails_its_case(packed, sass2mlir, part, role):
    def edit(members, case):
        image = bytearray(members[f"files/{case[part]}"])
        image[len(image) // 2] ^= 1
        members[f"files/{case[part]}"] = bytes(image)

    repack(packed, edit)
    result = sass2mlir("suite", "run", packed)
    assert result.status == 1 and f"binding: the sidecar is bound to another {role} image" in result.out


def test_a_launch_cannot_name_a_file_outside_the_suite(packed, sass2mlir, tmp_path):
    (tmp_path / "outside.npy").touch()
    launch = planted.decay(x={"file": str(tmp_path / "outside.npy")})
    text = planted.write_launches(tmp_path / "new.json", launch).read_bytes()

    def edit(members, case):
        case["launches"] = f"{hashlib.sha256(text).hexdigest()}.json"
        members[f"files/{case['launches']}"] = text

    repack(packed, edit)
    result = sass2mlir("suite", "run", packed)
    assert result.status != 0 and "names a file outside the suite" in result.out + result.err


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda members, case: members.pop("suite.json"), "it has no suite.json"),
        (lambda members, case: members["suite.json"].update(version=2), "the only version"),
        (lambda members, case: members["suite.json"].update(cases=[]), "there is no case"),
        (lambda members, case: members["suite.json"]["cases"].append(case), "one name"),
        (lambda members, case: members.update({"suite.json": b"{"}), "not valid JSON"),
        (lambda members, case: members.pop(f"files/{case['original']}"), "is missing"),
        (lambda members, case: members.update({f"files/{case['launches']}": b"{}"}), "match its hash"),
        (lambda members, case: members.update({"files/../escaped": b""}), "not named by a hash"),
        (lambda members, case: case.update(original="../out.suite"), "the name of a packed file"),
        (lambda members, case: case.update(tolerance=9), "a relative error"),
    ],
)
def test_a_damaged_suite_is_bad_input(packed, sass2mlir, tmp_path, edit, words):
    repack(packed, edit)
    status, out, err = sass2mlir("suite", "run", packed, "--junit", tmp_path / "results.xml")
    assert (status, out, err.count("\n"), (tmp_path / "results.xml").exists()) == (2, "", 1, False)
    assert words in err


def test_nothing_but_the_manifest_and_the_files_is_unpacked(packed, tmp_path):
    repack(packed, lambda members, _: members.update({"../escaped": b"", f"{tmp_path}/escaped": b""}))
    (tmp_path / "folder").mkdir()
    archive.unpack(packed, tmp_path / "folder")
    assert len(list((tmp_path / "folder").iterdir())) == 5 and not (tmp_path / "escaped").exists()


@pytest.mark.parametrize(("limit", "value"), [("MAX_SIZE", 1000), ("MAX_FILES", 3), ("MAX_FILE_SIZE", 100)])
def test_the_limits_hold_before_anything_is_written(packed, tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(archive, limit, value)
    (tmp_path / "folder").mkdir()
    with pytest.raises(BadInputError, match="the limits are"):
        archive.unpack(packed, tmp_path / "folder")
    assert not list((tmp_path / "folder").iterdir())


def test_a_compression_without_bounds_is_refused(packed, sass2mlir):
    repack(packed, lambda *_: None, zipfile.ZIP_BZIP2)
    assert "neither stored nor deflated" in sass2mlir("suite", "run", packed).err


def test_any_damaged_byte_is_refused_or_harmless(packed, tmp_path):
    repack(packed, lambda *_: None, zipfile.ZIP_DEFLATED)
    whole, random, refused = packed.read_bytes(), Random(1), 0

    def contents(name):
        (folder := tmp_path / name).mkdir()
        archive.unpack(packed, folder)
        return {file.name: file.read_bytes() for file in folder.iterdir()}

    expected = contents("whole")
    for trial in range(300):
        damaged = bytearray(whole[: random.randrange(1, len(whole))] if trial % 10 == 0 else whole)
        span = min(len(damaged), random.choice([600, len(whole)]))  # the directory is at the end
        damaged[-1 - random.randrange(span)] ^= random.randrange(1, 256)
        packed.write_bytes(damaged)
        try:
            assert contents(str(trial)) == expected
        except BadInputError:
            refused += 1
    assert refused > 150


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--case", "other"], "matches 'other'"),
        (["--sanitize", "leakcheck"], "not 'leakcheck'"),
        (["--sanitize", "all", "--on", "cpu"], "do not go with"),
        (["--max-slowdown", "5"], "a percentage"),
        (["--timeout", "nan"], "a positive number"),
        (["--jobs", "0"], "a positive number"),
        (["--junit", "/"], "it is a directory"),
        (["--fast"], "--fast"),
    ],
)
def test_wrong_usage_is_one_line(packed, sass2mlir, options, words):
    status, _, err = sass2mlir("suite", "run", packed, *options)
    assert (status, err.count("\n")) == (2, 1) and words in err
