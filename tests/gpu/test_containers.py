"""Rewritten programs give the same bits. The GPU's own count of instructions shows that the new code ran."""

import csv
import json
import os
import shutil
import subprocess
import sys
from ast import literal_eval
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.containers import curand_numbers
from tests.containers.built import app
from tests.suite.planted import python
from tests.support.hosts import needs_host_compiler
from tools.toolchain import NVCC

pytestmark = pytest.mark.skipif(not shutil.which("ncu"), reason="Nsight Compute is not installed")

CURAND = NVCC.parents[1] / "lib/libcurand.so.10"
COUNTING = (
    *("ncu", "--csv", "--metrics", "smsp__inst_executed.sum", "--print-kernel-base", "mangled"),
    *("--clock-control", "none", "--cache-control", "none"),
)


class Launch(NamedTuple):
    kernel: str
    block: tuple
    instructions: int


def rewrite(source, output):
    """The kernels that `pad` has lengthened."""
    report = output.with_name("report.json")
    options = ("--passes", "pad,rename,shuffle", "--report", report, "--jobs")
    done = python("-m", "sass2mlir", "rewrite", source, "-o", output, *options, timeout=900)
    assert done.returncode == 0, done.stderr
    kernels = json.loads(report.read_text())["kernels"]
    assert {kernel["status"] for kernel in kernels} == {"rewritten"}
    return {kernel["name"] for kernel in kernels if kernel["passes"][0]["status"] == "rewritten"}


def printed(command, **variables):
    environment = os.environ | variables
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True, timeout=90
    ).stdout


def executed(log, command, **variables):
    printed([*COUNTING, "--log-file", log, *command], **variables)
    rows = csv.DictReader(line for line in log.read_text().splitlines() if line.startswith('"'))
    return [
        Launch(row["Kernel Name"], literal_eval(row["Block Size"]), int(row["Metric Value"].replace(",", "")))
        for row in rows
    ]


def require_more_instructions(before, after, padded):
    assert [launch[:2] for launch in before] == [launch[:2] for launch in after]
    pairs = [(old, new) for old, new in zip(before, after, strict=True) if old.kernel in padded]
    assert pairs and [old for old, new in pairs if new.instructions <= old.instructions] == []
    print(f"{len(pairs)} launches of {len({old.kernel for old, _ in pairs})} kernels executed more")


def require_recovered_blocks(library, launches):
    """Each launch that ran is one that was recovered, or is of a kernel whose launches are not all known."""
    listed = json.loads(
        python("-m", "sass2mlir", "list", library, "--arch", "sm_90", "--launches", "--json").stdout
    )
    blocks = defaultdict(list)
    for kernel in listed["kernels"]:
        sites, gaps = kernel["launches"]["sites"], kernel["launches"]["gaps"]
        blocks[kernel["name"]] += [site["block"] for site in sites] + [None] * len(gaps)
    ran = {(launch.kernel, launch.block) for launch in launches}
    missed = {(name, block) for name, block in ran if list(block) not in blocks[name]}
    assert [each for each in missed if None not in blocks[each[0]]] == []
    print(f"of {len(ran)} pairs of a kernel and a block, {len(missed)} are unknown and the others recovered")


@needs_host_compiler
@pytest.mark.parametrize(
    "kind", [("executable", "none"), ("shared library", "lz4"), ("shared library", "zstd")], ids=str
)
def test_a_program_of_nvccs(tmp_path, kind):
    source, output = app(*kind), tmp_path / "rewritten"
    padded = rewrite(source, output)
    old, new = (
        [path]
        if kind[0] == "executable"
        else [sys.executable, "-c", f"import ctypes; ctypes.CDLL('{path}').run()"]
        for path in (source, output)
    )
    assert printed(old).startswith("cudaSuccess") and printed(new) == printed(old)
    require_more_instructions(
        executed(tmp_path / "old.csv", old), executed(tmp_path / "new.csv", new), padded
    )


@pytest.mark.skipif(not CURAND.exists(), reason="nvidia-curand is not installed")
def test_curand(tmp_path):
    output = tmp_path / CURAND.name
    padded, command = rewrite(CURAND, output), [sys.executable, curand_numbers.__file__]
    paths = [f"{each.parent}:{os.environ.get('LD_LIBRARY_PATH', '')}" for each in (CURAND, output)]
    old, new = (json.loads(printed(command, LD_LIBRARY_PATH=path)) for path in paths)
    assert (Path(old["library"]), Path(new["library"])) == (CURAND.resolve(), output.resolve())
    assert new["digests"] == old["digests"] and all(len(set(each)) >= 8 for each in old["digests"].values())
    print({name: len(each) for name, each in new["digests"].items()})
    counts = [executed(tmp_path / f"{n}.csv", command, LD_LIBRARY_PATH=path) for n, path in enumerate(paths)]
    require_more_instructions(*counts, padded)
    require_recovered_blocks(CURAND, counts[0])
