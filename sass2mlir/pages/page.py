"""The page itself: its data as JSON, and the script and style that show it.

The script builds elements and sets their text, so no name is ever parsed as markup. Each kernel's code is
parsed only when that kernel is opened.
"""

import base64
import hashlib
import html
import json
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from sass2mlir.binary.publish import write_atomically
from sass2mlir.pipeline.documents import Document
from sass2mlir.pipeline.names import demangled, legible, placed
from sass2mlir.version import version

_SCRIPTS = (
    "dom",
    "timeline",
    "evidence",
    "pressure",
    "graph",
    "listing",
    "explorer",
    "kernel",
    "sidebar",
    "app",
)
_STYLES = ("page", "timeline", "code")
# Instructions in a page: in all, and up to which kernels with nothing to report are listed too.
_MOST_INSTRUCTIONS, _MOST_QUIET_INSTRUCTIONS = 400_000, 60_000
_GRAVEST_FIRST = (
    *("failed", "violated", "unknown", "refused", "changed", "rewritten", "added", "removed"),
    *("measured", "emulated", "sampled", "static", "warned"),
)


class Entry(NamedTuple):
    """A kernel. `body` has the parts that `kernelView` shows, in data/kernel.js."""

    name: str
    member: str | None
    status: str
    body: Document
    instructions: int = 0
    code: Callable[[], Document] | None = None

    @property
    def rank(self) -> int:
        return (*_GRAVEST_FIRST, self.status).index(self.status)


class Page(NamedTuple):
    command: str
    files: Sequence[Path]
    outcome: str
    summary: Sequence[str]
    entries: Sequence[Entry]
    evidence: Sequence[Document] = ()  # the entries name these by number, since a library repeats them
    tables: Sequence[Document] = ()  # about no single kernel

    def write(self, path: Path) -> None:
        write_atomically(path, (piece.encode() for piece in self._pieces()))

    def _pieces(self) -> Iterator[str]:
        entries = sorted(self.entries, key=lambda entry: entry.rank)
        title = f"sass2mlir {self.command} {' '.join(path.name for path in self.files)}"
        script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
        style = "\n".join(_asset(f"{name}.css") for name in _STYLES)
        policy = (
            f"default-src 'none'; script-src '{_digest(script)}'; style-src '{_digest(style)}'; img-src data:"
        )
        plain = [
            *self.summary,
            "",
            *(f"{each.status:<10} {placed(each.name, each.member)}" for each in entries),
        ]
        text = html.escape("\n".join(map(legible, plain)))
        yield (
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f'<title>{html.escape(legible(title))}</title>\n<link rel="icon" href="data:,">\n'
            f"<style>{style}</style>\n"
            f'<div id="app"><pre id="plain">{text}\n\nThe rest of this page needs JavaScript.</pre></div>\n'
        )
        listed = 0
        for number, entry in enumerate(entries):
            most = _MOST_INSTRUCTIONS if entry.status in _GRAVEST_FIRST else _MOST_QUIET_INSTRUCTIONS
            if entry.code and (listed + entry.instructions <= most or not number):
                listed += entry.instructions
                yield _embedded(f"code-{number}", entry.code())
        yield _embedded("report", self._report(entries))
        yield f"<script>{script}</script>\n</html>\n"

    def _report(self, entries: Sequence[Entry]) -> Document:
        kernels = [
            {"name": each.name, "title": demangled(each.name), "member": each.member, "status": each.status}
            | {"hasCode": bool(each.code), **each.body}
            for each in entries
        ]
        report = {key: getattr(self, key) for key in ("command", "outcome", "summary", "evidence", "tables")}
        return report | {"files": list(map(str, self.files)), "kernels": kernels, "version": version()}


def table(
    title: str, head: Sequence[str], rows: Sequence[Sequence[object]], offsets: Sequence[int | None] = ()
) -> Document:
    """With `offsets`, each row leads to its instruction."""
    return {"title": title, "head": head, "rows": rows, "offsets": offsets}


def _embedded(id: str, document: Document) -> str:
    # With no `<` in it, nothing can end the element.
    text = json.dumps(_legible(document), separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json" id="{id}">{text}</script>\n'


def _legible(value: Any) -> Any:
    if isinstance(value, str):
        return legible(value)
    if isinstance(value, dict):
        return {key: _legible(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [each if isinstance(each, int) else _legible(each) for each in value]
    return value


def _asset(name: str) -> str:
    return files(__package__).joinpath("data", name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
