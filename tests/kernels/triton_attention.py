"""Attention in Triton, on [problems, length, depth] tensors. The output comes first among the parameters."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def attention(
    o, lse, scale, length, v, k, q,
    ROWS: tl.constexpr, KEYS: tl.constexpr, DEPTH: tl.constexpr, CAUSAL: tl.constexpr, RAGGED: tl.constexpr,
    CAP: tl.constexpr, FINITE_MASK: tl.constexpr, NATURAL: tl.constexpr, SLOPE: tl.constexpr,
    SCALES_QUERIES: tl.constexpr,
):  # fmt: skip
    problem, first = tl.program_id(0).to(tl.int64) * length, tl.program_id(1) * ROWS
    rows, depths = first + tl.arange(0, ROWS), tl.arange(0, DEPTH)[None, :]
    own, is_own = (problem + rows[:, None]) * DEPTH + depths, (rows < length) | (not RAGGED)
    queries = tl.load(q + own, is_own[:, None], 0.0)
    if SCALES_QUERIES:
        queries, scale = (queries * scale).to(queries.dtype), 1.0
    top = tl.full((ROWS,), -float("inf"), tl.float32)
    mass, total = tl.zeros((ROWS,), tl.float32), tl.zeros((ROWS, DEPTH), tl.float32)
    middle = first if CAUSAL else length
    for ON_DIAGONAL in tl.static_range(2 if CAUSAL else 1):
        for start in range(middle * ON_DIAGONAL, middle + ROWS * ON_DIAGONAL, KEYS):
            columns = start + tl.arange(0, KEYS)
            places, is_there = (
                (problem + columns[:, None]) * DEPTH + depths,
                (columns < length) | (not RAGGED),
            )
            scores = tl.dot(queries, tl.trans(tl.load(k + places, is_there[:, None], 0.0))) * scale
            if CAP != 0:
                scores = CAP * libdevice.tanh(scores / CAP)
            if SLOPE != 0:
                scores += SLOPE * (columns[None, :] - rows[:, None])
            is_seen = is_there[None, :] & ((columns[None, :] <= rows[:, None]) | (not ON_DIAGONAL))
            if FINITE_MASK:
                scores += tl.where(is_seen, 0, -1e6)
            else:
                scores = tl.where(is_seen, scores, -float("inf"))
            if not NATURAL:
                scores *= 1.44269504
            new_top = tl.maximum(top, tl.max(scores, 1))
            if NATURAL:
                weights, fading = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
            else:
                weights, fading = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
            top, mass = new_top, mass * fading + tl.sum(weights, 1)
            values = tl.load(v + places, is_there[:, None], 0.0)
            total = tl.dot(weights.to(values.dtype), values, total * fading[:, None])
    tl.store(o + own, (total / mass[:, None]).to(queries.dtype), is_own[:, None])
    tl.store(lse + problem + rows, top + (tl.log(mass) if NATURAL else tl.log2(mass)), is_own)
