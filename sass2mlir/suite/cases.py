"""The cases that a user asks for, in a TOML file or on the command line."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from sass2mlir.errors import BadInputError
from sass2mlir.launch.document import MAX_FILE_SIZE, Node, Pairs
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import Launch, buffers_of, select
from sass2mlir.launch.sidecar.reading import is_launch_file
from sass2mlir.suite.limits import LIMIT_KEYS, Limits, read_limits
from sass2mlir.suite.model import legible

VERSION = 1
_KEYS = ("input", "launch", "kernel", "passes", "numerics", "rewritten", "poison", "unwritten", *LIMIT_KEYS)


@dataclass(frozen=True, slots=True)
class Request:
    name: str
    source: Path
    launch_file: Path
    launches: tuple[Launch, ...]
    passes: str | None  # None is the default ones
    numerics: str | None  # None is exact, or what the sidecar of `rewritten` grants
    rewritten: Path | None
    poison: tuple[str, ...]  # globs of the buffers that are outputs, whatever the launch file fills them with
    unwritten: tuple[str, ...]  # globs of those that the original may leave as poison
    limits: Limits

    @property
    def files(self) -> list[Path]:
        sources = (buffer.source for buffer in buffers_of(self.launches))
        return [
            each
            for each in (self.source, self.launch_file, self.rewritten, *sources)
            if isinstance(each, Path)
        ]


def read_requests(path: Path) -> list[Request]:
    root = _read_toml(path)
    root.require_version(VERSION)
    defaults = root.fields(("version", "case"), _KEYS)
    listed, requests = defaults.pop("case"), dict[str, Request]()
    for node in listed.items():
        own = node.fields((), ("name", *_KEYS))
        # A case that brings its own rewrite has no use for the file's passes.
        shared = {key: value for key, value in defaults.items() if key != "passes" or "rewritten" not in own}
        for request in _requests(node, shared | own, path.parent):
            if requests.setdefault(request.name, request) is not request:
                node.fail(f'two cases are called {request.name!r}: give each a "name"')
    if not requests:
        listed.fail("there is no case")
    return list(requests.values())


def single_request(source: Path, options: Mapping[str, object]) -> list[Request]:
    """`options` has the keys of a case, and paths that are relative to the working directory."""
    fields = {
        key: Node(_as_json(value), source, f"--{key.replace('_', '-')}") for key, value in options.items()
    }
    return list(_requests(Node(None, source), fields | {"input": Node(str(source), source)}, Path()))


def _requests(node: Node, fields: Mapping[str, Node], base: Path) -> Iterator[Request]:
    paths = {key: _existing(fields[key], base) for key in ("input", "launch", "rewritten") if key in fields}
    if "input" not in paths:
        node.fail('the key "input" is missing')
    if "rewritten" in fields and "passes" in fields:
        node.fail('a case has "passes" or "rewritten", not both')
    source, glob = paths["input"], fields["kernel"].text() if "kernel" in fields else "*"
    name = fields["name"].text() if "name" in fields else legible(Path(os.path.abspath(source)).stem)
    if source.is_dir():
        if misplaced := fields.keys() & {"launch", "rewritten", "poison"}:
            fields[min(misplaced)].fail("it needs one cubin as the input, not a folder")
        pairs = {f"{name}/{legible(pair[0].stem)}": pair for pair in _captured(source, glob)}
    else:
        pairs = {name: (source, paths.get("launch") or _launch_file_beside(node, source))}
    for name, (cubin, launch_file) in pairs.items():
        yield Request(
            name,
            cubin,
            launch_file,
            select(read_launches(launch_file), glob),
            ",".join(_words(fields["passes"])) if "passes" in fields else None,
            ",".join(_words(fields["numerics"])) if "numerics" in fields else None,
            paths.get("rewritten"),
            _words(fields["poison"]) if "poison" in fields else (),
            # A capture poisons all that was allocated during the call, padding and unused scratch too.
            _words(fields["unwritten"]) if "unwritten" in fields else ("*",) * source.is_dir(),
            read_limits(fields),
        )


def _existing(node: Node, base: Path) -> Path:
    if not os.path.exists(path := base / node.text()):
        node.fail(f"there is no file {path}")
    return path


def _launch_file_beside(node: Node, cubin: Path) -> Path:
    if not os.path.isfile(path := cubin.with_suffix(".json")):
        node.fail(f'no "launch" is given, and there is no {path}')
    return path


def _captured(folder: Path, glob: str) -> list[tuple[Path, Path]]:
    """A saved capture is launch files, each beside the cubin of its name."""
    files = [file for file in sorted(folder.glob("*.json")) if _is_half_a_pair(file)]
    files = [file for file in files if any(fnmatchcase(each.kernel, glob) for each in read_launches(file))]
    if not files:
        raise BadInputError(f"{folder} has no launch file with a kernel that matches {glob!r}")
    for file in files:
        if not file.with_suffix(".cubin").exists():
            raise BadInputError(f'{file} has no cubin beside it ("kernel" chooses among the launches)')
    return [(file.with_suffix(".cubin"), file) for file in files]


def _is_half_a_pair(file: Path) -> bool:
    return file.with_suffix(".cubin").exists() or is_launch_file(file)


def _words(node: Node) -> tuple[str, ...]:
    return tuple(map(Node.text, node.items())) if type(node.value) is list else (node.text(),)


def _read_toml(path: Path) -> Node:
    nowhere = Node(None, path)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_SIZE + 1)
        if len(data) > MAX_FILE_SIZE:
            nowhere.fail(f"a file of cases may hold {MAX_FILE_SIZE >> 20} MiB at most")
        return Node(_as_json(tomllib.loads(data.decode("utf-8-sig"))), path)
    except OSError as error:
        nowhere.fail(f"cannot read it: {error.strerror}")
    except UnicodeDecodeError as error:
        nowhere.fail(f"byte {error.start}: not UTF-8, as TOML must be")
    except ValueError as error:
        nowhere.fail(f"not valid TOML: {error}")
    except RecursionError:
        nowhere.fail("nested too deeply")


def _as_json(value: object) -> object:
    """As `Node` takes it. JSON has no dates, and no key here takes one."""
    if isinstance(value, dict):
        return Pairs((key, _as_json(member)) for key, member in value.items())
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    return value if isinstance(value, str | int | float) else str(value)
