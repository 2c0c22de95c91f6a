"""Triton kernels that take tensor maps from the host, and attention through tensor maps of either kind."""

import triton
import triton.language as tl


@triton.jit
def mapped_matmul(a, b, c, depth, TILE: tl.constexpr, STEP: tl.constexpr):
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, depth, STEP):
        total = tl.dot(a.load([row, start]), b.load([start, column]), total)
    c.store([row, column], total.to(c.dtype))


@triton.jit
def mapped_attention(q, k, v, o, length, TILE: tl.constexpr, HEAD: tl.constexpr):
    row = tl.program_id(0) * TILE
    queries = q.load([row, 0])
    top = tl.full((TILE,), -float("inf"), tl.float32)
    mass = tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, HEAD), tl.float32)
    for start in range(0, length, TILE):
        scores = tl.dot(queries, k.load([start, 0]).T) * 0.18
        scores = tl.where(start + tl.arange(0, TILE)[None, :] < length, scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, fading = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        top, mass = new_top, mass * fading + tl.sum(weights, 1)
        total = tl.dot(weights.to(tl.float16), v.load([start, 0]), total * fading[:, None])
    o.store([row, 0], (total / mass[:, None]).to(tl.float16))


@triton.jit
def tma_attention(q, k, v, o, length, TILE: tl.constexpr, HEAD: tl.constexpr):
    queries = tl.make_tensor_descriptor(q, [length, HEAD], [HEAD, 1], [TILE, HEAD])
    keys = tl.make_tensor_descriptor(k, [length, HEAD], [HEAD, 1], [TILE, HEAD])
    values = tl.make_tensor_descriptor(v, [length, HEAD], [HEAD, 1], [TILE, HEAD])
    outputs = tl.make_tensor_descriptor(o, [length, HEAD], [HEAD, 1], [TILE, HEAD])
    mapped_attention(queries, keys, values, outputs, length, TILE, HEAD)
