"""Tensor loads, stores and reductions: each rank, type, swizzle and edge."""

import math
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from sass2mlir.launch.tensor_map import TensorElement
from tools.replay.case import Case
from tools.replay.hopper.arguments import Json, case, given, launch, output, scalar, seeded
from tools.replay.hopper.operands import of_every_width
from tools.replay.hopper.synchronization import SAVED_WORDS, TILE_WORDS
from tools.toolchain import KERNELS, compile_cubin

_HOW = ("store", "add", "min", "max", "inc", "dec", "and", "or", "xor")
_REDUCTIONS = {
    "u32": _HOW[1:],
    "i32": ("add", "min", "max"),
    "u64": ("add", "min", "max", "xor"),
    "i64": ("min", "max"),
    "f16": ("add", "min", "max"),
    "bf16": ("add", "min", "max"),
    **dict.fromkeys(("f32", "f32_ftz"), ("add",)),
}
_TENSOR_BYTES = 1 << 14


def _map(element: str, dimensions: list[int], box: list[int], **others: Any) -> Json:
    return {"type": element, "dimensions": dimensions, "box": box, **others}


# A map, its corner, and where the box lies in the tile. These are both loaded and stored.
_BOXES: dict[str, tuple[Json, list[int], int]] = {
    "1d": (_map("f32", [1000], [256]), [36], 0),
    "1d_overhang": (_map("u8", [112], [64], start=48), [80], 128),
    "2d": (_map("u16", [64, 40], [24, 7], strides=[160], l2_promotion=128), [16, 5], 256),
    "2d_overhang": (_map("f64", [10, 9], [8, 6]), [6, 5], 0),
    "2d_ragged": (_map("u16", [21, 6], [16, 4], strides=[64]), [8, 1], 0),
    "2d_outside": (_map("i32", [16, 16], [8, 8]), [16, 3], 0),
    "3d": (_map("u32", [12, 5, 6], [8, 3, 4], strides=[64, 400]), [8, 3, 1], 0),
    "3d_permuted": (_map("f16", [32, 6, 4], [32, 4, 2], strides=[256, 64], swizzle=64), [0, 1, 3], 0),
    "4d": (_map("bf16", [64, 5, 3, 4], [64, 4, 2, 3], swizzle=128), [0, 2, 1, 2], 0),
    "5d": (_map("u64", [6, 3, 4, 3, 5], [4, 2, 3, 2, 4], swizzle=32), [2, 1, 2, 0, 3], 0),
    "steps": (_map("f32", [16, 20, 9], [8, 12, 6], element_strides=[1, 3, 2]), [4, 10, 1], 0),
    "first_step": (_map("u16", [64, 8], [32, 3], element_strides=[2, 1]), [8, 1], 0),
    "interleave_16": (_map("u16", [12, 6, 3, 3], [8, 3, 2, 2], interleave=16, swizzle=64), [7, 4, 1, 0], 0),
    "interleave_32": (
        _map("f32", [16, 6, 5], [8, 4, 2], interleave=32, swizzle=32, element_strides=[2, 2, 1]),
        [3, 1, 1],
        0,
    ),
    "1d_ragged": (_map("u8", [101], [64]), [64], 0),
    "uneven_steps": (_map("f32", [16, 20, 9], [8, 11, 5], element_strides=[1, 4, 2]), [4, 2, 1], 0),
    **{
        f"swizzle_{span}_at_{shift}": (_map("u8", [256, 30], [span, 19], swizzle=span), [48, 2], shift)
        for span in (32, 64, 128)
        for shift in (0, 384)
    },
    **{
        f"swizzle_{span}_rows_of_{row}": (_map("u8", [256, 30], [row, 12], swizzle=span), [48, 2], 0)
        for span, row in ((32, 16), (64, 32), (128, 48), (128, 64))
    },
}
# A store may not start before the tensor.
_LOADS: dict[str, tuple[Json, list[int], int]] = {
    "before": (_map("u16", [24, 5, 2], [48, 9, 4]), [-8, -2, -1], 0),
    **{name: (_map(name, [64, 16], [64, 16]), [0, 0], 0) for name in ("tf32", "tf32_ftz", "f32_ftz")},
    "far": (_map("u32", [24, 5], [8, 4]), [-(1 << 31), (1 << 31) - 8], 0),
    "repeated_rows": (_map("u32", [24, 1 << 31], [8, 4], strides=[0]), [4, 1 << 30], 0),
    **{
        f"nan_{element}": (_map(element, [64, 14], [64, 8], out_of_bounds="nan"), [8, 7], 0)
        for element in TensorElement
        if element.is_float
    },
}


def cases() -> Iterator[Case]:
    cubin = compile_cubin(KERNELS / "async_copies.cu")
    for name, box in (_BOXES | _LOADS).items():
        yield case(f"tensor_load_{name}", cubin, load(*box))
    for name, box in _BOXES.items():
        yield case(f"tensor_store_{name}", cubin, store("store", *box))
    for name in "1d", "2d_ragged", "3d", "4d", "5d":
        tensor, corner, shift = _BOXES[name]
        wide = tensor | {"type": "f16"} if tensor["type"] == "u16" else tensor
        yield case(f"tensor_add_{name}", cubin, store("add", wide, corner, shift))
    for element, forms in (_REDUCTIONS | {"tf32": ("store",)}).items():
        columns = 256 // TensorElement(element).size
        for how in forms:
            tensor = _map(element, [columns, 20], [columns, 16])
            yield case(f"tensor_{how}_{element}", cubin, store(how, tensor, [0, 1], 0))
    yield case("tensor_multicast", cubin, _multicast())
    yield case("tensor_built", cubin, _built())


def load(tensor: Json, corner: list[int], shift: int) -> Json:
    source = _tensor("in") | {"tensor_map": tensor}
    if tensor["type"].startswith("tf32"):
        words: Any = source["contents"]
        words[::3] = words[::3] & 0xFFFF_E000 | 0x1000  # ties
    return launch("tensor_load", 128, output("out", SAVED_WORDS), source, _job(tensor, corner, shift))


def store(how: str, tensor: Json, corner: list[int], shift: int) -> Json:
    target, job = _tensor("out") | {"tensor_map": tensor}, _job(tensor, corner, shift)
    return launch(
        "tensor_store", 128, _tensor("in", 4 * TILE_WORDS), target, job, scalar("how", _HOW.index(how))
    )


def _multicast() -> Json:
    operands = {
        "name": "operands",
        "bytes": bytes(192).hex(),
        "pointers": [{"offset": 0} | output("out", 4 * SAVED_WORDS)],
        "tensor_maps": [
            {"offset": 64, "tensor_map": _map("f16", [56, 30], [64, 8], swizzle=128)} | _tensor("in")
        ],
    }
    return launch("tensor_multicast", 128, operands, blocks=4, is_cluster=True)


def _built() -> Json:
    scratch = given("map", np.zeros(32, np.uint32))
    return launch("tensor_built", 128, output("out", SAVED_WORDS), scratch, _tensor("in"))


def _tensor(name: str, size: int = _TENSOR_BYTES) -> Json:
    return given(name, of_every_width(seeded(name), size))


def _job(tensor: Json, corner: list[int], shift: int) -> Json:
    steps = tensor.get("element_strides", [1] * len(tensor["box"]))
    counts = [-(-span // step) for span, step in zip(tensor["box"], steps, strict=True)]
    if "interleave" in tensor:
        size = tensor["interleave"] * math.prod(counts) // counts[-2]
    else:
        size = TensorElement(tensor["type"]).size * tensor["box"][0] * math.prod(counts[1:])
    fields = *(*corner, 0, 0, 0, 0)[:5], len(corner), size, shift
    return {"name": "job", "bytes": struct.pack("<8i", *fields).hex()}
