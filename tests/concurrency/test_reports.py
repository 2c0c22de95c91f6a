"""What a finding says, in words and in SARIF."""

import json
import re

import pytest

from tests.support.checked import findings, launch_file
from tools.toolchain import compile_cubin

SOURCE = """#define KERNEL(name) extern "C" __global__ void name(int *p)
__shared__ volatile int s[64];
KERNEL(racing) {
  s[threadIdx.x] = p[0];  // the write
  p[threadIdx.x] = s[threadIdx.x == 5 ? 40 : threadIdx.x];  // the read
}
KERNEL(stuck) {
  if (threadIdx.x < 32) asm volatile("bar.sync 3, 64;");  // the first wait
  else asm volatile("bar.sync 7, 64;");  // the second wait
}
KERNEL(wasteful) {
  s[threadIdx.x] = p[0];  // the waste
}
KERNEL(sound) {
  s[threadIdx.x] = p[0];
  __syncthreads();
  p[threadIdx.x] = s[63 - threadIdx.x];
}
"""


def lines_of(*comments):
    return [SOURCE[: SOURCE.index(f"// the {comment}\n")].count("\n") + 1 for comment in comments]


def finding_of(sass2mlir, kernel, contract):
    finding = findings(sass2mlir, compile_cubin(SOURCE, "-lineinfo"), "--kernel", kernel, "--block", 64)[
        contract
    ]
    assert finding["verdict"] == "violated"
    return finding


def test_a_race_names_threads_instructions_bytes_and_lines(sass2mlir):
    finding = finding_of(sass2mlir, "racing", "races")
    (write, read), (store, load) = finding["offsets"], finding["instructions"]
    assert (store[:3], load[:3]) == ("STS", "LDS")
    assert f"thread 40 writes bytes 0x4a0-0x4a3 at {write:#06x} `{store}`" in finding["reason"]
    assert f"thread 5 reads there at {read:#06x} `{load}`" in finding["reason"]
    assert [each["line"] for each in finding["sources"]] == lines_of("write", "read")


def test_a_deadlock_shows_who_waits_for_whom(sass2mlir):
    finding = finding_of(sass2mlir, "stuck", "barriers")
    waits = re.findall(r"threads (\S+) at .*? wait for barrier (\d+), which has 32 of 64", finding["reason"])
    assert sorted(waits) == [("0-31", "3"), ("32-63", "7")]
    assert sorted(each["line"] for each in finding["sources"]) == lines_of("first wait", "second wait")


@pytest.fixture
def sarif(sass2mlir, tmp_path):
    """The exit status, and the results. What SARIF 2.1.0 requires of the rest is asserted here."""

    def run(cubin, *options):
        path = tmp_path / "findings.sarif"
        status = sass2mlir("check", cubin, "--block", 64, "--sarif", path, *options).status
        document = json.loads(path.read_text())
        assert document["version"] == "2.1.0"
        assert document["$schema"].endswith("sarif-2.1.0.json")
        (only,) = document["runs"]
        assert only["tool"]["driver"]["name"] == "sass2mlir"
        rules = [rule["id"] for rule in only["tool"]["driver"]["rules"]]
        for result in only["results"]:
            assert rules.count(result["ruleId"]) == 1
            assert result["level"] in ("error", "warning", "note")
            assert not re.search(r"(?<!\\)[][]", result["message"]["text"]), "a bare bracket starts a link"
            assert len({each["id"] for each in result["relatedLocations"]}) == len(result["relatedLocations"])
            assert all(
                re.fullmatch(r"[\w%/:.~-]+", each["artifactLocation"]["uri"]) for each in places(result)
            )
        return status, only["results"]

    return run


def places(result):
    return [each["physicalLocation"] for each in (*result["locations"], *result["relatedLocations"])]


def test_sarif_has_each_finding_at_its_source_lines(sarif):
    status, results = sarif(compile_cubin(SOURCE, "-lineinfo"))
    found = {
        (each["message"]["text"].partition(":")[0], each["ruleId"], each["level"]): sorted(
            place["region"]["startLine"] for place in places(each) if "region" in place
        )
        for each in results
    }
    assert status == 1
    assert found == {
        ("racing", "races", "error"): lines_of("write", "read"),
        ("racing", "footprint", "warning"): [],
        ("stuck", "barriers", "error"): lines_of("first wait", "second wait"),
        ("stuck", "races", "warning"): [],
        ("stuck", "footprint", "warning"): [],
        ("wasteful", "alias", "note"): lines_of("waste"),
    }
    files = {
        place["artifactLocation"]["uri"] for each in results for place in places(each) if "region" in place
    }
    assert [file.rpartition("/")[2] for file in files] == ["snippet.cu"]


def test_without_line_tables_sarif_points_into_the_binary(sass2mlir, sarif, tmp_path, monkeypatch):
    (cubin := tmp_path / "my kernels.cubin").write_bytes(compile_cubin(SOURCE).read_bytes())
    monkeypatch.chdir(tmp_path)
    options = "--kernel", "racing", "--contracts", "races"
    _, (result,) = sarif(cubin, *options)
    offsets = findings(sass2mlir, cubin, "--block", 64, *options)["races"]["offsets"]
    assert [place["address"]["relativeAddress"] for place in places(result)] == offsets
    assert {place["artifactLocation"]["uri"] for place in places(result)} == {"my%20kernels.cubin"}
    assert not any("region" in place for place in places(result))


def test_sarif_of_a_sound_kernel_has_no_results(sarif):
    assert sarif(compile_cubin(SOURCE), "--kernel", "sound") == (0, [])


def test_launches_that_are_proved_alike_are_named_once(sass2mlir, tmp_path):
    path = launch_file(tmp_path, "sound", 64)
    document = json.loads(path.read_text())
    path.write_text(json.dumps(document | {"launches": document["launches"] * 2}))
    found = findings(sass2mlir, compile_cubin(SOURCE), "--kernel", "sound", "--launch", path)
    assert len(found["races"]["holds_for"]) == 1
