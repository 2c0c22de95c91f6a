"""The page of `profile`."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sass2mlir.binary.function import Function
from sass2mlir.diff.code import length_of
from sass2mlir.pages.code import one_side
from sass2mlir.pages.page import Entry, Page, table
from sass2mlir.pipeline.documents import Document
from sass2mlir.pipeline.names import counted
from sass2mlir.pipeline.selection import Part, Selection
from sass2mlir.profile.cells import Row, reasons, spell_line
from sass2mlir.profile.costs import ISSUE
from sass2mlir.profile.model import Basis, Instruction, KernelProfile, Traffic
from sass2mlir.profile.tables import SAMPLES, Tables, top_of
from sass2mlir.profile.text import report

_OFFSET = re.compile(r"([0-9a-f]{4,})(-[0-9a-f]+)?")


class ProfilePage:
    """It keeps only what it shows, since a library's profiles would not fit in memory together."""

    def __init__(self, selection: Selection, top: int) -> None:
        self._selection, self._top, self._entries = selection, top, list[Entry]()
        self._functions_in = functools.lru_cache(maxsize=1)(Part.functions)

    def watch(self, profiles: Iterable[KernelProfile]) -> Iterator[KernelProfile]:
        for profile in profiles:
            self._entries.append(self._entry(profile))
            yield profile

    def write(self, path: Path) -> None:
        assert self._selection.path
        holdings = self._selection.holdings
        summary = [counted(len(self._entries), "profile"), "cycles are estimates"]
        summary += holdings.lines() if holdings else ()
        Page("profile", (self._selection.path,), "", summary, self._entries).write(path)

    def _entry(self, profile: KernelProfile) -> Entry:
        _name, *facts = itertools.takewhile(bool, report([profile], self._top))
        body = {
            "facts": [line.split(maxsplit=1) for line in facts],
            "bars": {"title": "Pipes, in estimated cycles", "values": list(profile.totals.pipes.items())},
            "rankings": _rankings(profile, self._top),
        }
        entry = Entry(profile.name, profile.member, profile.basis, body)
        if not (function := self._function(profile)):
            return entry
        own = [each for each in profile.instructions if each.function == profile.name][: length_of(function)]
        code = functools.partial(one_side, function, **_annotations(profile, own))
        return entry._replace(instructions=len(own), code=code)

    def _function(self, profile: KernelProfile) -> Function | None:
        for part in (each for each in self._selection.parts if profile.member in (None, each.label)):
            for place, choice in enumerate(part.choices):
                if choice.name == profile.name:
                    return self._functions_in(part)[place]
        return None


def _rankings(profile: KernelProfile, top: int) -> list[Document]:
    """What was measured comes first."""
    rankings = sorted(Tables(profile).rankings().items(), key=lambda ranking: ranking[0] != SAMPLES)
    return [_table(*top_of(title, rows, top)) for title, rows in rankings if rows]


def _table(title: str, rows: list[Row]) -> Document:
    head = [name for name in rows[0] if any(row[name] for row in rows)]
    places = (_OFFSET.fullmatch(row[head[0]].strip()) for row in rows)
    offsets = [place and int(place[1], 16) for place in places]
    return table(title, head, [[row[name] for name in head] for row in rows], offsets)


def _annotations(profile: KernelProfile, own: Sequence[Instruction]) -> Document:
    """Heat is Nsight Compute's samples if there are any, and else the cycles that were issued."""
    is_static = profile.basis is Basis.STATIC
    columns = {
        "runs": [each.counts.warps * (not is_static) for each in own],
        "conflicts": [_excess(each.counts.wavefronts) for each in own],
        "scattered": [_excess(each.counts.sectors) for each in own],
        "bank cycles": [each.bank_cycles for each in own],
        "samples": [each.measured.samples if each.measured else 0 for each in own],
    }
    heat = columns["samples"] if any(columns["samples"]) else [each.pipes.get(ISSUE, 0) for each in own]
    return {
        "columns": [{"name": name, "values": values} for name, values in columns.items() if any(values)],
        "heat": heat if not is_static or any(columns["samples"]) else None,
        "heatName": "samples" if any(columns["samples"]) else "issue",
        "remarks": list(map(_remark, own)),
    }


def _excess(traffic: Traffic | None) -> int:
    return max(traffic.excess, 0) if traffic else 0


def _remark(each: Instruction) -> str:
    stalls = reasons(each.measured) if each.measured else ""
    return "  ".join(filter(None, [spell_line(each.source), "a spill" * each.is_spill, stalls]))
