"""The files of a saved capture. What comes again is stored once."""

import contextlib
import hashlib
import re
from pathlib import Path

from sass2mlir.binary.publish import write_atomically
from sass2mlir.errors import BadInputError
from sass2mlir.launch.arrays import Array, storage_type
from sass2mlir.launch.model import POISON, Buffer, Fill
from sass2mlir.launch.writing import write_array

_FILLS = {0: Fill.ZERO, POISON: Fill.POISON}
_MAX_STEM = 60


class Folder:
    def __init__(self, path: Path, kernels: int) -> None:
        self._path, self._digits = path, len(str(kernels - 1))
        self._arrays: dict[tuple[str, bytes], Path] = {}
        self._cubins: dict[bytes, Path] = {}
        try:
            (path / "buffers").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInputError(f"cannot write {path}: {error.strerror}") from None

    def launch_file(self, number: int, symbol: str) -> Path:
        stem = re.sub(r"\W", "_", _bare_name(symbol), flags=re.ASCII)[:_MAX_STEM]
        return self._path / f"{number:0{self._digits}}-{stem}.json"

    def put_buffer(self, buffer: Buffer, data: Array) -> Fill | Path:
        """A file is named for its contents, so saving again never changes what an older launch file reads."""
        if data[0] in _FILLS and data.min() == data.max():
            return _FILLS[data[0]]
        digest = hashlib.sha256(buffer.element.encode())
        digest.update(data.data)
        key = buffer.name, digest.digest()
        if key not in self._arrays:
            self._arrays[key] = self._path / "buffers" / f"{buffer.name}-{digest.hexdigest()[:12]}.npy"
            write_array(self._arrays[key], data.view(storage_type(buffer.element)))
        return self._arrays[key]

    def put_cubin(self, path: Path, cubin: bytes) -> None:
        if (first := self._cubins.setdefault(cubin, path)) != path:
            with contextlib.suppress(OSError):
                path.unlink(missing_ok=True)
                path.hardlink_to(first)
                return
        write_atomically(path, cubin)


def _bare_name(symbol: str) -> str:
    """Of a C++ symbol, the function's own name, without namespaces or template arguments."""
    name, rest = symbol, re.sub(r"^_ZN?L?|^.*", "", symbol, count=1)
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        name, rest = rest[length.end() : end], rest[end:]
    return name
