import triton
import triton.language as tl


@triton.jit
def add(x, y, CONSTANT: tl.constexpr):
    at = tl.arange(0, 128)
    tl.store(y + at, tl.load(x + at) + CONSTANT)


@triton.jit
def double(source, target):
    at = [tl.program_id(0) * 64, tl.program_id(1) * 64]
    target.store(at, source.load(at) * 2)
