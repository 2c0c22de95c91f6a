"""`sass2mlir diff`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from sass2mlir.cli import options, terminal
from sass2mlir.cli.status import ExitStatus
from sass2mlir.cli.working import working
from sass2mlir.errors import BadInputError

if TYPE_CHECKING:
    from sass2mlir.pipeline.selection import Selection

_Command = TypeVar("_Command", bound=Callable[..., object])
_FIGURES = {
    "registers": "Allow a growth, +8 or +5%, or set a ceiling, 128.",
    "spills": "Likewise, for the bytes that are spilled and loaded back.",
    "size": "Likewise, for the bytes of code.",
    "instructions": "Likewise, for their number.",
    "shared": "Likewise, for the bytes of static shared memory.",
    "stack": "Likewise, for the bytes of stack.",
}
_COLOURS = {"-": "red", "+": "green", "~": "yellow", "!": "magenta", "@": "cyan"}
_STATUSES = {"passed": ExitStatus.DONE, "failed": ExitStatus.VIOLATED, "unknown": ExitStatus.UNKNOWN}


def _limits(command: _Command) -> _Command:
    for figure, text in reversed(_FIGURES.items()):
        command = click.option(f"--max-{figure}", figure, metavar="LIMIT", multiple=True, help=text)(command)
    return command


@click.command()
@click.argument("a", type=Path)
@click.argument("b", type=Path)
@options.kernel
@click.option(
    "--against", metavar="GLOB", help="The kernel of B to compare with the one that --kernel names."
)
@_limits
@click.option(
    "--fail-on",
    metavar="KIND,...",
    help="code, control, resources, parameters, attributes, data, kernels, members, any or none. "
    "By default any, and with a limit none.",
)
@click.option("-U", "--context", type=click.IntRange(0), default=3, metavar="N", help="Lines round a change.")
@click.option("--summary", is_flag=True, help="Count the instructions that differ, and list none.")
@options.html
@options.as_json
@options.jobs
def diff(
    a: Path,
    b: Path,
    kernel: str | None,
    against: str | None,
    fail_on: str | None,
    context: int,
    summary: bool,
    html: Path | None,
    as_json: bool,
    jobs: int,
    **limits: tuple[str, ...],
) -> ExitStatus:
    """Show what changed between two cubins or containers, bit for bit. By default any change exits with 1.

    Example: sass2mlir diff old/libfoo.so new/libfoo.so --max-registers +8 --max-spills +0 --max-size +5%
    """
    from sass2mlir.diff import report
    from sass2mlir.diff.document import diff_document
    from sass2mlir.diff.files import compare
    from sass2mlir.diff.limits import parse_policy

    policy = parse_policy({figure: limits[figure] for figure in _FIGURES}, fail_on)
    options.require_report("--html", html, a, b)
    old, new = _selections(a, b, kernel, against)
    is_whole = kernel is None and against is None
    with working(max(old.sizes, new.sizes, key=len), jobs, None) as (executor, progress):
        found = compare(
            old, new, is_whole=is_whole, by_name=against is None, executor=executor, progress=progress
        )
    judgement = policy.judge(found)
    if html:
        from sass2mlir.pages.diff import write_diff_page

        write_diff_page(html, a, b, found, judgement)
    if as_json:
        print(json.dumps(diff_document(found, judgement, with_instructions=not summary)))
    else:
        for line in report.lines(found, judgement, None if summary else context):
            terminal.show(line, _COLOURS.get(line[:1]))
    return _STATUSES[judgement.outcome]


def _selections(a: Path, b: Path, glob: str | None, against: str | None) -> "tuple[Selection, Selection]":
    from sass2mlir.diff.files import with_callees
    from sass2mlir.pipeline.selection import choose, matching

    if against is not None:
        old, new = choose(a, glob), choose(b, against)
        for side, option in ((old, "--kernel"), (new, "--against")):
            if (count := len(side.choices)) != 1:
                raise BadInputError(f"{side.path}: {option} must choose one kernel here, and leaves {count}")
    else:
        old, new = choose(a), choose(b)
        if glob is None:
            return old, new
        if not (names := matching((choice.name for side in (old, new) for choice in side.choices), glob)):
            raise BadInputError(f"no kernel of either file matches '{glob}'")
        old, new = old.only(names), new.only(names)
    return with_callees(old), with_callees(new)
