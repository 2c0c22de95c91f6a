"""Triton kernels, for processes that have no MLIR."""

import triton
import triton.language as tl


@triton.jit
def rounding(out, near_one):
    """Gives 0 unless the multiply and the add are fused, so it shows which code ran."""
    tl.store(out, near_one * near_one - 1.00048828125)


@triton.jit
def asserting(out, near_one):
    tl.device_assert(near_one > 0, "not positive")
    tl.store(out, near_one * near_one - 1.00048828125)
