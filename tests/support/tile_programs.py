"""Tile programs written out directly, for tests that need no recovery."""

import math

import numpy as np

from sass2mlir.isa.meaning import ieee
from sass2mlir.isa.meaning.formula import BF16, F16, F32, Primitive, Rounding, make, number
from sass2mlir.launch.model import Element
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.tiles.generation.wishes import Wishes
from sass2mlir.tiles.program import MASS, PRODUCT, TOP, TOTAL, Attention, Output, View


def constant(value):
    return number(int(np.float32(value).view(np.uint32)))


def times(a, b):
    return make(Primitive.FLOAT_MULTIPLY, 32, (a, b), (F32, Rounding.RN))


def approximate(name, a):
    return make(Primitive.APPROXIMATE, 32, (a,), (name, F32))


def chosen_for(program, **options):
    return Wishes(**options).tiling_for(program)


def attention(
    depth=64, element=Element.F16, causal=False, batch=2, heads=2, queries=256, keys=None, cap=None
):
    """On dense [batch, length, heads, depth] tensors. The source's parameters are q, k, v, o and lse."""
    keys, scale = keys or queries, depth**-0.5
    kept = [index for index, extent in enumerate((heads, batch)) if extent > 1]

    def view(parameter, element, rows, columns, row_stride, *strides):
        return View(Place(parameter), element, rows, columns, row_stride, tuple(strides[i] for i in kept))

    def dense(parameter, rows):
        row = 2 * depth * heads
        return view(parameter, element, rows, depth, row, 2 * depth, rows * row)

    score = approximate("TANH", times(PRODUCT, constant(scale / cap))) if cap else PRODUCT
    scale = cap or scale
    mean = ieee.converted(
        times(TOTAL, approximate("RCP", MASS)), F32, F16 if element is Element.F16 else BF16
    )
    logarithm = times(approximate("LG2", MASS), constant(math.log(2)))
    log_sum = make(Primitive.FLOAT_FUSED, 32, (TOP, constant(scale), logarithm), (F32, Rounding.RN))
    outputs = (
        Output(dense(3, queries), mean),
        Output(view(4, Element.F32, queries, 1, 4, 4 * queries, 4 * queries * heads), log_sum),
    )
    shape = tuple((heads, batch)[index] for index in kept)
    rate, diagonal = float(np.float32(scale * math.log2(math.e))), keys - queries if causal else None
    return Attention(shape, dense(0, queries), dense(1, keys), dense(2, keys), score, rate, diagonal, outputs)
