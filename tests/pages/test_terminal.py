"""No name from a binary, and no name of a file, is obeyed by the terminal."""

import io
import json
import subprocess
import sys

import pytest

from sass2mlir.cli import progress, terminal
from tests.support.hostile import HOSTILE, MARKUP, OBEYED, hostile_cubin
from tools.toolchain import compile_cubin

FILE_NAME = HOSTILE.replace("/", "")


@pytest.fixture
def cubin(tmp_path):
    return hostile_cubin(tmp_path / f"{FILE_NAME}.cubin")


def shown(result):
    assert not OBEYED.search(result.out + result.err)
    return result.out + result.err


@pytest.mark.parametrize(
    "command",
    [
        "list {a}",
        "disasm {a}",
        "check {a} --block 64",
        "diff {a} {b}",
        "equiv {a} {a}",
        "profile {a}",
        "rewrite {a} -o {a}.out --passes pad",
    ],
)
def test_names_are_shown_as_text(sass2mlir, cubin, tmp_path, command):
    other = hostile_cubin(tmp_path / "other.cubin", factor=5)
    text = shown(sass2mlir(*(word.format(a=cubin, b=other) for word in command.split())))
    assert f"\\u202egnp\\u2066\\u2028{MARKUP}\\n" in text


def test_a_source_file_is_shown_as_text(sass2mlir, cubin):
    assert f"{MARKUP}\\n:3" in shown(sass2mlir("check", cubin, "--block", 64))


def test_json_keeps_its_meaning(capsys):
    with terminal.guarded():
        print(json.dumps(HOSTILE + "\x7f"))
    assert json.loads(capsys.readouterr().out) == HOSTILE + "\x7f"


def test_lifting_and_emitting_show_paths_as_text(sass2mlir, cubin):
    shown(sass2mlir("lift", cubin, "-o", f"{cubin}.mlir", "--kernel", "plain"))
    assert "\\x1b[2J" in shown(sass2mlir("emit", f"{cubin}.mlir", "--base", cubin, "-o", f"{cubin}.out"))


def test_error_lines_are_text(sass2mlir, cubin, tmp_path):
    (truncated := tmp_path / FILE_NAME).write_bytes(cubin.read_bytes()[:2000])
    subprocess.run(["ar", "rc", archive := tmp_path / "lib.a", truncated], check=True, capture_output=True)
    for arguments in (["list", truncated], ["check", archive], ["disasm", cubin, "--kernel", f"{HOSTILE}?"]):
        result = sass2mlir(*arguments)
        assert (result.status, shown(result).count("\n")) == (2, 1)
    assert "\\x1b[2J" in shown(sass2mlir("list", truncated))


def test_what_a_kernel_prints_is_text(sass2mlir, tmp_path):
    source = 'extern "C" __global__ void k() { printf("a\\033[2Jb\\tc\\n"); }'
    launch = {"kernel": "k", "grid": [1, 1, 1], "block": [1, 1, 1], "args": []}
    (file := tmp_path / "launch.json").write_text(json.dumps({"version": 1, "launches": [launch]}))
    assert "a\\x1b[2Jb\tc\n" in shown(
        sass2mlir("run", compile_cubin(source), "--launch", file, "--on", "cpu")
    )


def test_only_our_own_escape_sequences_reach_a_terminal(monkeypatch):
    screen, clock = io.StringIO(), iter(range(0, 100, 10))
    screen.isatty = lambda: True
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    monkeypatch.setattr(sys, "stdout", screen)
    monkeypatch.setattr(sys, "stderr", screen)
    with terminal.guarded():
        progress.Ticker().show("\x1b[2J")
        terminal.show("\x1b[2J", "red")
        print("\x1b[2J größe")
    assert screen.getvalue() == "\\x1b[2J\x1b[K\r" + "\x1b[31m\\x1b[2J\x1b[0m\n" + "\\x1b[2J größe\n"
