"""A command writes its files though nobody reads what it prints."""

import json
import os
import subprocess
import sys

from tools.toolchain import compile_cubin

CHATTY = 'extern "C" __global__ void k() { printf("%0999d\\n", threadIdx.x); }'


def status_unread(stream, *words):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        return subprocess.run([sys.executable, "-m", "sass2mlir", *words], **{stream: pipe}).returncode


def test_run_saves_its_buffers(tmp_path):
    launch = {"kernel": "k", "grid": [1, 1, 1], "block": [32, 1, 1], "args": []}
    (file := tmp_path / "launch.json").write_text(json.dumps({"version": 1, "launches": [launch]}))
    options = "--launch", file, "--on", "cpu", "--save", tmp_path / "out.npz"
    assert status_unread("stdout", "run", compile_cubin(CHATTY), *options) == 141
    assert (tmp_path / "out.npz").exists()


def test_rewrite_writes_its_report_and_dumps(tmp_path):
    files = "-o", tmp_path / "out.cubin", "--report", tmp_path / "report.json", "--dump-dir", tmp_path
    options = "--passes", "pad", "--print-ir-after-all"
    assert status_unread("stderr", "rewrite", compile_cubin(CHATTY), *files, *options) == 141
    assert (tmp_path / "report.json").exists() and (tmp_path / "k" / "01-pad.mlir").exists()
