"""The one way to the terminal. Files, launches and kernels may hold any bytes, and none of them is obeyed."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO, cast

import click

from sass2mlir.pipeline.names import legible

_SUSPECT = re.compile(r"[^\n\t -~]+")


class _Guard:
    """A text stream that spells out escape sequences, control characters and changes of direction."""

    def __init__(self, stream: TextIO) -> None:
        self.unguarded = stream

    def write(self, text: str) -> int:
        self.unguarded.write(_SUSPECT.sub(lambda match: legible(match[0]), text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unguarded, name)


class _Outliving(_Guard):
    """It drops what is written once its reader has gone."""

    is_broken = False

    def write(self, text: str) -> int:
        self._attempt(super().write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self.unguarded.flush)

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            if not self.is_broken:
                action(*arguments)
        except BrokenPipeError:
            self.is_broken = True


@contextlib.contextmanager
def guarded() -> Iterator[None]:
    """For the whole of a command, so that no single `print` has to remember."""
    out, err = (cast(TextIO, _Guard(unguarded(stream))) for stream in (sys.stdout, sys.stderr))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        yield


@contextlib.contextmanager
def outliving_the_reader() -> Iterator[None]:
    """For work that prints as it goes and then writes a file. `| head` ends the command only afterwards."""
    out = _Outliving(unguarded(sys.stdout))
    with contextlib.redirect_stdout(cast(TextIO, out)):
        yield
    if out.is_broken:
        raise BrokenPipeError


def unguarded(stream: TextIO) -> TextIO:
    """For our own escape sequences. Any text that goes with them has to be `legible` already."""
    return cast(TextIO, getattr(stream, "unguarded", stream))


def show(line: str, colour: str | None) -> None:
    if colour and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        print(click.style(legible(line), fg=colour), file=unguarded(sys.stdout))
    else:
        print(line)
