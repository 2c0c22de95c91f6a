"""The chosen kernels of a cubin or a container.

Every Hopper cubin is parsed before any work begins, so that a damaged one fails at once. Those of a large
library are then dropped, and parsed again in their turn.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sass2mlir.binary.cubin import Cubin, read_cubin
from sass2mlir.binary.function import Function
from sass2mlir.binary.identify import HEADER_BYTES, is_cubin
from sass2mlir.errors import BadInputError
from sass2mlir.pipeline.names import spellings

if TYPE_CHECKING:
    from sass2mlir.binary.containers.container import Container
    from sass2mlir.binary.containers.member import Member
    from sass2mlir.pipeline.holdings import Holdings

_BYTES_KEPT = 128 << 20


class Choice(NamedTuple):
    number: int  # among the cubin's functions
    name: str
    size: int


@dataclass(frozen=True, eq=False)
class Part:
    """One Hopper cubin."""

    choices: tuple[Choice, ...]
    member: "Member | None" = None  # None for a bare cubin
    digest: bytes = b""  # equal where two members hold the same
    kept: Cubin | None = field(default=None, repr=False)

    @property
    def label(self) -> str | None:
        return self.member.label if self.member else None

    @property
    def size(self) -> int:
        return sum(choice.size for choice in self.choices)

    def cubin(self) -> Cubin:
        if self.kept:
            return self.kept
        assert self.member
        return self.member.parse()

    def functions(self) -> list[Function]:
        functions = self.cubin().functions
        return [functions[choice.number] for choice in self.choices]


@dataclass(frozen=True, eq=False)
class Selection:
    path: Path | None  # None for a cubin in memory
    parts: tuple[Part, ...]  # in a container, only those with a chosen kernel
    container: "Container | None" = None

    @property
    def choices(self) -> list[Choice]:
        return [choice for part in self.parts for choice in part.choices]

    @property
    def sizes(self) -> list[int]:
        return [choice.size for choice in self.choices]

    @property
    def holdings(self) -> "Holdings | None":
        if not self.container:
            return None
        from sass2mlir.pipeline.holdings import Holdings

        passed = tuple(member for member in self.container.members if not member.is_hopper_cubin)
        return Holdings(str(self.container.format), len(self.container.hopper_cubins), passed)

    def sole_part(self) -> Part:
        """For what works on one cubin at a time."""
        if (count := len({part.digest for part in self.parts})) != 1:
            raise BadInputError(
                f"{self.path}: the chosen kernels are in {count} cubins, and this takes one: "
                "narrow --kernel, or take a cubin out with `sass2mlir list --extract FOLDER`"
            )
        return self.parts[0]

    def only(self, names: Collection[str]) -> "Selection":
        parts = (replace(p, choices=tuple(c for c in p.choices if c.name in names)) for p in self.parts)
        return replace(self, parts=tuple(part for part in parts if part.choices or not part.member))


def choose(source: Path | Cubin, glob: str | None = None) -> Selection:
    selection = _everything(source)
    if glob is None:
        return selection
    names = [choice.name for choice in selection.choices]
    if not (chosen := matching(names, glob)):
        kind = selection.container.format if selection.container else "cubin"
        raise BadInputError(f"none of the {kind}'s {len(names)} kernels matches '{glob}'")
    return selection.only(chosen)


def matching(names: Iterable[str], glob: str) -> set[str]:
    """By their mangled names. Only if none of those matches, by what C++ calls them."""
    distinct = set(names)
    return {name for name in distinct if fnmatchcase(name, glob)} or {
        name for name in distinct if any(text == glob or fnmatchcase(text, glob) for text in spellings(name))
    }


def _everything(source: Path | Cubin) -> Selection:
    if isinstance(source, Cubin):
        return Selection(None, (Part(_choices(source), kept=source),))
    if not may_be_container(source):
        return replace(_everything(read_cubin(source)), path=source)
    from sass2mlir.binary.containers.container import Format, open_container
    from sass2mlir.pipeline.holdings import describe

    container = open_container(source)
    if container.format is Format.CUBIN:
        return replace(_everything(read_cubin(source)), path=source)
    if not container.hopper_cubins:
        held = (
            f"readable Hopper cubin, only {describe(container.members)}"
            if container.members
            else "device code"
        )
        raise BadInputError(f"{source}: the {container.format} holds no {held}")
    return Selection(source, tuple(part for part in _parts(container) if part.choices), container)


def may_be_container(path: Path) -> bool:
    """A bare cubin is spared the import of the containers. A pipe can only be read once."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return not is_cubin(file.read(HEADER_BYTES))
    except OSError:
        return False


def _parts(container: "Container") -> Iterator[Part]:
    import hashlib

    is_small = sum(member.size for member in container.hopper_cubins) <= _BYTES_KEPT
    seen: dict[bytes, Part] = {}
    for member in container.hopper_cubins:
        digest = hashlib.sha256(member.stored()).digest() + f"{member.compression} {member.size}".encode()
        if digest not in seen:
            cubin = member.parse()
            seen[digest] = Part(_choices(cubin), member, digest, cubin if is_small else None)
        yield replace(seen[digest], member=member)


def _choices(cubin: Cubin) -> tuple[Choice, ...]:
    return tuple(Choice(number, each.name, len(each.text)) for number, each in enumerate(cubin.functions))
