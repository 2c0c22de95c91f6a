"""The cubins in the files that this process has mapped, through an index on disk.

The index only narrows the search, since whatever it names is read and examined.
"""

import contextlib
import functools
import hashlib
import json
import mmap
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from sass2mlir.binary.containers.container import open_container
from sass2mlir.binary.containers.member import Member
from sass2mlir.binary.identify import HEADER_BYTES, is_host_elf
from sass2mlir.binary.outline import Outline
from sass2mlir.binary.publish import write_atomically
from sass2mlir.errors import BadInputError
from sass2mlir.folders import cache_folder
from sass2mlir.runtime.capturing.finding.process import mapped_files

_VERSION = 1
_LINKED_AWAY = "__nv_relfatbin"  # the inputs of a device link, which never run


class Library:
    def __init__(self, path: Path, identity: str) -> None:
        self.path, self._identity = path, identity
        self._index_file = cache_folder() / "libraries" / f"{_digest(str(path))}.json"
        self._index = self._read_index()  # a cubin's label, to the digests of its kernels' names

    @property
    def is_indexed(self) -> bool:
        return self._index is not None

    def may_hold(self, name: str) -> bool:
        """Without an index: whether the name is there as text, as host code needs it to find a kernel."""
        if self._index is not None:
            return bool(self._labels(name))
        with (
            contextlib.suppress(OSError, ValueError),
            self.path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            return data.find(name.encode() + b"\0") >= 0
        return False

    def defining(self, name: str) -> list[Member]:
        if self._index is None:
            self._index = {label: _digests(member) for label, member in self._members.items()}
            self._write_index()
        return [self._members[label] for label in self._labels(name) if label in self._members]

    def _labels(self, name: str) -> list[str]:
        digest = _digest(name)
        return [label for label, digests in (self._index or {}).items() if digest in digests]

    @functools.cached_property
    def _members(self) -> dict[str, Member]:
        try:
            members = open_container(self.path).hopper_cubins
        except BadInputError:
            return {}
        return {member.label: member for member in members if member.section != _LINKED_AWAY}

    def _read_index(self) -> dict[str, str] | None:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            stored = json.loads(self._index_file.read_bytes())
            if (stored["version"], stored["identity"]) == (_VERSION, self._identity):
                return {label: str(digests) for label, digests in stored["cubins"].items()}
        return None

    def _write_index(self) -> None:
        stored = {"version": _VERSION, "identity": self._identity, "cubins": self._index}
        with contextlib.suppress(OSError, BadInputError):  # it only saves time
            self._index_file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._index_file, json.dumps(stored).encode())


def libraries() -> list[Library]:
    """The executable too. Those that are quick to ask come first."""
    return sorted(_opened(mapped_files()), key=lambda library: not library.is_indexed)


def _opened(paths: Iterable[Path]) -> Iterator[Library]:
    for path in paths:
        with contextlib.suppress(OSError), path.open("rb") as file:
            if is_host_elf(file.read(HEADER_BYTES)):
                status = os.fstat(file.fileno())
                yield _library(path, f"{status.st_ino} {status.st_size} {status.st_mtime_ns}")


_library = functools.cache(Library)


def _digests(member: Member) -> str:
    try:
        return " ".join(map(_digest, Outline(member.read()).kernels()))
    except BadInputError:
        return ""


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
