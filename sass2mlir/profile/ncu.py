"""Reads what `ncu --page source --csv --print-source sass` prints: a table for each launch."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from sass2mlir.errors import BadInputError
from sass2mlir.profile.model import Counts, Measured, Traffic

_COMMAND = "ncu --page source --csv --print-source sass"
_SAMPLES = ("# Samples", "Warp Stall Sampling (All Samples)", "Warp Stall Sampling (All Cycles)")
_WARPS, _LANES = "Instructions Executed", "Thread Instructions Executed"
_ENABLED = "Predicated-On Thread Instructions Executed"
_WAVEFRONTS, _SECTORS = "L1 Wavefronts Shared", "L2 Theoretical Sectors Global"
_STALL = re.compile(r"stall_(\w+)")  # and not those that end in `(Not Issued)`
_ADDRESS = re.compile(r"(0x)?[0-9a-f]{1,16}", re.IGNORECASE)
# The locale chooses what stands between groups of digits. All the columns that are read hold integers.
_INTEGER = re.compile(r"\d{1,20}|\d{1,3}([,.'\s\u2019]\d{2,3}){0,6}[,.'\s\u2019]\d{3}")
_LONGEST_LINE = 1 << 17


class Row(NamedTuple):
    address: int
    text: str
    measured: Measured


class Table(NamedTuple):
    kernel: str  # as Nsight Compute spells it
    rows: list[Row]


def read_export(path: Path) -> list[Table]:
    try:
        with path.open("rb") as file:
            is_wide = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)  # PowerShell writes that
            tables = _tables(io.TextIOWrapper(file, "utf-16" if is_wide else "utf-8-sig", "replace"))
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from None
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from None
    if not tables:
        raise BadInputError(
            f"{path} has no table of instructions: write one with `{_COMMAND} --import REPORT`"
        )
    return tables


def _tables(file: TextIO) -> list[Table]:
    tables: list[Table] = []
    header: list[str] = []
    for number, cells in _records(file):
        if cells[0] == "Kernel Name" and cells[1:]:
            tables.append(Table(cells[1], []))
            header = []
        elif tables and "Address" in cells and "Source" in cells:
            header = cells
            if {_WARPS, *_SAMPLES}.isdisjoint(header):
                raise BadInputError(
                    "it has neither samples nor counts: profile with `--section SourceCounters`"
                )
        elif header and (tables[-1].rows or not _holds_units(header, cells)):
            try:
                tables[-1].rows.append(_row(header, cells))
            except BadInputError as error:
                raise BadInputError(f"line {number}: {error}") from None
    return [table for table in tables if table.rows]


def _holds_units(header: list[str], cells: list[str]) -> bool:
    """A row under the header may, and then it has no address."""
    return not any(cells[header.index("Address") :][:1])


def _records(file: TextIO) -> Iterator[tuple[int, list[str]]]:
    """ncu quotes every cell. Other lines are its own `==PROF==` ones, or the program's output."""
    for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), start=1):
        if "\0" in line or len(line) == _LONGEST_LINE:
            raise BadInputError(f"this is not CSV: write that with `{_COMMAND} --import REPORT`")
        if (line := line.lstrip("\ufeff")).startswith('"'):  # joined files have several marks
            yield number, next(csv.reader([line]))


def _row(header: list[str], cells: list[str]) -> Row:
    if len(cells) < len(header):
        raise BadInputError(f"it has {len(cells)} of the {len(header)} columns")
    values = dict(zip(header, cells, strict=False))
    if not _ADDRESS.fullmatch(values["Address"]):
        raise BadInputError(f"{values['Address'][:40]!r} is not an address")

    def number(column: str) -> int:
        if (text := values.get(column, "")) in ("", "-", "0", "n/a"):
            return 0
        if not _INTEGER.fullmatch(text):
            raise BadInputError(f"{text[:40]!r} under {column!r} is not a count")
        return int(re.sub(r"\D", "", text))

    def traffic(column: str) -> Traffic | None:
        actual = number(column)
        return Traffic(number(_WARPS), actual, number(f"{column} Ideal") or actual) if actual else None

    lanes = number(_LANES)
    enabled = number(_ENABLED) if _ENABLED in values else lanes
    counts = Counts(number(_WARPS), lanes, enabled, traffic(_WAVEFRONTS), traffic(_SECTORS))
    samples = next((number(column) for column in _SAMPLES if column in values), 0)
    reasons = filter(None, map(_STALL.fullmatch, header)) if samples else ()
    stalls = {reason[1]: number(reason[0]) for reason in reasons}
    measured = Measured(counts if _WARPS in values else None, samples, stalls)
    return Row(int(values["Address"], 16), values["Source"].strip(), measured)
