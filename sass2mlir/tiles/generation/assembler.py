"""NVIDIA's PTX back end, from its wheel. It needs neither a driver nor a toolkit."""

import ctypes
import functools
from importlib import metadata

from sass2mlir.errors import RefusalError

_WHEEL, _LIBRARY = "nvidia-nvjitlink", "nvidia/cu13/lib/libnvJitLink.so.13"
_PTX = 2  # a kind of input
_OPTIONS = (b"-arch=sm_90a", b"-no-cache")


def assemble(ptx: str) -> bytes:
    """A cubin for sm_90a."""
    library, linker, text = _library(), ctypes.c_void_p(), ptx.encode() + b"\0"
    options = (ctypes.c_char_p * len(_OPTIONS))(*_OPTIONS)
    if status := library.nvJitLinkCreate(ctypes.byref(linker), len(options), options):
        raise RefusalError(f"the PTX back end does not start: status {status}")
    try:
        size = ctypes.c_size_t(len(text))
        if library.nvJitLinkAddData(linker, _PTX, text, size, b"kernel") or library.nvJitLinkComplete(linker):
            log = _fetched(linker, "ErrorLog").decode().strip("\0\n")
            raise RefusalError(f"the PTX back end fails: {log.partition(chr(10))[0]}")
        return _fetched(linker, "LinkedCubin")
    finally:
        library.nvJitLinkDestroy(ctypes.byref(linker))


@functools.cache
def _library() -> ctypes.CDLL:
    """By its path, since another release on the search path would give other code."""
    try:
        return ctypes.CDLL(str(metadata.distribution(_WHEEL).locate_file(_LIBRARY)))
    except (metadata.PackageNotFoundError, OSError):
        raise RefusalError(f"the PTX back end is missing: install {_WHEEL}") from None


def _fetched(linker: ctypes.c_void_p, what: str) -> bytes:
    size = ctypes.c_size_t()
    getattr(_library(), f"nvJitLinkGet{what}Size")(linker, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    getattr(_library(), f"nvJitLinkGet{what}")(linker, buffer)
    return buffer.raw
