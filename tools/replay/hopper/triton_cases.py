"""Triton's wgmma and TMA kernels at small sizes, with tensor maps from the host and from the kernel."""

import hashlib
import importlib.metadata
import importlib.util
import json
import math
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from sass2mlir.launch.tensor_map import SWIZZLES
from tools.replay.case import Case
from tools.replay.hopper.arguments import Json, case, output, scalar
from tools.toolchain import CACHE, KERNELS
from tools.triton_compiler import compile_for_hopper, triton_function

_LAST_PLACE = 2.0**-10  # of an f16


class _Spec(NamedTuple):
    source: str
    grid: tuple[int, int]
    shapes: dict[str, tuple[int, int]]  # rows and columns of f16; the last is the output
    sizes: dict[str, int]
    constants: dict[str, int]
    boxes: tuple[tuple[int, int], ...] = ()  # if the host makes the maps


def _product(source: str, size: int, depth: int, sizes: dict[str, int]) -> _Spec:
    shapes = {"a": (size, depth), "b": (depth, size), "out": (size, size)}
    return _Spec(source, (2, 2), shapes, sizes, {"TILE": 64, "STEP": 32})


def _attention(source: str, length: int) -> _Spec:
    shapes = dict.fromkeys(("q", "k", "v", "out"), (length, 64))
    return _Spec(source, (-(-length // 64), 1), shapes, {"length": length}, {"TILE": 64, "HEAD": 64})


# Those with tensor maps have ragged last tiles.
_SPECS = {
    "matmul": _product("triton_kernels.py", 128, 160, {"size": 128, "depth": 160}),
    "tma_matmul": _product("triton_kernels.py", 112, 144, {"size": 112, "depth": 144}),
    "mapped_matmul": _product("triton_tma.py", 112, 144, {"depth": 144})._replace(
        boxes=((64, 32), (32, 64), (64, 64))
    ),
    "attention": _attention("triton_kernels.py", 192),
    "tma_attention": _attention("triton_tma.py", 176),
    "mapped_attention": _attention("triton_tma.py", 176)._replace(boxes=((64, 64),) * 4),
}


def cases() -> Iterator[Case]:
    """None, unless Triton is installed."""
    for name in _SPECS if importlib.util.find_spec("triton") else ():
        # Attention passes through MUFU. The maps that a kernel builds hold addresses, which differ.
        tolerances = {"out": _LAST_PLACE} if "attention" in name else {}
        ignored = {"scratch": math.inf} if name.startswith("tma") else {}
        yield case(name, _cubin(name), _launch(name), **tolerances, **ignored)


def _cubin(name: str) -> Path:
    inputs = importlib.metadata.version("triton"), (KERNELS / _SPECS[name].source).read_text(), _SPECS[name]
    cubin = (
        CACHE / "compiled" / f"triton-{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}.cubin"
    )
    if not cubin.with_suffix(".json").exists():
        cubin.parent.mkdir(parents=True, exist_ok=True)
        with ProcessPoolExecutor(1) as pool:  # apart, since Triton and MLIR each bring their own LLVM
            pool.submit(_compile, name, cubin).result()
    return cubin


def _compile(name: str, cubin: Path) -> None:
    spec = _SPECS[name]
    function = triton_function(KERNELS / spec.source, name)
    tensors = [f"tensordesc<fp16{list(box)}>" for box in spec.boxes] or ["*fp16"] * len(spec.shapes)
    names = (each for each in function.arg_names if each not in spec.constants)
    types = dict(zip(names, [*tensors, *["i32"] * len(spec.sizes)], strict=True))
    aligned = [each for each, kind in types.items() if kind in ("*fp16", "i32")]
    kernel = compile_for_hopper(function, types, spec.constants, aligned)
    cubin.write_bytes(kernel.asm["cubin"])
    kept = ("num_warps", "shared", "global_scratch_size", "tensordesc_meta")
    cubin.with_suffix(".json").write_text(json.dumps({key: getattr(kernel.metadata, key) for key in kept}))


def _launch(name: str) -> Json:
    spec, metadata = _SPECS[name], json.loads(_cubin(name).with_suffix(".json").read_text())
    arguments = []
    for index, (key, (rows, columns)) in enumerate(spec.shapes.items()):
        arguments.append(output(key, rows * columns, "f16") | ({} if key == "out" else {"fill": "normal"}))
        if spec.boxes:
            wanted = metadata["tensordesc_meta"][index]
            box, swizzle = wanted["block_size"][::-1], SWIZZLES[wanted["swizzle"]]
            arguments[-1]["tensor_map"] = {"dimensions": [columns, rows], "box": box, "swizzle": swizzle}
            arguments += [scalar("rows", rows), scalar("columns", columns)]
            arguments += [scalar("row_stride", columns, "i64"), scalar("column_stride", 1, "i64")]
    arguments += (scalar(key, value) for key, value in spec.sizes.items())
    size = metadata["global_scratch_size"] * math.prod(spec.grid)
    scratch = output("scratch", size, "u8") | {"fill": "zero"} if size else scalar("scratch", 0, "u64")
    return {
        "kernel": name,
        "grid": [*spec.grid, 1],
        "block": [32 * metadata["num_warps"], 1, 1],
        "dynamic_shared": metadata["shared"],
        "args": [*arguments, scratch, scalar("profile_scratch", 0, "u64")],
    }
