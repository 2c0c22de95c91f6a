"""What several commands share: options, exit statuses and the progress display."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

if TYPE_CHECKING:
    from sass2mlir.binary.function import Function

_T = TypeVar("_T")


class ExitStatus(IntEnum):
    DONE = 0
    VIOLATED = 1
    BAD_INPUT = 2
    UNKNOWN = 3


def status_of(outcomes: Iterable[str]) -> ExitStatus:
    seen = set(outcomes)
    return (
        ExitStatus.VIOLATED
        if "violated" in seen
        else ExitStatus.UNKNOWN
        if "unknown" in seen
        else ExitStatus.DONE
    )


CubinPath = Annotated[Path, typer.Argument(metavar="IN", help="An sm_90 or sm_90a cubin.")]
OutputPath = Annotated[
    Path, typer.Option("-o", "--output", metavar="OUT", help="Replaced whole, or not at all.")
]
KernelGlob = Annotated[
    str | None, typer.Option("--kernel", metavar="GLOB", help="Only the kernels that match.")
]
BlocksFile = Annotated[
    Path | None, typer.Option("--launch", metavar="FILE", help="A launch file, which gives the block sizes.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Jobs = Annotated[int, typer.Option(metavar="N", min=1, help="Work on this many kernels at once.")]


def with_progress(results: Iterable[_T], functions: "Sequence[Function]") -> Iterator[_T]:
    """Pass on one result for each function, and on a long run tell standard error how far it is."""
    is_terminal = sys.stderr.isatty()
    pause = 0.5 if is_terminal else 5.0  # a log wants few lines
    total, done = sum(len(function.text) for function in functions), 0
    due, shown = time.monotonic() + max(pause, 2.0), False
    for count, (result, function) in enumerate(zip(results, functions, strict=True), start=1):
        done += len(function.text)
        if time.monotonic() >= due and count < len(functions):
            line = f"{count} of {len(functions)} kernels, {done / (total or 1):.0%} of the code"
            print(line, end="\r" if is_terminal else "\n", file=sys.stderr, flush=True)
            due, shown = time.monotonic() + pause, True
        yield result
    if shown and is_terminal:
        print("\x1b[K", end="", file=sys.stderr, flush=True)
