"""The elements of a view, in the bytes that its pointer leads to."""

import numpy as np

from sass2mlir.isa.meaning.formula import BF16, F16, F32, Format
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.model import Element
from sass2mlir.machine.lanes.rounding import narrow, widen
from sass2mlir.tiles.program import Encoding, Fp8, View

FORMAT_OF: dict[Encoding, Format] = {Element.F16: F16, Element.BF16: BF16, Element.F32: F32}
# With a zero above its exponent, and so 256 times smaller, an e4m3 is a number of this format.
_SMALL_E4M3, _E4M3_NAN = Format(5, 3), 0x7F
_E5M2 = Format(5, 2)


def matrices(view: View, batch: tuple[int, ...], memory: Array) -> Array:
    """Their bits, as [*batch, rows, columns]. It is no copy."""
    shape = (*batch, view.rows, view.columns)
    strides = (*view.batch_strides, view.row_stride, view.element.size)
    return np.ndarray(shape, f"u{view.element.size}", memory, view.start, strides)


def decoded(element: Encoding, bits: Array) -> Array:
    """In float64."""
    with np.errstate(invalid="ignore"):
        if element is not Fp8.E4M3:
            return widen(bits, _E5M2 if element is Fp8.E5M2 else FORMAT_OF[element])
        size = np.where(bits & 0x7F == _E4M3_NAN, np.nan, 256 * widen(bits & 0x7F, _SMALL_E4M3))
    return np.where(bits >> 7, -size, size)


def encoded(element: Encoding, values: Array) -> Array:
    """The bits of the nearest. An e4m3 saturates."""
    if element is not Fp8.E4M3:
        return narrow(values, _E5M2 if element is Fp8.E5M2 else FORMAT_OF[element])
    bits: Array = (
        np.minimum(narrow(np.abs(values) / 256, _SMALL_E4M3), _E4M3_NAN - 1) | np.signbit(values) << 7
    )
    return bits.astype(np.uint8)
