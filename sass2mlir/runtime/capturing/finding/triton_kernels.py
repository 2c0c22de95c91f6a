"""Triton's cubins. It compiles many kernels under one name, so only a function's handle picks one out."""

import base64
import gc
import glob
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Each holds the handle of the function that it has loaded.
_HOLDERS = (
    ("triton.compiler.compiler", "CompiledKernel"),
    ("torch._inductor.runtime.static_triton_launcher", "StaticallyLaunchedTritonKernel"),
    ("torch._inductor.runtime.static_cuda_launcher", "StaticallyLaunchedCudaKernel"),
)


def holders() -> dict[int, Any]:
    """By their handles."""
    classes = tuple(filter(None, (getattr(sys.modules.get(module), name, None) for module, name in _HOLDERS)))
    found = (each for each in gc.get_objects() if issubclass(type(each), classes)) if classes else ()
    return {each.function: each for each in found if getattr(each, "function", None)}


def cubins_of(holder: Any) -> set[bytes]:
    """Inductor's holder drops the bytes once they are loaded, and keeps the key of their cache entry."""
    if isinstance(cubin := getattr(holder, "kernel", None), bytes):
        return {cubin}
    entry = base64.b32encode(bytes.fromhex(holder.hash)).decode().rstrip("=")
    return {path.read_bytes() for path in cached(holder.name, entry)}


def cached(name: str, entry: str = "*") -> Iterator[Path]:
    for folder in _cache_folders():
        yield from folder.glob(f"{entry}/{glob.escape(name)}.cubin")


def _cache_folders() -> list[Path]:
    home = os.environ.get("TRITON_HOME") or os.path.expanduser("~")
    folders = [os.environ.get("TRITON_CACHE_DIR"), Path(home, ".triton", "cache")]
    if knobs := sys.modules.get("triton.knobs"):
        folders.append(knobs.cache.dir)
    if inductor := os.environ.get("TORCHINDUCTOR_CACHE_DIR"):  # Inductor sets it, if the user has not
        folders += Path(inductor, "triton").glob("*")
    return list(dict.fromkeys(Path(folder) for folder in folders if folder))
