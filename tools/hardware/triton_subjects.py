"""Triton's kernels, each with a launch that fills an H100, compiled without a GPU."""

import hashlib
import importlib.metadata
import json
import math
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tools.toolchain import CACHE, KERNELS, NVDISASM, output_of
from tools.triton_compiler import compile_for_hopper, triton_function

_SOURCE = KERNELS / "triton_kernels.py"
_ROWS = 2304  # more blocks of four warps than 132 multiprocessors hold
_SIDE, _DEPTH = 2816, 384
_HEADS, _LENGTH = 96, 512


class Spec(NamedTuple):
    function: str
    grid: tuple[int, int]
    buffers: dict[str, tuple[str, int]]  # the type and count of each; the last is the output
    sizes: dict[str, int]
    constants: dict[str, int]
    opcodes: tuple[str, ...] = ()  # that it is there for


def by_rows(function: str, element: str, columns: int, width: int, sizes: dict[str, int]) -> Spec:
    return Spec(
        function, (_ROWS, 1), dict.fromkeys("xy", (element, _ROWS * columns)), sizes, {"WIDTH": width}
    )


def _by_tiles(function: str, element: str, tile: int, *opcodes: str) -> Spec:
    buffers = dict.fromkeys("xy", (element, _SIDE**2))
    return Spec(function, (_SIDE // tile,) * 2, buffers, {"size": _SIDE}, {"TILE": tile}, opcodes)


def _product(function: str, element: str, tile: int, step: int, *opcodes: str) -> Spec:
    buffers = dict.fromkeys("ab", (element, _SIDE * _DEPTH)) | {"c": (element, _SIDE**2)}
    sizes, constants = {"size": _SIDE, "depth": _DEPTH}, {"TILE": tile, "STEP": step}
    return Spec(function, (_SIDE // tile,) * 2, buffers, sizes, constants, ("HGMMA", *opcodes))


SPECS = {
    "swiglu": by_rows("swiglu", "bf16", 512, 512, {"count": _ROWS * 512 - 48})._replace(
        buffers=dict.fromkeys(("x", "gate", "y"), ("bf16", _ROWS * 512 - 48))
    ),
    "dropout": by_rows("dropout", "f32", 256, 256, {"seed": 7}),
    "gather": by_rows("gather", "i32", 256, 256, {"size": 1001})._replace(
        buffers=dict.fromkeys(("table", "keys", "y"), ("i32", _ROWS * 256))
    ),
    "softmax": by_rows("softmax", "f32", 500, 512, {"columns": 500}),
    "layer_norm": by_rows("layer_norm", "f32", 1000, 1024, {"columns": 1000}),
    "argmax": Spec(
        "argmax", (_ROWS, 1), {"x": ("f32", _ROWS * 512), "y": ("i32", _ROWS)}, {}, {"WIDTH": 512}
    ),
    "row_norm": by_rows("row_norm", "f64", 700, 128, {"columns": 700})._replace(
        buffers={"x": ("f64", _ROWS * 700), "y": ("f64", _ROWS)}
    ),
    "scan": by_rows("scan", "f32", 512, 512, {}),
    "transpose": _by_tiles("transpose", "f16", 32),
    "matmul": _product("matmul", "f16", 128, 64),
    "matmul_bf16": _product("matmul", "bf16", 64, 32),
    "attention": Spec(
        "attention",
        (_LENGTH // 64, _HEADS),
        dict.fromkeys("qkvo", ("f16", _HEADS * _LENGTH * 64)),
        {"length": _LENGTH},
        {"TILE": 64, "HEAD": 64},
        ("HGMMA",),
    ),
    "tma_square": _by_tiles("tma_square", "f32", 32, "UTMALDG", "UTMASTG"),
    "tma_matmul": _product("tma_matmul", "f16", 128, 32, "UTMALDG", "UTMASTG"),
}


def compiled(specs: Mapping[str, Spec] = SPECS) -> dict[str, tuple[bytes, dict[str, object]]]:
    """Each cubin with its launch. They are cached."""
    inputs = (importlib.metadata.version("triton"), _SOURCE.read_text(), Path(__file__).read_text(), specs)
    folder = CACHE / "compiled" / f"triton-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    if missing := [name for name in specs if not (folder / f"{name}.json").exists()]:
        with ProcessPoolExecutor(1) as pool:  # apart, since Triton and MLIR each bring their own LLVM
            list(pool.map(_compile, missing, map(specs.__getitem__, missing), [folder] * len(missing)))
    return {
        name: ((folder / f"{name}.cubin").read_bytes(), json.loads((folder / f"{name}.json").read_text()))
        for name in specs
    }


def _compile(name: str, spec: Spec, folder: Path) -> None:
    cubin = folder / f"{name}.cubin"
    types = {
        key: f"*{'fp' + kind[1:] if kind[0] == 'f' else kind}" for key, (kind, _) in spec.buffers.items()
    }
    types |= dict.fromkeys(spec.sizes, "i32")
    aligned = [*spec.buffers, *(key for key, value in spec.sizes.items() if value % 16 == 0)]
    kernel = compile_for_hopper(triton_function(_SOURCE, spec.function), types, spec.constants, aligned)
    cubin.write_bytes(kernel.asm["cubin"])
    listing = output_of(NVDISASM, "-c", cubin) if spec.opcodes else ""
    if absent := [opcode for opcode in spec.opcodes if opcode not in listing]:
        raise RuntimeError(f"Triton's {name} has no {' and no '.join(absent)}")
    launch = {
        "kernel": kernel.metadata.name,
        "grid": [*spec.grid, 1],
        "block": [32 * kernel.metadata.num_warps, 1, 1],
        "dynamic_shared": kernel.metadata.shared,
        "args": _arguments(spec, kernel.metadata.global_scratch_size * math.prod(spec.grid)),
    }
    (folder / f"{name}.json").write_text(json.dumps(launch))


def _arguments(spec: Spec, scratch_size: int) -> list[dict[str, object]]:
    arguments: list[dict[str, object]] = [
        {"name": key, "buffer": kind, "count": count, "fill": "normal" if "f" in kind else "uniform"}
        for key, (kind, count) in spec.buffers.items()
    ]
    arguments[-1]["fill"] = "poison"
    arguments += ({"name": key, "scalar": "i32", "value": value} for key, value in spec.sizes.items())
    # Each block builds its tensor maps in its own part of the global scratch buffer.
    null = {"scalar": "u64", "value": 0}
    scratch = {"buffer": "u8", "count": scratch_size, "fill": "zero"} if scratch_size else null
    return [*arguments, {"name": "global_scratch", **scratch}, {"name": "profile_scratch", **null}]
