"""Replace a file so that, whenever the process dies, the old file or the whole new one is there."""

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from sass2mlir.errors import BadInputError


def require_writable(path: str | Path) -> None:
    """Fail now, before any long work, if `write_atomically` would."""
    with _blaming(path):
        if not _is_stream(path):
            with _scratch_beside(_destination(path)):
                pass


def make_folder(folder: Path) -> None:
    """With its parents. It may be there already."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInputError(f"{folder}: cannot make the folder: {error.strerror}") from None


def write_atomically(
    path: str | Path,
    data: bytes | Iterable[bytes | memoryview],
    *,
    mode: int | None = None,
    verify: Callable[[Path], None] | None = None,
) -> None:
    """Pieces are written as they come. If making one fails, or `verify` rejects them all, the old file stays.

    Without a `mode`, an existing file keeps its own.
    """
    pieces = [data] if isinstance(data, bytes) else data
    with _blaming(path):
        if _is_stream(path):
            _write_stream(Path(path), pieces, verify)
            return
        destination = _destination(path)
        with _scratch_beside(destination) as scratch:
            with scratch.open("wb") as file:
                file.writelines(pieces)
                file.flush()
                if verify:
                    verify(scratch)
                with contextlib.suppress(FileNotFoundError):
                    os.fchmod(
                        file.fileno(), stat.S_IMODE(destination.stat().st_mode) if mode is None else mode
                    )
                os.fsync(file.fileno())
            scratch.replace(destination)
        _sync_directory(destination.parent)


def _write_stream(
    path: Path, pieces: Iterable[bytes | memoryview], verify: Callable[[Path], None] | None
) -> None:
    with path.open("wb") as stream:
        if verify is None:
            stream.writelines(pieces)
            return
        with tempfile.NamedTemporaryFile() as scratch:
            scratch.writelines(pieces)
            scratch.seek(0)
            verify(Path(scratch.name))
            shutil.copyfileobj(scratch, stream)


@contextlib.contextmanager
def _blaming(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInputError(f"cannot write {path}: {error.strerror}") from None


def _is_stream(path: str | Path) -> bool:
    """A device or a pipe, such as /dev/null, which a rename would destroy."""
    return Path(path).is_char_device() or Path(path).is_fifo()


def _destination(path: str | Path) -> Path:
    destination = Path(os.path.realpath(path))
    with contextlib.suppress(FileNotFoundError):
        mode = destination.stat().st_mode
        if not stat.S_ISREG(mode):
            kind = "a directory" if stat.S_ISDIR(mode) else "not a regular file"
            raise BadInputError(f"cannot write {path}: it is {kind}")
        if not os.access(destination, os.W_OK):
            raise BadInputError(f"cannot write {path}: it is read-only")
    return destination


@contextlib.contextmanager
def _scratch_beside(destination: Path) -> Iterator[Path]:
    scratch = destination.with_name(f".sass2mlir-{os.urandom(6).hex()}.tmp")
    scratch.touch(exist_ok=False)
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


def _sync_directory(directory: Path) -> None:
    # The new file is in place by now, so a file system that cannot sync a directory is no failure.
    with contextlib.suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
