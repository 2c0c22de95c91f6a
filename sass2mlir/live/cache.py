"""Bytes on disk, by a key. Whatever goes wrong with it is a miss, and costs only time."""

import contextlib
import functools
import hashlib
import json
import os
from pathlib import Path

import zstandard

import sass2mlir
from sass2mlir.binary.publish import write_atomically
from sass2mlir.errors import BadInputError
from sass2mlir.folders import cache_folder

FOLDER_VARIABLE = "SASS2MLIR_REWRITE_CACHE"
MAX_BYTES = 1 << 30
_HEADER = b"sass2mlir rewrite, version 1\n"
_SUFFIX = ".rewrite"
_DIGEST_BYTES = 32


def key_of(*facts: object) -> str:
    """Of plain data, and of the tool that works on it."""
    return hashlib.sha256(json.dumps([tool_digest(), _plugins_digest(), *facts]).encode()).hexdigest()


@functools.cache
def _plugins_digest() -> str:
    from sass2mlir.authoring.plugins import installed_digest

    return installed_digest()


@functools.cache
def tool_digest() -> str:
    """Of the package's code and tables, since its version number stays the same from commit to commit."""
    root, digest = Path(sass2mlir.__file__).parent, hashlib.sha256()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for path in (Path(folder, name) for name in sorted(names)):
            if path.suffix == ".py" or path.parent.name == "data":
                digest.update(f"{path.relative_to(root)}\0".encode())
                digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


class Cache:
    """An entry is a header, a SHA-256 of its key and its body, and the body, compressed."""

    def __init__(self) -> None:
        self._folder = Path(os.environ.get(FOLDER_VARIABLE) or cache_folder()).absolute()

    def read(self, key: str) -> bytes | None:
        path = self._folder / f"{key}{_SUFFIX}"
        try:
            entry = path.read_bytes()
        except OSError:
            return None
        body = entry[len(_HEADER) + _DIGEST_BYTES :]
        if entry != _entry(key, body):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # so that it is among the last to be dropped
        return zstandard.decompress(body)

    def write(self, key: str, data: bytes) -> None:
        with contextlib.suppress(OSError, BadInputError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # what it holds will be run
            write_atomically(self._folder / f"{key}{_SUFFIX}", _entry(key, zstandard.compress(data)))
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        entries = [(path.stat(), path) for path in self._folder.glob(f"*{_SUFFIX}")]
        size = 0
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            size += status.st_size
            if size > MAX_BYTES:
                path.unlink(missing_ok=True)


def _entry(key: str, body: bytes) -> bytes:
    return _HEADER + hashlib.sha256(key.encode() + body).digest() + body
