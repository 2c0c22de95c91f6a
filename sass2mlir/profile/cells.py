"""Figures as text, and rows of them as columns. A column that is empty in every row is left out."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from sass2mlir.pipeline.names import printable
from sass2mlir.profile.model import Measured, SourceLine

Row: TypeAlias = dict[str, str]  # by column
_WORDS = ("block", "bound", "instruction", "kernel", "line", "loop", "pipe", "stalls", " ")  # set to the left
_REASONS_SHOWN = 2


def aligned(rows: Sequence[Row]) -> Iterator[str]:
    columns = [name for name in (rows[0] if rows else ()) if any(row[name] for row in rows)]
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in columns}
    for row in ({name: name for name in columns}, *rows) if rows else ():
        cells = ((str.ljust if name in _WORDS else str.rjust)(row[name], widths[name]) for name in columns)
        yield "  ".join(cells).rstrip()


def figure(number: int) -> str:
    return f"{number:,}" if number else ""


def share(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if part and whole else ""


def reasons(measured: Measured, most: int = _REASONS_SHOWN) -> str:
    stalls = list(measured.stalls.items())[:most]
    return ", ".join(f"{printable(name)} {share(samples, measured.samples)}" for name, samples in stalls)


def spell_line(source: SourceLine | None) -> str:
    return f"{posixpath.basename(source.file)}:{source.line}" if source else ""
