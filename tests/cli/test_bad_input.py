"""Bad input gets exit status 2 and one line, and nothing that the user had is lost."""

import random
import signal
import struct
import subprocess
import sys

import pytest

from sass2mlir.cli import progress
from tools.toolchain import KERNELS, compile_cubin


@pytest.fixture
def folder(tmp_path, monkeypatch):
    good = compile_cubin(KERNELS / "printf_table.cu").read_bytes()
    files = {
        "good": good,
        "out": b"precious",
        "empty": b"",
        "words": b"not a cubin at all\n" * 9,
        "ptx": b"//\n.version 8.0\n.target sm_90\n.address_size 64\n",
        "truncated": good[: len(good) // 2],
        "offsets": good[:0x28] + struct.pack("<Q", 1 << 40) + good[0x30:],
        "sm80": good[:0x31] + bytes([80]) + good[0x32:],
        "broken.json": b'{"version": 1, "launches": [{"kernel": "printf_table"}]}',
        "other.json": (KERNELS / "workloads.json").read_bytes(),
    }
    for name, contents in files.items():
        (tmp_path / name).write_bytes(contents)
    monkeypatch.chdir(tmp_path)
    return files


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        *[
            (f"{command} {name}", cause)
            for command in ("rewrite -o out", "lift -o out", "check", "disasm")
            for name, cause in [
                ("missing", "No such file"),
                (".", "directory"),
                ("empty", "empty"),
                ("words", "not a cubin"),
                ("ptx", "PTX"),
                ("truncated", "truncated"),
                ("offsets", "section"),
                ("sm80", "sm_80"),
            ]
        ],
        ("rewrite good -o nowhere/out", "cannot write"),
        ("rewrite good -o out --report nowhere/report", "cannot write"),
        ("rewrite good -o out --report good", "would overwrite"),
        ("rewrite good -o out --passes pad,fmaa", "unknown pass 'fmaa'"),
        ("rewrite good -o out --passes pad{sed=1}", "no option 'sed'"),
        ("rewrite good -o out --passes pad{seed=x}", "takes an integer"),
        ("rewrite good -o out --passes pad{every=0}", "at least 1"),
        ("rewrite good -o out --passes pad{", "cannot read the pass"),
        ("rewrite good -o out --numerics fast", "unknown numerical policy"),
        ("rewrite good -o out --kernel absent", "matches 'absent'"),
        ("rewrite good -o out --launch broken.json", "grid"),
        ("rewrite good -o out --launch other.json", "launches none"),
        ("rewrite good -o out --jobs 0", "--jobs"),
        ("rewrite good", "Missing option"),
        ("check good --contracts speed", "unknown contract"),
        ("check good --contracts equivalence", "original"),
        ("check good --block 64,64", "1024"),
        ("check good --block x", "whole numbers"),
        ("check good --block 32 --launch other.json", "not both"),
        ("lift good -o good", "is the input"),
        ("emit good --base good -o out", "not MLIR"),
        ("emit words --base good -o out", "line 1"),
        ("transmogrify good", "No such command"),
    ],
)
def test_one_line_names_the_cause(sass2mlir, folder, tmp_path, line, cause):
    status, out, err = sass2mlir(*line.split())
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == folder


def test_a_damaged_cubin_never_ends_in_a_traceback(sass2mlir, folder, tmp_path):
    generator, statuses = random.Random(6), set()
    for _ in range(120):
        damaged = bytearray(folder["good"])
        for _ in range(generator.choice((1, 4))):
            damaged[generator.randrange(len(damaged))] = generator.choice((0, 0xFF, generator.randrange(256)))
        (tmp_path / "damaged").write_bytes(damaged)
        for line in ("disasm damaged", "check damaged", "rewrite damaged -o out --passes pad"):
            result = sass2mlir(*line.split())
            assert "internal error" not in result.out
            statuses.add(result.status)
    assert {0, 2} <= statuses


@pytest.mark.parametrize("moment", ["fsync", "replace"])
def test_a_kill_while_writing_leaves_the_old_file(folder, tmp_path, moment):
    script = f"import os, sass2mlir.cli as c; os.{moment} = lambda *_: os.kill(os.getpid(), 9); c.main()"
    killed = subprocess.run(
        [sys.executable, "-c", script, "rewrite", "good", "-o", "good", "--passes", "pad"]
    )
    assert killed.returncode == -signal.SIGKILL
    assert (tmp_path / "good").read_bytes() == folder["good"]


def test_a_launch_file_from_windows_reads_like_a_clean_one(sass2mlir, folder, tmp_path):
    clean = KERNELS / "printf_table.json"
    (tmp_path / "windows.json").write_bytes(b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n"))
    result = sass2mlir("check", "good", "--json", "--launch", "windows.json")
    assert result.status == 0
    assert result == sass2mlir("check", "good", "--json", "--launch", clean)


def test_a_long_run_shows_progress(sass2mlir, unfused, monkeypatch):
    assert sass2mlir("check", unfused, "--contracts", "encoding").err == ""
    monkeypatch.setattr(progress, "monotonic", iter(range(0, 10_000, 10)).__next__)
    assert "5 of 10 kernels" in sass2mlir("check", unfused, "--contracts", "encoding").err
