"""This process's own memory map, and reads of it that cannot crash."""

import bisect
import ctypes
import os
from pathlib import Path
from typing import NamedTuple, Self

_libc = ctypes.CDLL(None)
_libc.pwrite.argtypes = ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int64
_libc.pwrite.restype = ctypes.c_ssize_t


class Mapping(NamedTuple):
    start: int
    end: int
    is_plain: bool  # readable, and no window on a device
    path: str


def mappings() -> list[Mapping]:
    found = []
    for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
        span, modes, _, _, _, *rest = line.split(maxsplit=5)
        start, end = (int(address, 16) for address in span.split("-"))
        found.append(Mapping(start, end, modes[0] == "r" and modes[3] == "p", "".join(rest)))
    return found


def mapped_files() -> list[Path]:
    paths = map(Path, dict.fromkeys(each.path for each in mappings() if each.path.startswith("/")))
    return [path for path in paths if os.path.isfile(path)]


class OwnMemory:
    """The system does the copying, and answers a bad address with an error instead of a signal."""

    def __enter__(self) -> Self:
        self._plain = [each for each in mappings() if each.is_plain and not each.path.startswith("/dev/")]
        self._starts = [each.start for each in self._plain]
        self._file = os.memfd_create("sass2mlir")
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._file)

    def read(self, address: int, size: int) -> bytes:
        """As much of it as there is."""
        index, end = bisect.bisect_right(self._starts, address) - 1, address
        while 0 <= index < len(self._plain) and self._plain[index].start <= end < self._plain[index].end:
            index, end = index + 1, self._plain[index].end
            if end >= address + size:
                break
        copied = _libc.pwrite(self._file, address, min(size, end - address), 0) if end > address else 0
        return os.pread(self._file, max(copied, 0), 0)
