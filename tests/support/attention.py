"""The variants of tests/kernels/attention.cu, each with a launch."""

import functools
import struct

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.launch.model import Argument, Buffer, Element, Fill, Launch, Pointer
from tools.toolchain import KERNELS, compile_cubin


def attention_cubin(*macros):
    """Such as "CAUSAL" and "CAP=8"."""
    return compile_cubin(KERNELS / "attention.cu", *(f"-D{macro}" for macro in macros))


@functools.cache
def attention_kernel(*macros):
    return decode_kernel(read_cubin(attention_cubin(*macros)).functions[0])


def attention_launch(*macros, batch=2, heads=2, queries=48, keys=None):
    given = {"DEPTH": 64, "WARPS": 1, "GROUP": 1} | dict((*macro.split("="), "")[:2] for macro in macros)
    depth, warps, group = (int(given[name]) for name in ("DEPTH", "WARPS", "GROUP"))
    element, keys = Element.BF16 if "BF16" in given else Element.F16, keys or queries
    rows, key_rows = batch * heads * queries, batch * heads // group * keys
    buffers = (
        Buffer("q", element, rows * depth, Fill.NORMAL),
        Buffer("k", element, key_rows * depth, Fill.NORMAL),
        Buffer("v", element, key_rows * depth, Fill.NORMAL),
        Buffer("o", element, rows * depth, Fill.POISON),
        Buffer("lse", Element.F32, rows, Fill.POISON),
    )
    arguments = (
        *(Argument(each.name, bytes(8), (Pointer(0, each),)) for each in buffers),
        Argument("queries", struct.pack("<i", queries), scalar=Element.I32),
        Argument("keys", struct.pack("<i", keys), scalar=Element.I32),
        Argument("scale", struct.pack("<f", depth**-0.5), scalar=Element.F32),
    )
    return Launch("attention", (-(-queries // (16 * warps)), heads, batch), (32 * warps, 1, 1), 0, arguments)
