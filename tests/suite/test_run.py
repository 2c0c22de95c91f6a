"""Whole runs, in real processes. Those on the fake GPU can import nothing but NumPy and cuda-bindings."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from sass2mlir.suite.checks import Checks
from sass2mlir.suite.junit import junit_xml
from sass2mlir.suite.model import Fault, Findings, Result, failure
from tests.suite import planted
from tools.toolchain import ROOT

FLAWS = {"wrong": "WRONG", "slow": "LAZY", "crash": "RACE", "hang": "OVERRUN"}
# It stands in for the tool: it runs the command, and finds a flaw in the side that FAKE_FLAWED names.
SANITIZER = """#!/bin/sh
while [ "${1#--}" != "$1" ]; do [ "$1" = --log-file ] && log=$2; shift 2; done
"$@" || exit
case "$*" in *"$FAKE_FLAWED"*) count=1;; *) count=0;; esac
[ $count = 1 ] && printf '========= Invalid __global__ read of size 4\\n=========     at k+0x10\\n' >"$log"
echo "========= ERROR SUMMARY: $count errors" >>"$log"
"""


def case(behaviour, **keys):
    return {"name": behaviour, "rewritten": planted.cubin(FLAWS[behaviour]), **keys}


@pytest.fixture
def bare(tmp_path):
    """The options of a process on the bare machine."""
    hashes = {
        hashlib.sha256(planted.cubin(flaw).read_bytes()).hexdigest(): how for how, flaw in FLAWS.items()
    }
    (tmp_path / "temporary").mkdir()
    variables = {
        "PYTHONPATH": Path(__file__).parent / "site",
        "FAKE_GPU": json.dumps(hashes),
        "FAKE_FOLDER": tmp_path,
        "TMPDIR": tmp_path / "temporary",
    }
    return {"cwd": tmp_path, "env": os.environ | {name: str(value) for name, value in variables.items()}}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_a_suite_runs_itself_on_a_bare_machine_and_tells_its_failures_apart(suite, bare, tmp_path):
    right, refused = {"name": "right", "passes": "pad"}, {"name": "refused", "passes": "fma"}
    packed = suite(case("crash"), case("slow"), case("wrong", max_slowdown="none"), refused, right)
    ran = planted.python(packed, "--junit", "results.xml", "--jobs", 2, **bare)
    assert (ran.returncode, ran.stderr) == (1, "")
    assert ran.stdout.endswith("1 passed, 3 failed, 1 skipped on Fake H100\n")
    found = planted.verdicts(tmp_path / "results.xml")
    assert [verdict for verdict, _ in found.values()] == ["crash", "slow", "wrong", "skipped", "passed"]
    assert "(Killed) while running the rewrite: last words \\xff\\x00\\x1b<&" in found["crash"][1]
    assert "fma was refused on decay" in found["refused"][1]
    totals = ElementTree.parse(tmp_path / "results.xml").find("testsuite").attrib
    assert [totals[key] for key in ("tests", "failures", "skipped")] == ["5", "3", "1"]
    assert not list((tmp_path / "temporary").iterdir())


def test_the_bare_machine_is_bare_and_the_suite_brings_its_own_code(suite, bare):
    packed = suite(case("wrong"))
    assert "No module named 'click'" in planted.python("-c", "import click", **bare).stderr
    traced = planted.python(packed, "--help", **bare | {"env": bare["env"] | {"PYTHONVERBOSE": "1"}})
    assert f'''suite.command' # <zipimporter object "{packed}/''' in traced.stderr
    assert f"{ROOT}/sass2mlir/" not in traced.stderr


def test_a_case_that_overruns_is_killed_whole(suite, bare, tmp_path):
    ran = planted.python("-m", "sass2mlir.suite", suite(case("hang")), "--timeout", 5, **bare)
    assert ran.returncode == 1 and "timeout: stopped after 5 s, while " in ran.stdout
    if (tmp_path / "hung").exists():  # a busy machine may not have come so far
        wait_until(lambda: all(map(is_gone, (tmp_path / "hung").read_text().split())))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_case_outlives_the_run(suite, bare, tmp_path, number):
    with subprocess.Popen([sys.executable, suite(case("hang", max_slowdown="none"))], **bare) as parent:
        wait_until(lambda: (tmp_path / "hung").exists() and (tmp_path / "hung").read_text())
        parent.send_signal(number)
    wait_until(lambda: all(map(is_gone, (tmp_path / "hung").read_text().split())))
    assert number == signal.SIGKILL or not list((tmp_path / "temporary").iterdir())


@pytest.mark.parametrize(
    ("flawed", "status", "words"),
    [('"side": 1', 1, "sanitizer: memcheck: Invalid __global__ read"), ("side", 0, "the original has too")],
)
def test_a_sanitizer_watches_both_sides(suite, bare, tmp_path, flawed, status, words):
    (tmp_path / "compute-sanitizer").write_text(SANITIZER)
    (tmp_path / "compute-sanitizer").chmod(0o755)
    bare["env"] |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "FAKE_FLAWED": flawed}
    ran = planted.python(suite({"passes": "pad", "max_slowdown": "none"}), "--sanitize", "memcheck", **bare)
    assert ran.returncode == status and words in ran.stdout


def test_a_timed_case_has_the_gpu_to_itself(suite, sass2mlir, driver, monkeypatch):
    together, running, company = threading.Barrier(2, timeout=60), set(), {}

    def check(_, case):
        running.add(case.name)
        if case.limits.max_slowdown is None:
            together.wait()
        time.sleep(0.02)
        company[case.name] = running - {case.name}
        running.remove(case.name)
        return Findings()

    monkeypatch.setattr(Checks, "on_gpu", check)
    cases = [case("wrong", name=name, max_slowdown="5%" if name in "ac" else "none") for name in "abcd"]
    assert sass2mlir("suite", "run", suite(*cases), "--jobs", 4).status == 0
    assert company["a"] == company["c"] == set() and not {"a", "c"} & (company["b"] | company["d"])


@pytest.mark.parametrize(
    ("cases", "status"),
    [
        ([{"passes": "none"}], 3),
        ([{"passes": "none"}, {"passes": "pad"}], 0),
        ([{"passes": "fma"}, {"passes": "pad"}], 3),
    ],
)
def test_a_refusal_or_a_run_that_tests_nothing_is_no_success(
    suite, sass2mlir, driver, monkeypatch, cases, status
):
    monkeypatch.setattr(Checks, "on_gpu", lambda *_: Findings())
    assert (
        sass2mlir("suite", "run", suite(*(each | {"name": each["passes"]} for each in cases))).status
        == status
    )


def test_the_emulator_judges_real_kernels(suite, sass2mlir, tmp_path):
    packed = suite({"name": "fused", "numerics": "contract"}, case("wrong"), case("hang", name="overrun"))
    assert sass2mlir("suite", "run", packed, "--on", "cpu", "--junit", tmp_path / "results.xml").status == 1
    found = planted.verdicts(tmp_path / "results.xml")
    assert [verdict for verdict, _ in found.values()] == ["passed", "wrong", "crash"]
    assert "y is off by" in found["fused"][1] and "first at 700" in found["wrong"][1]


def test_the_xml_is_valid_whatever_the_text():
    text = "".join(map(chr, [*range(0x300), 0xD800, 0xDCFF, 0xFFFE, 0xFFFF, 0x1F600])) + "]]>"
    named = type("Case", (), {"name": text})
    results = [
        Result(named, failure(Fault.WRONG, text)._replace(notes=(text,))),
        Result(named, Findings(skipped=text)),
    ]
    names = [
        case.get("name") for case in ElementTree.fromstring(junit_xml(text, text, results)).iter("testcase")
    ]
    assert len(names) == 2 and names[0].startswith("\\x00\\x01") and names[0].endswith("\\uffff\U0001f600]]>")
