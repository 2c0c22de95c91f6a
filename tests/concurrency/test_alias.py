"""Claims that no thread reads what another has written to shared memory, a person's and a pass's."""

import json
import re
from dataclasses import dataclass

import pytest

from sass2mlir.passes.pad import Pad
from sass2mlir.pipeline.registry import PASSES
from tests.support.checked import failures, findings, launch_file, violated
from tools.toolchain import compile_cubin

OWN, PASSED = range(0x400, 0x500), range(0x500, 0x600)  # the addresses of the two rows
CLAIM = "--block", 64, "--assume-noalias", "--contracts", "alias"


def built(body):
    return compile_cubin(f"""extern "C" __global__ void __launch_bounds__(64) k(int *p, int n) {{
      __shared__ volatile int s[2][64];
      unsigned t = threadIdx.x;
      s[0][t] = p[t];
      {body}
    }}""")


EXCHANGE = "s[1][t] = n; __syncthreads(); p[t] = s[0][t] + s[1][t ^ 32];"


def test_a_refutation_names_the_writer_the_reader_and_the_barrier(sass2mlir):
    finding = findings(sass2mlir, built(EXCHANGE), *CLAIM)["alias"]
    assert finding["verdict"] == "violated"
    named = r"thread (\d+) writes bytes (\w+)-\w+ at .*`STS.*thread (\d+) reads .*`LDS.*barrier at .*`BAR"
    writer, address, reader = (int(each, 0) for each in re.match(named, finding["reason"]).groups())
    assert (reader, address) == (writer ^ 32, PASSED[4 * writer])
    assert [each[:3] for each in finding["instructions"]] == ["STS", "BAR", "LDS"]


def test_a_barrier_before_the_write_is_not_named(sass2mlir):
    body = "__syncthreads(); s[1][t] = n; __syncwarp(); p[t] = s[1][t ^ 1];"
    assert "with no block barrier between" in findings(sass2mlir, built(body), *CLAIM)["alias"]["reason"]


@pytest.mark.parametrize(
    "body",
    [
        "__syncthreads(); if (n == 77) p[t] = s[0][t ^ 1];",
        "__syncthreads(); if (t == 63 && p[64] == 5) p[0] = s[0][0];",
        "__syncthreads(); if (t == 0) ((volatile char *)s)[7] = 1; __syncthreads(); p[t] = s[0][t];",
        "__syncthreads(); if (t == 0) atomicAdd((int *)&s[0][1], n);",
        "for (int k = 0; k < 12; k++) { __syncthreads(); p[t] += s[0][t ^ (k == 9)]; }",
        "__syncthreads(); p[t] = s[0][t ^ (p[64] == 5)];",
    ],
    ids=[
        "for one argument",
        "for one datum",
        "in one byte",
        "by an atomic",
        "on a late trip",
        "by its address",
    ],
)
def test_a_claim_that_is_seldom_false_is_refuted(sass2mlir, body):
    assert violated(findings(sass2mlir, built(body), *CLAIM)) == {"alias"}


@pytest.mark.parametrize(
    "body",
    [
        "__syncthreads(); p[t] = s[0][t];",
        "__syncthreads(); s[0][t ^ 32] = n; __syncthreads(); p[t] = s[0][t ^ 32];",
        "__syncthreads(); if (p[64] == 5) s[0][t] = n; p[t] = s[0][t];",
    ],
    ids=["private", "changing hands", "written for one datum"],
)
def test_a_true_claim_is_proved(sass2mlir, body):
    finding = findings(sass2mlir, built(body), *CLAIM)["alias"]
    assert finding["verdict"] == "proved", finding["reason"]
    assert finding["holds_for"][0]["all_blocks"]


def test_a_claim_that_nothing_would_check_is_bad_input(sass2mlir):
    result = sass2mlir("check", built(EXCHANGE), "--block", 64, "--assume-noalias", "--contracts", "races")
    assert result.status == 2
    assert "`alias`" in result.err


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("s[1][t] = n; __syncthreads(); p[t] = s[1][t ^ 1];", 1),
        ("s[0][t] = n; __syncthreads(); p[t] = s[0][t ^ 1];", 1),
        ("__syncthreads(); if (t == 0) p[0] = s[0][9];", 0),
        ("if (n == 77) s[0][t] = n; __syncthreads(); p[t] = s[0][t ^ 1];", 0),
    ],
    ids=["never read", "overwritten", "read in part", "seldom overwritten"],
)
def test_only_a_store_that_nothing_reads_is_warned_of(sass2mlir, body, count):
    found = findings(sass2mlir, built(body), "--block", 64)
    assert not failures(found)
    assert [each["instructions"][0][:3] for each in found["alias"].get("warnings", [])] == ["STS"] * count


@pytest.fixture
def rewrite(monkeypatch, sass2mlir, tmp_path):
    """By a pass that pads and claims a region. Gives the finding on `alias`, and whether it was published."""

    def run(region, knows_block=True):
        @dataclass(frozen=True)
        class Claiming(Pad):
            name = "claiming"

            def run(self, routine):
                return super().run(routine)._replace(unaliased=region)

        monkeypatch.setitem(PASSES, "claiming", Claiming)
        cubin, output, report = built(EXCHANGE), tmp_path / "out.cubin", tmp_path / "report.json"
        options = ["--passes", "claiming", "--report", report]
        options += ["--launch", launch_file(tmp_path, "k", 64, n=1)] * knows_block
        assert sass2mlir("rewrite", cubin, "-o", output, *options).status == 0
        (kernel,) = json.loads(report.read_text())["kernels"]
        (finding,) = (each for each in kernel["passes"][0]["contracts"] if each["contract"] == "alias")
        is_published = output.read_bytes() != cubin.read_bytes()
        assert kernel["status"] == ("rewritten" if is_published else "refused")
        output.unlink()
        status = sass2mlir("rewrite", cubin, "-o", output, "--strict", *options).status
        assert (status, output.exists()) == (0 if is_published else 3, is_published)
        return finding, is_published

    return run


@pytest.mark.parametrize("region", [PASSED, range(OWN.start, PASSED.start + 1), PASSED[-1:]], ids=str)
def test_a_pass_whose_claim_is_false_is_not_published(rewrite, region):
    finding, is_published = rewrite(region)
    assert (finding["verdict"], is_published) == ("violated", False)
    assert "after the barrier" in finding["reason"]


def test_a_pass_may_claim_the_region_next_to_an_aliased_one(rewrite):
    finding, is_published = rewrite(OWN)
    assert (finding["verdict"], is_published) == ("proved", True)


def test_a_claim_is_not_taken_on_trust_when_the_block_is_unknown(rewrite):
    finding, is_published = rewrite(OWN, knows_block=False)
    assert (finding["verdict"], is_published) == ("unknown", False)
