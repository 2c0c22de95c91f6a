"""Triton's compiler, with no GPU. Call it in a child process: Triton and MLIR each bring their own LLVM."""

import runpy
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any


def triton_function(source: Path, name: str) -> Any:
    return runpy.run_path(str(source))[name]


def compile_for_hopper(
    function: Any,
    types: Mapping[str, str],
    constants: Mapping[str, object],
    aligned: Collection[str],
    **options: int,
) -> Any:
    """`types` are those of the parameters before the constants. 16 divides those that are `aligned`."""
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    # What Triton's launcher would tell the compiler. Without it, loads are neither wide nor pipelined.
    hints = {(index,): [["tt.divisibility", 16]] for index, name in enumerate(types) if name in aligned}
    source = ASTSource(function, {**types, **dict.fromkeys(constants, "constexpr")}, constants, hints)
    return triton.compile(source, GPUTarget("cuda", 90, 32), options)
