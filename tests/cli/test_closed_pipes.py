"""A command writes its files though nobody reads what it prints."""

import json
import os
import subprocess
import sys

import pytest

from tools.toolchain import KERNELS, compile_cubin

CHATTY = 'extern "C" __global__ void k() { printf("%0999d\\n", threadIdx.x); }'


def unread(stream, *words):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        streams = {"stderr": subprocess.PIPE, stream: pipe}
        return subprocess.run([sys.executable, "-m", "sass2mlir", *words], **streams)


def test_run_saves_its_buffers(tmp_path):
    launch = {"kernel": "k", "grid": [1, 1, 1], "block": [32, 1, 1], "args": []}
    (file := tmp_path / "launch.json").write_text(json.dumps({"version": 1, "launches": [launch]}))
    options = "--launch", file, "--on", "cpu", "--save", tmp_path / "out.npz"
    assert unread("stdout", "run", compile_cubin(CHATTY), *options).returncode == 141
    assert (tmp_path / "out.npz").exists()


def test_rewrite_writes_its_report_and_dumps(tmp_path):
    files = "-o", tmp_path / "out.cubin", "--report", tmp_path / "report.json", "--dump-dir", tmp_path
    options = "--passes", "pad", "--print-ir-after-all"
    assert unread("stderr", "rewrite", compile_cubin(CHATTY), *files, *options).returncode == 141
    assert (tmp_path / "report.json").exists() and (tmp_path / "k" / "01-pad.mlir").exists()


@pytest.mark.parametrize(
    "command",
    [
        "profile {cubin} --listing --html {file}",
        "profile {cubin} --json --html {file}",
        "suite build {cubin} --launch {launches} --kernel words --passes pad -o {file}",
    ],
)
def test_a_file_is_written_though_the_reader_of_the_output_has_gone(command, tmp_path):
    cubin, file = compile_cubin(KERNELS / "profiled.cu", "-lineinfo"), tmp_path / "file"
    words = [
        each.format(cubin=cubin, launches=KERNELS / "profiled.json", file=file) for each in command.split()
    ]
    ended = unread("stdout", *words)
    assert (ended.returncode, b"Traceback" in ended.stderr) == (141, False)
    assert file.stat().st_size
