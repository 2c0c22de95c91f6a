"""A number's bytes as a kernel parameter."""

import math
import struct

from sass2mlir.launch.model import Element

_FORMATS = {Element.F16: "<e", Element.F32: "<f", Element.F64: "<d"}
_BF16_DIGITS = 8
_BF16_LOWEST_EXPONENT = -133  # of the smallest subnormal


def integer_range(element: Element) -> tuple[int, int]:
    span = 1 << 8 * element.size
    return (-span // 2, span // 2 - 1) if element.is_signed else (0, span - 1)


def pack_float(element: Element, value: float) -> bytes:
    """Round to nearest, ties to even. Raises OverflowError if a finite value would become infinite."""
    if element is not Element.BF16:
        return struct.pack(_FORMATS[element], float(value))
    if math.isfinite(value):
        # Rounding to f32 first would round twice.
        step = 2.0 ** max(math.frexp(value)[1] - _BF16_DIGITS, _BF16_LOWEST_EXPONENT)
        value = math.copysign(round(value / step) * step, value)
        if math.isinf(value):
            raise OverflowError
    return struct.pack("<f", value)[2:]
