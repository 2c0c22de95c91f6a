"""What a container holds, counted by kind and architecture, since a library may have thousands of members."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from sass2mlir.pipeline.names import counted

if TYPE_CHECKING:
    from sass2mlir.binary.containers.member import Member

_NOUNS = {"cubin": "cubin", "ptx": "PTX file", "lto-ir": "LTO file"}


class Holdings(NamedTuple):
    """A container, as its reports speak of it."""

    format: str
    hopper_cubins: int
    passed: "tuple[Member, ...]"  # all the other members

    @property
    def unread(self) -> list[str]:
        """The labels of the Hopper cubins that are stored in an unknown way. Nothing is proved of them."""
        return [
            member.label
            for member in self.passed
            if member.kind == "cubin" and member.architecture in ("sm_90", "sm_90a")
        ]

    def lines(self) -> list[str]:
        rest = f"; passed through untouched: {describe(self.passed)}" if self.passed else ""
        unread = [f"{label} is unknown: it is neither plain, LZ4 nor zstd" for label in self.unread]
        return [f"{self.format} with {counted(self.hopper_cubins, 'Hopper cubin')}{rest}", *unread]

    def document(self) -> dict[str, object]:
        return {
            "format": self.format,
            "hopper_cubins": self.hopper_cubins,
            "passed_through": tally_document(self.passed),
            "unread": self.unread,
        }


def describe(members: "Iterable[Member]") -> str:
    """Such as `3 cubins (2 sm_80, 1 sm_100), 1 PTX file (1 sm_90)`."""
    kinds: dict[str, dict[str, int]] = {}
    for (kind, architecture), count in _tally(members):
        kinds.setdefault(kind, {})[architecture] = count
    return ", ".join(_phrase(_NOUNS.get(kind, "other member"), counts) for kind, counts in kinds.items())


def tally_document(members: "Iterable[Member]") -> list[dict[str, object]]:
    return [
        {"kind": kind, "architecture": architecture, "count": count}
        for (kind, architecture), count in _tally(members)
    ]


def _phrase(noun: str, counts: dict[str, int]) -> str:
    each = (f"{count} {name}" if len(counts) > 1 else name for name, count in counts.items())
    return f"{counted(sum(counts.values()), noun)} ({', '.join(each)})"


def _tally(members: "Iterable[Member]") -> list[tuple[tuple[str, str], int]]:
    def order(key: tuple[str, str]) -> tuple[str, int, str]:
        return key[0], int(re.sub(r"\D", "", key[1]) or 0), key[1]

    counts = Counter((str(member.kind), member.architecture) for member in members)
    return [(key, counts[key]) for key in sorted(counts, key=order)]
