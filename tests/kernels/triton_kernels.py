"""Triton kernels for tools.hardware. Only it imports this file, and only where Triton is installed.

None uses an atomic, so each gives the same bits on every run.
"""

import triton
import triton.language as tl


@triton.jit
def swiglu(x, gate, y, count, WIDTH: tl.constexpr):
    place = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    opening = tl.load(gate + place, place < count).to(tl.float32)
    tl.store(y + place, tl.load(x + place, place < count) * opening * tl.sigmoid(opening), place < count)


@triton.jit
def dropout(x, y, seed, WIDTH: tl.constexpr):
    place = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(y + place, tl.where(tl.rand(seed, place) > 0.25, tl.load(x + place) / 0.75, 0.0))


@triton.jit
def gather(table, keys, y, size, WIDTH: tl.constexpr):
    place = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    key = tl.load(keys + place)
    tl.store(y + place, tl.load(table + (key * 7919 + place) % size) * 256 + key // 3)


@triton.jit
def softmax(x, y, columns, WIDTH: tl.constexpr):
    column = tl.arange(0, WIDTH)
    place, inside = tl.program_id(0) * columns + column, column < columns
    row = tl.load(x + place, inside, -float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(y + place, weights / tl.sum(weights), inside)


@triton.jit
def layer_norm(x, y, columns, WIDTH: tl.constexpr):
    column = tl.arange(0, WIDTH)
    place, inside = tl.program_id(0) * columns + column, column < columns
    row = tl.load(x + place, inside, 0.0)
    centred = tl.where(inside, row - tl.sum(row) / columns, 0.0)
    tl.store(y + place, centred / tl.sqrt(tl.sum(centred * centred) / columns + 1e-5), inside)


@triton.jit
def argmax(x, y, WIDTH: tl.constexpr):
    row = tl.load(x + tl.program_id(0) * WIDTH + tl.arange(0, WIDTH))
    tl.store(y + tl.program_id(0), tl.argmax(row, 0))


@triton.jit
def row_norm(x, y, columns, WIDTH: tl.constexpr):
    squares = tl.zeros((WIDTH,), tl.float64)
    for start in range(0, columns, WIDTH):
        column = start + tl.arange(0, WIDTH)
        part = tl.load(x + tl.program_id(0) * columns + column, column < columns, 0.0)
        squares += part * part
    tl.store(y + tl.program_id(0), tl.sqrt(tl.sum(squares)))


@triton.jit
def scan(x, y, WIDTH: tl.constexpr):
    place = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(y + place, tl.cumsum(tl.load(x + place), 0))


@triton.jit
def transpose(x, y, size, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    tl.store(y + columns * size + rows, tl.load(x + rows * size + columns))


@triton.jit
def matmul(a, b, c, size, depth, TILE: tl.constexpr, STEP: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, depth, STEP):
        inner = start + tl.arange(0, STEP)
        left = tl.load(a + rows * depth + inner[None, :])
        total = tl.dot(left, tl.load(b + inner[:, None] * size + columns), total)
    tl.store(c + rows * size + columns, total.to(c.dtype.element_ty))


@triton.jit
def attention(q, k, v, o, length, TILE: tl.constexpr, HEAD: tl.constexpr):
    tile = tl.program_id(1) * length * HEAD + tl.arange(0, TILE)[:, None] * HEAD + tl.arange(0, HEAD)[None, :]
    own = tile + tl.program_id(0) * TILE * HEAD
    queries = tl.load(q + own)
    top = tl.full((TILE,), -float("inf"), tl.float32)
    mass = tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, HEAD), tl.float32)
    for start in range(0, length, TILE):
        scores = tl.dot(queries, tl.trans(tl.load(k + tile + start * HEAD))) * 0.18
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, fading = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        top, mass = new_top, mass * fading + tl.sum(weights, 1)
        total = tl.dot(weights.to(tl.float16), tl.load(v + tile + start * HEAD), total * fading[:, None])
    tl.store(o + own, (total / mass[:, None]).to(tl.float16))


@triton.jit
def tma_square(x, y, size, TILE: tl.constexpr):
    source = tl.make_tensor_descriptor(x, [size, size], [size, 1], [TILE, TILE])
    target = tl.make_tensor_descriptor(y, [size, size], [size, 1], [TILE, TILE])
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    tile = source.load([row, column])
    target.store([row, column], tile * tile + 1.0)


@triton.jit
def tma_matmul(a, b, c, size, depth, TILE: tl.constexpr, STEP: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [size, depth], [depth, 1], [TILE, STEP])
    right = tl.make_tensor_descriptor(b, [depth, size], [size, 1], [STEP, TILE])
    product = tl.make_tensor_descriptor(c, [size, size], [size, 1], [TILE, TILE])
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, depth, STEP):
        total = tl.dot(left.load([row, start]), right.load([start, column]), total)
    product.store([row, column], total.to(tl.float16))
