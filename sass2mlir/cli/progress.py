"""Progress on standard error, for runs that last."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from time import monotonic
from typing import TypeVar

from sass2mlir.binary.function import Function

_T = TypeVar("_T")


class Ticker:
    """Shows a line now and then, once the work has lasted two seconds."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._pause = 0.5 if self._is_terminal else 5.0  # a log wants few lines
        self._due, self._shown = monotonic() + max(self._pause, 2.0), False

    def show(self, line: str) -> None:
        if monotonic() >= self._due:
            print(line, end="\x1b[K\r" if self._is_terminal else "\n", file=sys.stderr, flush=True)
            self._due, self._shown = monotonic() + self._pause, True

    def __enter__(self) -> "Ticker":
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown and self._is_terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)


def with_progress(results: Iterable[_T], functions: Sequence[Function]) -> Iterator[_T]:
    """Pass on one result for each function, and on a long run tell standard error how far it is."""
    total, done = sum(len(function.text) for function in functions), 0
    with Ticker() as ticker:
        for count, (result, function) in enumerate(zip(results, functions, strict=True), start=1):
            done += len(function.text)
            if count < len(functions):
                ticker.show(f"{count} of {len(functions)} kernels, {done / (total or 1):.0%} of the code")
            yield result
