"""The variants of tests/kernels/gemm.cu, each with a launch."""

import functools
import struct

import numpy as np

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.launch.model import Argument, Buffer, Element, Fill, Launch, Pointer
from tools.toolchain import KERNELS, compile_cubin

SCALE = 0.375


def gemm_cubin(*macros):
    return compile_cubin(KERNELS / "gemm.cu", *(f"-D{macro}" for macro in macros))


@functools.cache
def gemm_kernel(*macros):
    return decode_kernel(read_cubin(gemm_cubin(*macros)).functions[0])


def gemm_launch(*macros, m=24, n=40, k=208, batch=1, folder=None):
    """Under FP8 it needs a folder, for files of bytes among which is no NaN."""
    element, warps = Element.BF16 if "BF16" in macros else Element.F16, 2 if "WARPS=2" in macros else 1

    def factor(name, count):
        if not any(macro.startswith("FP8") for macro in macros):
            return Buffer(name, element, count, Fill.NORMAL)
        random = np.random.default_rng(count)
        np.save(
            folder / name,
            random.integers(0x44, size=count, dtype=np.uint8) | random.choice(np.uint8([0, 0x80]), count),
        )
        return Buffer(name, Element.U8, count, folder / f"{name}.npy")

    buffers = (
        factor("a", batch * m * k),
        factor("b", n * k),
        Buffer("c", element, batch * m * n, Fill.NORMAL if "IN_PLACE" in macros else Fill.POISON),
        Buffer("bias", Element.F32, max(m, n) + 8, Fill.NORMAL),
    )
    sizes = {"m": m, "n": n, "k": k}
    arguments = (
        *(Argument(each.name, bytes(8), (Pointer(0, each),)) for each in buffers),
        *(Argument(name, struct.pack("<i", size), scalar=Element.I32) for name, size in sizes.items()),
        Argument("scale", struct.pack("<f", SCALE), scalar=Element.F32),
    )
    return Launch("gemm", (-(-m // (16 * warps)), -(-n // 32), batch), (32 * warps, 1, 1), 0, arguments)
