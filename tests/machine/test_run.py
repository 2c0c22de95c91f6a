"""`run --on cpu`."""

import json
import subprocess
import sys

import numpy as np
import pytest

from sass2mlir.cli import progress
from tools.toolchain import KERNELS, compile_cubin

TINY = KERNELS / "workloads_tiny.json"
FAULTY = """
extern "C" __global__ void stray(int *p) { p[threadIdx.x + 1] = 0; }
extern "C" __global__ void endless(volatile int *p) { while (!*p) {} }
extern "C" __global__ void asserts(int *p) { assert(p[0] == 1); }
extern "C" __global__ void counters(int *p) { asm volatile("mov.u32 %0, %%pm0;" : "=r"(*p)); }
"""


def test_it_saves_the_buffers_and_needs_no_heavy_import(unfused, tmp_path):
    script = (
        "import sys; from sass2mlir.cli import invoke; status = invoke(sys.argv[1:]);"
        "sys.exit(status or ' '.join({'torch_mlir', 'z3', 'cuda'} & set(sys.modules)) or 0)"
    )
    arguments = [
        "run",
        unfused,
        "--launch",
        TINY,
        "--kernel",
        "sgemm",
        "--on",
        "cpu",
        "--save",
        tmp_path / "o.npz",
    ]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "sgemm_c" in done.stdout
    with np.load(tmp_path / "o.npz") as saved:
        a, b, c = (saved[f"sgemm_{name}"].astype(float) for name in "abc")
    assert np.abs(a.reshape(128, 24) @ b.reshape(24, 256) - c.reshape(128, 256)).max() < 1e-5


def test_it_prints_and_shows_progress(sass2mlir, monkeypatch):
    monkeypatch.setattr(progress, "monotonic", iter(range(0, 10_000, 10)).__next__)
    cubin = compile_cubin(KERNELS / "printf_table.cu")
    status, out, err = sass2mlir("run", cubin, "--launch", KERNELS / "printf_table.json", "--on", "cpu")
    assert (status, out[:12]) == (0, "lane 7 holds")
    assert "printf_table: 0 of 1 blocks" in err


@pytest.mark.parametrize(
    ("kernel", "limit", "status", "words"),
    [
        ("stray", (), 2, "thread (31, 0, 0)"),
        ("endless", ("--timeout", 1e-9), 2, "still running after 1e-09 s"),
        ("endless", ("--steps", 500), 2, "after 500 steps (--steps raises the limit)"),
        ("asserts", (), 2, "'p[0] == 1'"),
        ("counters", (), 3, "SR_PM0`: the emulator has no meaning"),
    ],
)
def test_a_run_that_stops_gives_one_line_and_no_file(sass2mlir, tmp_path, kernel, limit, status, words):
    arguments = [{"name": "p", "buffer": "i32", "count": 32, "fill": "zero"}]
    launch = {"kernel": kernel, "grid": [1, 1, 1], "block": [32, 1, 1], "args": arguments}
    (tmp_path / "launch.json").write_text(json.dumps({"version": 1, "launches": [launch]}))
    options = ("--launch", tmp_path / "launch.json", "--save", tmp_path / "out.npz", *limit)
    result = sass2mlir("run", compile_cubin(FAULTY), "--on", "cpu", *options)
    assert (result.status, result.out, result.err.count("\n")) == (status, "", 1)
    assert words in result.err
    assert not (tmp_path / "out.npz").exists()
