"""A catalogue on disk, so that one machine can build candidates and another can time them.

The contracts are not run again there. A hash binds each candidate to all that its proof depended on, which
guards against damage and mix-ups, but is no signature.
"""

import json
import lzma
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sass2mlir.binary.function import Function
from sass2mlir.binary.publish import require_writable, write_atomically
from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import Dimensions
from sass2mlir.launch.sidecar.model import digest
from sass2mlir.tuning.catalogue import Candidate, Catalogue, Entry, Failure
from sass2mlir.tuning.plain import from_plain, to_plain

VERSION = 1
MANIFEST = "manifest.json"
FUNCTIONS = "candidates.jsonl.xz"  # a line each, in the manifest's order


class _Listing(NamedTuple):
    passes: str
    sha256: str


class _Kernel(NamedTuple):
    name: str
    blocks: tuple[Dimensions, ...]
    is_inexact: bool
    candidates: tuple[_Listing, ...]
    duplicates: int
    refusals: tuple[Failure, ...]


class _Manifest(NamedTuple):
    version: int
    input_sha256: str
    numerics: tuple[str, ...]
    kernels: tuple[_Kernel, ...]

    def seal(self, kernel: _Kernel, passes: str, line: bytes) -> str:
        domain = (self.input_sha256, self.numerics, kernel.name, kernel.blocks, kernel.is_inexact, passes)
        return digest(json.dumps(domain).encode() + line)


def prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise BadInputError(f"cannot write {folder}: {error.strerror}") from None
    for name in (MANIFEST, FUNCTIONS):
        require_writable(folder / name)


def write_catalogue(folder: Path, catalogue: Catalogue, source: bytes) -> None:
    manifest = _Manifest(VERSION, digest(source), catalogue.numerics, ())
    kernels, lines = [], []
    for entry in catalogue.entries:
        kernel = _Kernel(entry.kernel, entry.blocks, entry.is_inexact, (), entry.duplicates, entry.refusals)
        listings = []
        for passes, function in entry.candidates:
            lines.append(json.dumps(to_plain(function)).encode())
            listings.append(_Listing(passes, manifest.seal(kernel, passes, lines[-1])))
        kernels.append(kernel._replace(candidates=tuple(listings)))
    prepare_folder(folder)
    write_atomically(folder / FUNCTIONS, lzma.compress(b"\n".join(lines), preset=1))
    document = to_plain(manifest._replace(kernels=tuple(kernels)))
    write_atomically(folder / MANIFEST, json.dumps(document, indent=1).encode() + b"\n")


def read_catalogue(folder: Path, source: bytes) -> Catalogue:
    try:
        manifest = _read_manifest(folder)
        if manifest.input_sha256 != digest(source):
            raise BadInputError(f"the candidates in {folder} were built from another cubin")
        lines = iter(lzma.decompress((folder / FUNCTIONS).read_bytes()).splitlines())
        return Catalogue(manifest.numerics, tuple(_entry(manifest, each, lines) for each in manifest.kernels))
    except OSError as error:
        raise BadInputError(f"cannot read {error.filename or folder}: {error.strerror}") from None
    except (ValueError, RecursionError, lzma.LZMAError) as error:
        raise BadInputError(f"{folder} is damaged: {error}") from None


def _read_manifest(folder: Path) -> _Manifest:
    document = json.loads((folder / MANIFEST).read_bytes())
    if isinstance(document, dict) and document.get("version") != VERSION:
        raise BadInputError(
            f"{folder / MANIFEST} is not of version {VERSION}, the only one that this release reads"
        )
    return from_plain(_Manifest, document)


def _entry(manifest: _Manifest, kernel: _Kernel, lines: Iterator[bytes]) -> Entry:
    candidates = []
    for passes, sha256 in kernel.candidates:
        line = next(lines, b"")
        if manifest.seal(kernel, passes, line) != sha256:
            raise ValueError(f"the candidate {passes!r} of {kernel.name!r} does not match its hash")
        candidates.append(Candidate(passes, from_plain(Function, json.loads(line))))
    made = tuple(candidates)
    return Entry(kernel.name, kernel.blocks, made, kernel.is_inexact, kernel.duplicates, kernel.refusals)
