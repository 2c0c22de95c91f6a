"""Lift NVIDIA Hopper binaries into MLIR, rewrite them, and check every rewrite.

Public are the `sass2mlir` command, its file formats, and the names in `__all__` here and in `runtime`.
Each name is imported on first use.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sass2mlir.errors import BadInputError
    from sass2mlir.live.optimizing import Optimized, optimize
    from sass2mlir.live.triton_hook import TritonHook, hook_triton
    from sass2mlir.pipeline.batch import CheckResult, RewriteResult, check, rewrite

__all__ = [
    "BadInputError",
    "CheckResult",
    "Optimized",
    "RewriteResult",
    "TritonHook",
    "check",
    "hook_triton",
    "optimize",
    "rewrite",
]

_HOMES = {
    "BadInputError": "errors",
    "CheckResult": "pipeline.batch",
    "check": "pipeline.batch",
    "RewriteResult": "pipeline.batch",
    "rewrite": "pipeline.batch",
    "Optimized": "live.optimizing",
    "optimize": "live.optimizing",
    "TritonHook": "live.triton_hook",
    "hook_triton": "live.triton_hook",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
