"""The compiler output that is rewritten, with its launches."""

import json
import runpy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sass2mlir.binary.cubin import read_cubin
from tools.hardware import attention
from tools.toolchain import KERNELS, compile_cubin

# Each launch file, and its source. The last three sources also hold faulty kernels, which nothing launches.
_SOURCES = {
    "workloads": "workloads",
    "runnable": "runnable",
    "printf_table": "printf_table",
    "handoff_ok": "named_barriers",
    "mbar_pipeline_ok": "mbar_pipeline",
    "wgmma_regs_ok": "wgmma_inflight",
}


@dataclass(frozen=True)
class Subject:
    name: str
    cubin: bytes
    launch_file: str  # its text
    recompiled: bytes | None = None  # if the subject is for `fma`: the compiler's own contraction


def bundled() -> Iterator[Subject]:
    for name, source in _SOURCES.items():
        for abi in (7, 8):
            yield Subject(f"{name}-abi{abi}", _compiled(source, abi=abi), _launches(name))
    yield Subject("runnable-lineinfo", _compiled("runnable", "-lineinfo"), _launches("runnable"))
    yield Subject(
        "fma", _compiled("workloads", "-fmad=false"), _launches("workloads"), _compiled("workloads")
    )


def flash_attention(folder: Path) -> Iterator[Subject]:
    for head_size, element in attention.ELEMENTS.items():
        for causal in (False, True):
            name = f"fa2_d{head_size}_{element}{'_causal' * causal}"
            launch = attention.launch(head_size, causal, batch=2, length=1024)
            yield Subject(name, read_cubin(folder / f"{name}.cubin").data, _file_of(launch))


def triton_kernels() -> Iterator[Subject]:
    rows, columns, size = 512, 1000, 1024
    yield _triton(
        "layer_norm",
        [rows, 1, 1],
        [_buffer("x", "f32", rows * columns), _buffer("y", "f32", rows * columns, "poison")],
        {"columns": columns},
        {"WIDTH": 1024},
    )
    yield _triton(
        "matmul",
        [size // 128, size // 128, 1],
        [_buffer("a", "f16", size**2), _buffer("b", "f16", size**2), _buffer("c", "f16", size**2, "poison")],
        {"size": size},
        {"TILE": 128, "DEPTH": 64},
    )


def _triton(
    name: str,
    grid: list[int],
    buffers: list[dict[str, object]],
    sizes: dict[str, int],
    constants: dict[str, int],
) -> Subject:
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    signature = {buffer["name"]: f"*fp{str(buffer['buffer'])[1:]}" for buffer in buffers}
    signature |= dict.fromkeys(sizes, "i32") | dict.fromkeys(constants, "constexpr")
    # What Triton's launcher would tell the compiler. Without it, loads are neither wide nor pipelined.
    aligned = [True] * len(buffers) + [value % 16 == 0 for value in sizes.values()]
    hints = {(index,): [["tt.divisibility", 16]] for index, is_aligned in enumerate(aligned) if is_aligned}
    function = runpy.run_path(str(KERNELS / "triton_kernels.py"))[name]
    kernel = triton.compile(ASTSource(function, signature, constants, hints), GPUTarget("cuda", 90, 32))
    scalars = [{"name": key, "scalar": "i32", "value": value} for key, value in sizes.items()]
    scratch = [{"name": key, "scalar": "u64", "value": 0} for key in ("global_scratch", "profile_scratch")]
    launch = {
        "kernel": kernel.metadata.name,
        "grid": grid,
        "block": [32 * kernel.metadata.num_warps, 1, 1],
        "dynamic_shared": kernel.metadata.shared,
        "args": [*buffers, *scalars, *scratch],
    }
    return Subject(f"triton_{name}", kernel.asm["cubin"], _file_of(launch))


def _buffer(name: str, element: str, count: int, fill: str = "normal") -> dict[str, object]:
    return {"name": name, "buffer": element, "count": count, "fill": fill}


def _compiled(source: str, *options: str, abi: int = 8) -> bytes:
    return compile_cubin(KERNELS / f"{source}.cu", *options, abi=abi).read_bytes()


def _launches(name: str) -> str:
    return (KERNELS / f"{name}.json").read_text()


def _file_of(launch: dict[str, object]) -> str:
    return json.dumps({"version": 1, "launches": [launch]})
