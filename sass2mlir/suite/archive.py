"""A suite is one ZIP file: a manifest, files named by their hashes, and the code that runs them.

The hashes guard against damage and mix-ups, and are no signature. `suite run` never runs the packed code.
"""

import hashlib
import json
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from sass2mlir.binary.publish import write_atomically
from sass2mlir.errors import BadInputError
from sass2mlir.launch.document import MAX_FILE_SIZE, Node, read_document
from sass2mlir.launch.sidecar.model import digest
from sass2mlir.suite.limits import LIMIT_KEYS, read_limits
from sass2mlir.suite.model import Case
from sass2mlir.version import version

VERSION = 1
MANIFEST = "suite.json"
MAX_SIZE = 64 << 30  # unpacked
MAX_FILES = 50_000

_FILES = "files/"
_FILE_NAME = re.compile(r"[0-9a-f]{64}\.(cubin|json|npy)")
_PARTS = ("original", "rewritten", "sidecar", "launches")
_LISTS = ("changed", "refusals", "unwritten")
_CHUNK = 1 << 20

_PACKAGE = Path(__file__).parent.parent
_RUNNER = ("*.py", "binary/*.py", "launch/**/*.py", "runtime/*.py", "suite/*.py", "tuning/*.py")
_MAIN = b"import sys\n\nfrom sass2mlir.suite.command import main\n\nmain(sys.argv)\n"  # [0] is the suite


def store(folder: Path, data: bytes, suffix: str) -> Path:
    """Under the hash of its contents, so that cases share what they have in common."""
    path = folder / f"{digest(data)}{suffix}"
    write_atomically(path, data)
    return path


def store_file(folder: Path, source: Path, suffix: str) -> Path:
    path = folder / f"{_hash(source)}{suffix}"
    if not path.exists():
        shutil.copyfile(source, path)
    return path


def pack(destination: Path, cases: Sequence[Case], folder: Path) -> None:
    """`folder` holds the cases' files, and nothing else."""
    files = sorted(folder.iterdir())
    manifest = {"version": VERSION, "built_by": f"sass2mlir {version()}", "cases": list(map(_entry, cases))}
    text = f"{json.dumps(manifest, indent=1)}\n".encode()
    _require_limits(len(files), sum(file.stat().st_size for file in files), len(text))
    sources = sorted({file for pattern in _RUNNER for file in _PACKAGE.glob(pattern)})
    members = [(f"{_FILES}{file.name}", file) for file in files]
    members += [(f"sass2mlir/{file.relative_to(_PACKAGE)}", file) for file in sources]
    with tempfile.TemporaryFile() as packed:
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(_member(MANIFEST), text)
            archive.writestr(_member("__main__.py"), _MAIN)
            for name, file in members:
                with file.open("rb") as source, archive.open(_member(name, file.stat().st_size), "w") as copy:
                    shutil.copyfileobj(source, copy, _CHUNK)
        packed.seek(0)
        write_atomically(destination, _chunks(packed))


def unpack(suite: Path, folder: Path) -> tuple[Case, ...]:
    """Writes nothing but the manifest and files named by a hash, and those directly in `folder`."""
    try:
        if suite.exists() and not suite.is_file():  # a pipe or a device may never end
            raise BadInputError("it is not a regular file")
        with zipfile.ZipFile(suite) as archive:
            members = _members(archive, folder)
            _extract(archive, members.pop(MANIFEST), folder / MANIFEST)
            cases = read_cases(folder)
            for name, member in members.items():
                _extract(archive, member, folder / name)
                # An image is held to its sidecar, whose refusal is the failure of that case.
                if not name.endswith(".cubin") and not name.startswith(_hash(folder / name)):
                    raise BadInputError(f"it is damaged: {name} does not match its hash")
        named = {getattr(case, part).name for case in cases for part in _PARTS}
        if missing := named - members.keys():
            raise BadInputError(f"it is damaged: {min(missing)} is missing")
    except OSError as error:
        raise BadInputError(f"cannot unpack {suite}: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise BadInputError(f"{suite}: not a suite, or a damaged one: {error}") from None
    except BadInputError as error:
        raise BadInputError(f"{suite}: {str(error).replace(f'{folder}/', '')}") from None
    return cases


def read_cases(folder: Path) -> tuple[Case, ...]:
    root = read_document(folder / MANIFEST, "suite's manifest")
    root.require_version(VERSION)
    listed = root.fields(("version", "built_by", "cases"))["cases"]
    cases = tuple(_case(node, folder) for node in listed.items())
    if not cases:
        listed.fail("there is no case")
    if len({case.name for case in cases}) < len(cases):
        listed.fail("two cases have one name")
    return cases


def _entry(case: Case) -> dict[str, object]:
    files = {part: getattr(case, part).name for part in _PARTS}
    lists = {key: getattr(case, key) for key in _LISTS}
    return {"name": case.name, **files, **lists, "exact": case.is_exact, **case.limits.spelled()}


def _case(node: Node, folder: Path) -> Case:
    fields = node.fields(("name", *_PARTS, *_LISTS, "exact"), LIMIT_KEYS)
    for part in _PARTS:
        if not _FILE_NAME.fullmatch(fields[part].text()):
            fields[part].expected("the name of a packed file")
    original, rewritten, sidecar, launches = (folder / fields[part].text() for part in _PARTS)
    changed, refusals, unwritten = (tuple(map(Node.text, fields[key].items())) for key in _LISTS)
    name, is_exact, limits = fields["name"].text(), fields["exact"].flag(), read_limits(fields)
    return Case(name, original, rewritten, sidecar, launches, changed, refusals, unwritten, is_exact, limits)


def _member(name: str, size: int = 0) -> zipfile.ZipInfo:
    """With a fixed date and mode, so that the same cases give the same bytes."""
    member = zipfile.ZipInfo(name)
    member.compress_type, member.external_attr, member.file_size = zipfile.ZIP_DEFLATED, 0o644 << 16, size
    return member


def _members(archive: zipfile.ZipFile, folder: Path) -> dict[str, zipfile.ZipInfo]:
    """By the names that they will have. zipfile gives no more of each than the size that it declares."""
    if MANIFEST not in archive.namelist():
        raise BadInputError(f"not a suite: it has no {MANIFEST}")
    members = {MANIFEST: archive.getinfo(MANIFEST)}
    for member in archive.infolist():
        if member.filename.startswith(_FILES) and member.filename != _FILES:
            if not _FILE_NAME.fullmatch(name := member.filename.removeprefix(_FILES)):
                raise BadInputError(f"it is damaged: {member.filename[:80]!r} is not named by a hash")
            members[name] = member
    size = sum(member.file_size for member in members.values())
    _require_limits(len(members) - 1, size - members[MANIFEST].file_size, members[MANIFEST].file_size)
    if size > (free := shutil.disk_usage(folder).free):
        raise BadInputError(f"it unpacks to {size >> 20} MiB, and {folder.parent} has {free >> 20} MiB free")
    return members


def _require_limits(files: int, size: int, manifest_size: int) -> None:
    if files > MAX_FILES or size > MAX_SIZE or manifest_size > MAX_FILE_SIZE:
        raise BadInputError(
            f"{files} files of {size >> 20} MiB and a manifest of {manifest_size >> 20} MiB: "
            f"the limits are {MAX_FILES} files, {MAX_SIZE >> 30} GiB and {MAX_FILE_SIZE >> 20} MiB"
        )


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> None:
    # zipfile bounds the memory of no other method.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise BadInputError(f"it is damaged: {path.name} is neither stored nor deflated")
    with archive.open(member) as source, path.open("xb") as copy:
        shutil.copyfileobj(source, copy, _CHUNK)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    while chunk := file.read(_CHUNK):
        yield chunk


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
