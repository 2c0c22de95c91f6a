"""GEMM programs written out directly, for tests that need no recovery."""

from sass2mlir.isa.meaning import ieee
from sass2mlir.isa.meaning.formula import BF16, F16, F32, Primitive, Rounding, make
from sass2mlir.launch.model import Element
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.tiles.program import PRODUCT, Factor, Gemm, Output, View, input_leaf
from tests.support.tile_programs import constant

FORMATS = {Element.F16: F16, Element.BF16: BF16}


def gemm(m=256, n=256, k=256, element=Element.F16, layout="kk", result=None, batch=(), inputs=()):
    """On dense matrices. `inputs` gives the rows and columns of f16 addends, after which comes a ReLU."""

    def dense(parameter, element, rows, columns):
        strides = [rows * columns * element.size]
        for extent in batch:
            strides.append(strides[-1] * extent)
        return View(Place(parameter), element, rows, columns, columns * element.size, tuple(strides[:-1]))

    def factor(parameter, lines):
        is_k_major = layout[parameter] == "k"
        return Factor(dense(parameter, element, *((lines, k) if is_k_major else (k, lines))), is_k_major)

    value, result = PRODUCT, result or (element if element in FORMATS else Element.F16)
    for number in range(len(inputs)):
        addend = ieee.converted(input_leaf(number, Element.F16), F16, F32)
        value = make(Primitive.FLOAT_ADD, 32, (value, addend), (F32, Rounding.RN))
    if inputs:
        value = make(Primitive.FLOAT_MAXIMUM, 32, (value, constant(0)), F32)
    function = ieee.converted(value, F32, FORMATS[result]) if result in FORMATS else value
    views = tuple(dense(3 + number, Element.F16, *shape) for number, shape in enumerate(inputs))
    return Gemm(batch, factor(0, m), factor(1, n), views, (Output(dense(2, result, m, n), function),))
