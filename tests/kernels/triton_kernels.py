"""Triton kernels for tools.hardware. Only it imports this file, and only where Triton is installed."""

import triton
import triton.language as tl


@triton.jit
def layer_norm(x, y, columns, WIDTH: tl.constexpr):
    column = tl.arange(0, WIDTH)
    place, inside = tl.program_id(0) * columns + column, column < columns
    row = tl.load(x + place, inside, 0.0)
    centred = tl.where(inside, row - tl.sum(row) / columns, 0.0)
    tl.store(y + place, centred / tl.sqrt(tl.sum(centred * centred) / columns + 1e-5), inside)


@triton.jit
def matmul(a, b, c, size, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, size, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows * size + inner[None, :])
        total = tl.dot(left, tl.load(b + inner[:, None] * size + columns), total)
    tl.store(c + rows * size + columns, total.to(tl.float16))
