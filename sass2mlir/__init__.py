"""Lift NVIDIA Hopper binaries into MLIR, rewrite them, and check every rewrite.

Public are the `sass2mlir` command, its file formats, and the names in `__all__` here, in `runtime` and in
`testing`. Each name is imported on first use.
"""

from typing import TYPE_CHECKING

from sass2mlir.exports import lazily

if TYPE_CHECKING:
    from sass2mlir.authoring.defining import KernelPass, kernel_pass
    from sass2mlir.authoring.views import Instruction, Kernel, Match
    from sass2mlir.errors import BadInputError
    from sass2mlir.live.optimizing import Optimized, optimize
    from sass2mlir.live.triton_hook import TritonHook, hook_triton
    from sass2mlir.pipeline.batch import CheckResult, RewriteResult, check, rewrite
    from sass2mlir.pipeline.binaries import Binary, load

__all__ = [
    "BadInputError",
    "Binary",
    "CheckResult",
    "Instruction",
    "Kernel",
    "KernelPass",
    "Match",
    "Optimized",
    "RewriteResult",
    "TritonHook",
    "check",
    "hook_triton",
    "kernel_pass",
    "load",
    "optimize",
    "rewrite",
]

_HOMES = {
    "BadInputError": "errors",
    "Binary": "pipeline.binaries",
    "load": "pipeline.binaries",
    "Instruction": "authoring.views",
    "Kernel": "authoring.views",
    "Match": "authoring.views",
    "KernelPass": "authoring.defining",
    "kernel_pass": "authoring.defining",
    "CheckResult": "pipeline.batch",
    "check": "pipeline.batch",
    "RewriteResult": "pipeline.batch",
    "rewrite": "pipeline.batch",
    "Optimized": "live.optimizing",
    "optimize": "live.optimizing",
    "TritonHook": "live.triton_hook",
    "hook_triton": "live.triton_hook",
}

__getattr__, __dir__ = lazily(__name__, _HOMES)
