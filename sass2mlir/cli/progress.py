"""Progress on standard error, for runs that last."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from time import monotonic
from typing import TypeVar

from sass2mlir.cli.terminal import unguarded
from sass2mlir.pipeline.names import legible

_T = TypeVar("_T")


class Ticker:
    """Shows a line now and then, once the work has lasted two seconds."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._pause = 0.5 if self._is_terminal else 5.0  # a log wants few lines
        self._due, self._shown = monotonic() + max(self._pause, 2.0), False

    def show(self, line: str) -> None:
        if monotonic() >= self._due:
            end = "\x1b[K\r" if self._is_terminal else "\n"
            print(legible(line), end=end, file=unguarded(sys.stderr), flush=True)
            self._due, self._shown = monotonic() + self._pause, True

    def __enter__(self) -> "Ticker":
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown and self._is_terminal:
            print("\x1b[K", end="", file=unguarded(sys.stderr), flush=True)


@contextlib.contextmanager
def progress_over(sizes: Sequence[int], nouns: str = "kernels") -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the size of each piece of work that is done, in any order."""
    total, count, done = sum(sizes), 0, 0

    def advance(size: int) -> None:
        nonlocal count, done
        count, done = count + 1, done + size
        if count < len(sizes):
            ticker.show(f"{count} of {len(sizes)} {nouns}, {done / (total or 1):.0%} of the code")

    with Ticker() as ticker:
        yield advance


def with_progress(results: Iterable[_T], sizes: Sequence[int]) -> Iterator[_T]:
    """Pass on one result for each kernel."""
    with progress_over(sizes) as advance:
        for result, size in zip(results, sizes, strict=True):
            advance(size)
            yield result
