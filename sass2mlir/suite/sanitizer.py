"""compute-sanitizer's command line and log, and which of its findings the rewrite is to blame for."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sass2mlir.errors import BadInputError
from sass2mlir.suite.model import Fault, Findings, failure

TOOLS = ("memcheck", "racecheck", "synccheck", "initcheck")
PATIENCE = 10  # times a case's time limit
_PRINT_LIMIT = 10_000
_PREFIX = "========= "
_SITE = re.compile(r"\bat (\S+)\+(0x[0-9a-f]+)")
_SUMMARY = re.compile(r"(?:ERROR|RACECHECK) SUMMARY: ([\d,]+) (?:error|hazard)s?(?: displayed.*)?")
_KIND = re.compile(r"(?:Error: |Warning: )?(.*?)(?: of size \d| between |$)")


class Finding(NamedTuple):
    """What the same flaw looks like in the original and the rewrite, whose offsets and addresses differ."""

    kind: str
    function: str

    def __str__(self) -> str:
        return f"{self.kind} in {self.function}"


class Report(NamedTuple):
    sites: dict[Finding, dict[tuple[str, ...], str]]  # the first text for each set of instructions
    is_whole: bool  # the tool came to its end, and every error that it counted is among the sites
    remarks: tuple[str, ...]  # the messages that name no instruction


def find_sanitizer() -> str:
    homes = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda")
    path = os.pathsep.join([*os.get_exec_path(), *(f"{home}/bin" for home in homes if home)])
    if found := shutil.which("compute-sanitizer", path=path):
        return found
    raise BadInputError("--sanitize needs compute-sanitizer, which is neither on PATH nor in $CUDA_HOME/bin")


def sanitizing(program: str, tool: str, log: Path) -> list[str]:
    """What goes before the command."""
    options = {
        "tool": tool,
        "log-file": str(log).replace("%", "%%"),
        "print-limit": _PRINT_LIMIT,
        "demangle": "no",
        "show-backtrace": "no",
        "report-api-errors": "no",  # the runtime checks each call itself
        "destroy-on-device-error": "kernel",  # so that a flaw of the original does not hide later kernels
        "max-connections": 256,  # a port for each of those that run side by side
    } | ({"padding": 1024} if tool == "memcheck" else {})  # or an overrun may land in the next buffer
    return [program, *(word for key, value in options.items() for word in (f"--{key}", str(value)))]


def read_report(log: str) -> Report:
    sites: dict[Finding, dict[tuple[str, ...], str]] = {}
    remarks, seen, counted = [], 0, None
    for lines in _messages(log):
        if summary := _SUMMARY.fullmatch(lines[0]):
            counted = max(counted or 0, int(summary[1].replace(",", "")))
        elif places := _SITE.findall(text := " ".join(lines)):
            kind = _KIND.match(lines[0])
            assert kind
            finding = Finding(_SITE.sub("", kind[1]).strip(" ."), places[0][0])
            sites.setdefault(finding, {}).setdefault(tuple(sorted(offset for _, offset in places)), text)
            seen += 1
        elif lines != ["COMPUTE-SANITIZER"]:
            remarks.append(text)
    return Report(
        sites, counted is not None and counted <= seen < _PRINT_LIMIT, tuple(dict.fromkeys(remarks))
    )


def blame(tool: str, rewritten: Report, original: Report) -> Findings:
    """A finding is the original's too if that has it at as many places of the same function."""
    new, shared = [], []
    for finding, sites in rewritten.sites.items():
        before = len(original.sites.get(finding, ()))
        if len(sites) <= before:
            shared.append(f"{tool}: {finding}, which the original has too")
        else:
            places = f" (at {len(sites)} places, and the original at {before})" if before else ""
            new.append(f"{tool}: {next(iter(sites.values()))}{places}")
    if not new and not rewritten.is_whole:
        new.append(
            f"{tool} did not check all of the rewrite: {'; '.join(rewritten.remarks[:3]) or 'no summary'}"
        )
    notes = tuple(shared) if shared or new else (f"{tool} found nothing",)
    return failure(Fault.SANITIZER, *new)._replace(notes=notes)


def _messages(log: str) -> Iterator[list[str]]:
    """A message goes on for as long as its lines are indented."""
    message: list[str] = []
    for line in log.splitlines():
        if line.startswith(_PREFIX) and (body := line.removeprefix(_PREFIX).rstrip()):
            if message and not body.startswith(" "):
                yield message
                message = []
            message.append(body.strip())
    if message:
        yield message
