"""The manual is true: its transcripts run as shown, its commands parse, and its links lead somewhere."""

import doctest
import re
import shlex
import subprocess
import sys

import click
import pytest

import sass2mlir
from sass2mlir import cli, runtime, testing
from tools.toolchain import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = cli._COMMANDS.split()
PROGRAMS = {"python": [sys.executable], "pytest": [sys.executable, "-m", "pytest"]}


def blocks_of(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if not languages or language in languages]


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def output_of(line, sass2mlir):
    program, *arguments = shlex.split(line)
    if program == "sass2mlir":
        result = sass2mlir(*arguments)
        return result.out + result.err
    result = subprocess.run([*PROGRAMS.get(program, [program]), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@each_page([page for page in PAGES if blocks_of(page, "console")])
def test_a_transcript_runs_as_it_is_shown(page, sass2mlir, tmp_path, monkeypatch):
    """A block that begins with a file's name is that file. In output, `...` stands for anything."""
    monkeypatch.chdir(tmp_path)
    for language, text in blocks_of(page):
        if name := re.match(r"(?:#|//) (\w+\.\w+)\n", text):
            (tmp_path / name[1]).write_text(text)
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] if language == "console" else ():
            line, _, shown = step.partition("\n")
            found, flags = output_of(line, sass2mlir), doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            shown = re.sub(r"\s*\.\.\.\s*", "...", shown)
            assert doctest.OutputChecker().check_output(shown, found, flags), f"$ {line}\n{found}"


def parse(line):
    """Raises for an option that the command lacks, or an argument that is missing."""
    command, arguments, context = cli._group, shlex.split(line, comments=True)[1:], click.Context(cli._group)
    while isinstance(command, click.Group):
        command = command.get_command(context, arguments.pop(0))
    return command.make_context(command.name, arguments, parent=context).params


@each_page(PAGES)
def test_the_commands_and_the_python_in_a_page_are_well_formed(page):
    for language, text in blocks_of(page, "sh", "", "python"):
        if language == "python":
            compile(text, page.name, "exec")
        for line in re.findall(r"^sass2mlir .*", text.replace("\\\n", ""), re.M):
            assert parse(line), line


@pytest.mark.parametrize("command", [*COMMANDS, "suite build", "suite run"])
def test_each_command_s_help_has_an_example_that_parses(sass2mlir, command):
    shown = sass2mlir(*command.split(), "--help").out
    (example, *_) = re.findall(r"Example: (sass2mlir .*?)\n\n", shown, re.DOTALL)
    assert example.startswith(f"sass2mlir {command}") and parse(" ".join(example.split()))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?ms)^```.*?^```$", "", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@each_page(PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```$|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{path}#{anchor}"


def test_every_public_name_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    classes = sass2mlir.Binary, sass2mlir.Kernel, sass2mlir.Instruction
    members = [name for kind in classes for name in vars(kind) if not name.startswith("_")]
    names = [*sass2mlir.__all__, *runtime.__all__, *testing.__all__, *members]
    assert not [name for name in names if not re.search(rf"`[\w.]*\b{name}\b", manual)]
