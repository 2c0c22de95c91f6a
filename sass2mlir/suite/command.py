"""`suite run`. It parses with argparse, because the machine with the GPU need not have click."""

import argparse
import contextlib
import io
import os
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NoReturn

from sass2mlir.binary.publish import require_writable, write_atomically
from sass2mlir.errors import BadInputError
from sass2mlir.launch.document import Node
from sass2mlir.suite.archive import unpack
from sass2mlir.suite.junit import junit_xml
from sass2mlir.suite.limits import read_slowdown, read_timeout
from sass2mlir.suite.model import Case, Result, Status, legible
from sass2mlir.suite.sanitizer import TOOLS

_DONE, _FAILED, _BAD_INPUT, _UNTESTED = range(4)
_MOST_LINES = 12  # of a case, on the terminal; the XML has them all


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInputError(f"{message} (see --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        "sass2mlir suite run",
        description="Run a suite on a Hopper GPU, each case in its own process. Without a GPU, skip it.\n\n"
        "Example: sass2mlir suite run in.suite --junit results.xml",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="Exit status: 0 passed or no GPU, 1 a case failed, 2 bad input, 3 refused or untested.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("suite", type=Path, metavar="SUITE")
    add("--junit", type=Path, metavar="FILE.xml", help="Write the results as JUnit XML.")
    add("--case", metavar="GLOB", action="append", help="Only the cases that match. May be repeated.")
    add("--sanitize", metavar="TOOL,...", help=f"Also under compute-sanitizer: {', '.join(TOOLS)} or all.")
    add("--require-gpu", action="store_true", help="Fail, and do not skip, if there is no Hopper GPU.")
    add("--max-slowdown", metavar="N%|none", help="In place of each timed case's own.")
    add("--timeout", type=float, metavar="SECONDS", help="In place of each case's own.")
    add("--jobs", type=int, metavar="N", default=1, help="Checks side by side, of those that are not timed.")
    add("--on", choices=["gpu", "cpu"], default="gpu", help="cpu is the emulator, which times nothing.")
    return parser


def run(arguments: Sequence[str]) -> int:
    """Gives the exit status. Bad input is raised."""
    try:
        options = _parser().parse_args(arguments)
    except SystemExit:  # --help
        return _DONE
    tools = _tools(options)
    if options.jobs < 1:
        raise BadInputError(f"--jobs takes a positive number, not {options.jobs}")
    if options.junit:
        if options.junit.resolve() == options.suite.resolve():
            raise BadInputError(f"--junit would overwrite the suite {options.suite}")
        require_writable(options.junit)
    try:
        from sass2mlir.suite.run import Run

        if options.on == "cpu":
            import sass2mlir.machine  # noqa: F401 (the copy in a suite has none)
    except ModuleNotFoundError as error:
        needs = "sass2mlir" if error.name == "sass2mlir.machine" else "numpy and cuda-bindings"
        raise BadInputError(f"this needs {needs}, and {error.name} is not installed") from None

    with tempfile.TemporaryDirectory(prefix="sass2mlir-suite-", ignore_cleanup_errors=True) as folder:
        cases = _chosen(unpack(options.suite, Path(folder)), options)
        session = Run(Path(folder), on_cpu=options.on == "cpu", tools=tools, requires_gpu=options.require_gpu)
        results = []
        with contextlib.closing(session.results(cases, options.jobs)) as stream:
            for result in stream:
                results.append(result)
                if result.status is Status.FAILED or not session.absence:
                    print(*map(legible, _lines(result)), sep="\n", flush=True)
    results.sort(key=lambda result: cases.index(result.case))
    if options.junit:
        write_atomically(options.junit, junit_xml(options.suite.stem, session.device, results))
    counts = Counter(result.status for result in results)
    summary = ", ".join(f"{counts[status]} {status}" for status in Status if counts[status])
    print(f"{summary}: {session.absence}" if session.absence else f"{summary} on {session.device}")
    if counts[Status.FAILED] or session.absence:
        return _FAILED if counts[Status.FAILED] else _DONE
    is_untested = any(r.case.changed or r.case.refusals for r in results if r.status is Status.SKIPPED)
    return _UNTESTED if is_untested or not counts[Status.PASSED] else _DONE


def main(arguments: Sequence[str]) -> NoReturn:
    """As the whole of a process."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # a cancelled job cleans up too
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(run(arguments))
    except BadInputError as error:
        print(f"sass2mlir: {' '.join(str(error).splitlines())}", file=sys.stderr)
        sys.exit(_BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)  # the flush at exit would fail again


def _tools(options: argparse.Namespace) -> tuple[str, ...]:
    if options.on == "cpu" and (options.sanitize is not None or options.require_gpu):
        raise BadInputError("--sanitize and --require-gpu do not go with --on cpu")
    names = [] if options.sanitize is None else [name.strip() for name in options.sanitize.split(",")]
    if unknown := [name for name in names if name not in (*TOOLS, "all")]:
        raise BadInputError(f"--sanitize takes {', '.join(TOOLS)} or all, not {unknown[0]!r}")
    return tuple(tool for tool in TOOLS if tool in names or "all" in names)


def _chosen(cases: Sequence[Case], options: argparse.Namespace) -> list[Case]:
    globs = options.case or ["*"]
    for glob in globs:
        if not any(fnmatchcase(case.name, glob) for case in cases):
            raise BadInputError(f"no case of {options.suite} matches {glob!r}")
    return [_overridden(case, options) for case in cases if any(fnmatchcase(case.name, g) for g in globs)]


def _overridden(case: Case, options: argparse.Namespace) -> Case:
    limits = case.limits
    if options.timeout is not None:
        limits = replace(limits, timeout=read_timeout(Node(options.timeout, options.suite, "--timeout")))
    if options.max_slowdown is not None:
        percent = read_slowdown(Node(options.max_slowdown, options.suite, "--max-slowdown"))
        limits = replace(limits, max_slowdown=None if limits.max_slowdown is None else percent)
    return replace(case, limits=limits)


def _lines(result: Result) -> Iterator[str]:
    problems, notes, skipped = result.findings
    yield f"{result.status.upper():<8}{result.case.name} ({result.seconds:.1f} s)"
    details = [*(f"{fault}: {text}" for fault, text in problems), *filter(None, [skipped]), *notes]
    lines = [line for detail in details for line in detail.splitlines()]
    yield from (f"        {line}" for line in lines[:_MOST_LINES])
    if len(lines) > _MOST_LINES:
        yield f"        and {len(lines) - _MOST_LINES} more lines, which --junit keeps"
