"""Progress on standard error, for runs that last."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from time import monotonic
from typing import TypeVar

from sass2mlir.binary.function import Function

_T = TypeVar("_T")


def with_progress(results: Iterable[_T], functions: Sequence[Function]) -> Iterator[_T]:
    """Pass on one result for each function, and on a long run tell standard error how far it is."""
    is_terminal = sys.stderr.isatty()
    pause = 0.5 if is_terminal else 5.0  # a log wants few lines
    total, done = sum(len(function.text) for function in functions), 0
    due, shown = monotonic() + max(pause, 2.0), False
    for count, (result, function) in enumerate(zip(results, functions, strict=True), start=1):
        done += len(function.text)
        if monotonic() >= due and count < len(functions):
            line = f"{count} of {len(functions)} kernels, {done / (total or 1):.0%} of the code"
            print(line, end="\r" if is_terminal else "\n", file=sys.stderr, flush=True)
            due, shown = monotonic() + pause, True
        yield result
    if shown and is_terminal:
        print("\x1b[K", end="", file=sys.stderr, flush=True)
