"""C = activation(scale * A B + bias + residual) in Triton, on a flat grid, with or without masks."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def gemm(
    c, m, n, k, b, a, scale, bias, residual,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr, LAYOUT: tl.constexpr,
    MASKED: tl.constexpr, EPILOGUE: tl.constexpr,
):  # fmt: skip
    down, across = tl.cdiv(m, ROWS), tl.cdiv(n, COLUMNS)
    band, within = tl.program_id(0) // (4 * across), tl.program_id(0) % (4 * across)
    height = min(down - 4 * band, 4)
    rows = (4 * band + within % height) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = within // height * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    along_a, along_b = tl.arange(0, DEPTH)[None, :], tl.arange(0, DEPTH)[:, None]
    a += rows * k + along_a if LAYOUT[0] == "k" else along_a * m + rows
    b += columns * k + along_b if LAYOUT[1] == "k" else along_b * n + columns
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, k, DEPTH):
        if MASKED:
            left = tl.load(a, (rows < m) & (along_a < k - start), 0.0)
            right = tl.load(b, (columns < n) & (along_b < k - start), 0.0)
        else:
            left, right = tl.load(a), tl.load(b)
        total = tl.dot(left, right, total)
        a += DEPTH if LAYOUT[0] == "k" else DEPTH * m
        b += DEPTH if LAYOUT[1] == "k" else DEPTH * n
    inside = (rows < m) & (columns < n) if MASKED else None
    if EPILOGUE != "none":
        total *= scale
    if EPILOGUE != "none" and EPILOGUE != "scale":
        total += tl.load(bias + columns, columns < n if MASKED else None)
    if EPILOGUE == "relu":
        total = tl.maximum(total, 0.0)
    if EPILOGUE == "silu":
        total *= tl.sigmoid(total)
    if EPILOGUE == "gelu":
        total *= 0.5 + 0.5 * libdevice.erf(total * 0.7071067811865476)
    if EPILOGUE == "residual":
        total += tl.load(residual + rows * n + columns, inside)
    tl.store(c + rows * n + columns, total.to(c.dtype.element_ty), inside)
