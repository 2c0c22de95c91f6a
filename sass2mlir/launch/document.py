"""JSON whose every value knows its place, so that each complaint can name it."""

import difflib
import enum
import json
import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypeVar

from sass2mlir.errors import BadInputError

MAX_FILE_SIZE = 16 << 20
_Choice = TypeVar("_Choice", bound=enum.StrEnum)


class Pairs(list[tuple[str, object]]):
    """An object's members as written: a dict would swallow a repeated key."""


@dataclass(frozen=True, slots=True)
class Node:
    value: object
    file: Path
    place: str = ""

    def fail(self, cause: str) -> NoReturn:
        raise BadInputError(": ".join(filter(None, (str(self.file), self.place, cause))))

    def expected(self, what: str) -> NoReturn:
        self.fail(f"expected {what}, found {_describe(self.value)}")

    @property
    def is_object(self) -> bool:
        return isinstance(self.value, Pairs)

    def members(self) -> dict[str, "Node"]:
        if not isinstance(self.value, Pairs):
            self.expected("an object")
        members = {}
        for key, value in self.value:
            if key in members:
                self.fail(f"the key {_describe(key)} appears twice")
            members[key] = Node(value, self.file, f"{self.place}.{key}" if self.place else key)
        return members

    def fields(self, required: Collection[str], optional: Collection[str] = ()) -> dict[str, "Node"]:
        members, known = self.members(), [*required, *optional]
        for key in members:
            if key not in known:
                self.fail(f"unknown key {_describe(key)} ({_hint(key, known)})")
        for key in required:
            if key not in members:
                self.fail(f'the key "{key}" is missing')
        return members

    def items(self) -> list["Node"]:
        if type(self.value) is not list:
            self.expected("a list")
        return [Node(item, self.file, f"{self.place}[{index}]") for index, item in enumerate(self.value)]

    def integer(self, lowest: int, highest: int) -> int:
        value = self.value
        # Scripts write 4096 / 256 as 16.0. From 2**53 on, a float may not be the integer that was written.
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            value = int(value)
        if type(value) is not int or not lowest <= value <= highest:
            self.expected(f"an integer from {lowest} to {highest}")
        return value

    def number(self) -> float:
        if isinstance(self.value, bool) or not isinstance(self.value, int | float):
            self.expected("a number")
        return self.value

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            self.expected("true or false")
        return self.value

    def text(self) -> str:
        if not isinstance(self.value, str) or not self.value or not self.value.isprintable():
            self.expected("a string of printable characters")
        return self.value

    def choice(self, choices: type[_Choice]) -> _Choice:
        if self.value not in list(choices):
            self.expected(f"one of {', '.join(choices)}")
        return choices(self.text())

    def require_version(self, known: int) -> None:
        """Another version may have other keys, so its number is the first thing to complain about."""
        version = self.members().get("version")
        if version and (version.value is True or version.value != known):
            version.expected(f"{known}, the only version that this release reads")


def read_document(path: Path, kind: str = "launch file") -> Node:
    nowhere = Node(None, path)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        nowhere.fail(f"cannot read the {kind}: {error.strerror}")
    if len(data) > MAX_FILE_SIZE:
        nowhere.fail(f"a {kind} may hold {MAX_FILE_SIZE >> 20} MiB at most")
    return parse_document(data, path, kind)


def parse_document(data: bytes, path: Path, kind: str) -> Node:
    nowhere = Node(None, path)
    try:
        # Given bytes, json tells UTF-8, UTF-16 and UTF-32 apart, with or without a byte order mark.
        return Node(json.loads(data, object_pairs_hook=Pairs, parse_float=_finite, parse_int=_short), path)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            nowhere.fail(f"the {kind} is empty")
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        nowhere.fail(f"line {error.lineno}, column {error.colno}: not valid JSON: {cause}")
    except UnicodeDecodeError as error:
        nowhere.fail(f"byte {error.start}: not UTF-8 or UTF-16 text, so not a {kind}")
    except OverflowError as error:
        nowhere.fail(f"the number {_shorten(str(error))} is out of range")
    except RecursionError:
        nowhere.fail(f"nested too deeply for a {kind}")


def _finite(literal: str) -> float:
    if math.isinf(value := float(literal)):
        raise OverflowError(literal)
    return value


def _short(literal: str) -> int:
    _finite(literal)
    return int(literal)


def _describe(value: object) -> str:
    if isinstance(value, list):
        return "an object" if isinstance(value, Pairs) else f"a list of {len(value)}"
    return _shorten(json.dumps(value))


def _shorten(text: str) -> str:
    return text if len(text) <= 40 else f"{text[:37]}..."


def _hint(key: str, known: list[str]) -> str:
    close = difflib.get_close_matches(key[:40].lower(), known, n=1)
    return f'did you mean "{close[0]}"?' if close else f"known here: {', '.join(known)}"
