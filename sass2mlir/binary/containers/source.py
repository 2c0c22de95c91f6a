"""A file that is read in pieces, perhaps by several processes, and must not change meanwhile."""

import contextlib
import os
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from sass2mlir.errors import BadInputError


class Source(NamedTuple):
    path: str  # absolute, since a worker may have another directory
    size: int
    modified: int
    mode: int

    @staticmethod
    def of(file: BinaryIO) -> "Source":
        status = os.fstat(file.fileno())
        return Source(os.path.realpath(file.name), status.st_size, status.st_mtime_ns, status.st_mode)

    @contextlib.contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with contextlib.ExitStack() as stack:
            try:
                file = stack.enter_context(open(self.path, "rb"))
            except OSError as error:
                raise BadInputError(f"cannot read {self.path}: {error.strerror}") from None
            self._require_same(file)
            yield file
            self._require_same(file)

    def read(self, offset: int, size: int) -> bytes:
        with self.open() as file:
            file.seek(offset)
            return file.read(size)

    def require_unchanged(self) -> None:
        with self.open():
            pass

    def _require_same(self, file: BinaryIO) -> None:
        status = os.fstat(file.fileno())
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
            raise BadInputError(f"{self.path} changed while it was being read")
