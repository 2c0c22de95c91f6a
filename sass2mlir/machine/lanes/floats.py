"""IEEE 754 arithmetic on the bits of any format, correctly rounded. Callers silence NumPy's warnings.

Each operation finds the float64 nearest to its exact result, and the sign of what that leaves out. That is
enough to round to any format in any direction.
"""

import numpy as np

from sass2mlir.isa.meaning.formula import F32, F64, Format, Rounding
from sass2mlir.machine.lanes.rounding import TO_WHOLE, narrow, native, rounded, widen
from sass2mlir.machine.lanes.storage import Array, as_signed, stored

__all__ = ["add", "convert", "fused", "multiply", "narrow", "widen"]

# These bits of a float64 are clear where it is a value of a narrower format, or lies midway between two.
_BELOW_ANY_MIDPOINT = np.array((1 << F64.fraction - F32.fraction - 1) - 1, np.uint64)
_LEAST_NORMAL = 2.0 ** (1 - F64.bias)
_FAR = 200  # an addend so many binades below the other counts only by its sign


def add(a: Array, b: Array, format: Format, rounding: Rounding) -> Array:
    if rounding is Rounding.RN and format in (F32, F64):
        return narrow(native(a, format) + native(b, format), format)
    if format == F64:
        return _fused_doubles(widen(a, F64), np.ones(1), widen(b, F64), rounding)
    return narrow(_odd_sum(widen(a, format), widen(b, format), rounding), format, rounding)


def multiply(a: Array, b: Array, format: Format, rounding: Rounding) -> Array:
    if rounding is Rounding.RN and format in (F32, F64):
        return narrow(native(a, format) * native(b, format), format)
    if format == F64:
        neutral = np.array([0.0 if rounding is Rounding.RM else -0.0])
        return _fused_doubles(widen(a, F64), widen(b, F64), neutral, rounding)
    return narrow(_product(a, b, format), format, rounding)


def fused(a: Array, b: Array, c: Array, format: Format, rounding: Rounding) -> Array:
    if format == F64:
        return _fused_doubles(widen(a, F64), widen(b, F64), widen(c, F64), rounding)
    return narrow(_odd_sum(_product(a, b, format), widen(c, format), rounding), format, rounding)


def flushed_multiply(a: Array, b: Array, format: Format, rounding: Rounding) -> Array:
    return _narrow_and_flush(_product(a, b, format), format, rounding)


def flushed_fused(a: Array, b: Array, c: Array, format: Format, rounding: Rounding) -> Array:
    return _narrow_and_flush(_odd_sum(_product(a, b, format), widen(c, format), rounding), format, rounding)


def _narrow_and_flush(value: Array, format: Format, rounding: Rounding) -> Array:
    bits = narrow(value, format, rounding)
    # Most often none is near the limit.
    if np.count_nonzero(bits & format.infinity - (1 << format.fraction)) == bits.size:
        return bits
    is_tiny = narrow(2 * value, format, rounding) & format.nan < 2 << format.fraction
    return np.where(is_tiny, bits & format.sign, bits)


def _product(a: Array, b: Array, format: Format) -> Array:
    """Exact, in any format but FP64."""
    assert format.width <= F32.width
    return widen(a, format) * widen(b, format)


def _odd_sum(a: Array, b: Array, rounding: Rounding) -> Array:
    """A float64 that rounds to any narrower format as the exact sum does."""
    total = _plain_sum(a, b, rounding)
    if np.count_nonzero(total.view(np.uint64) & _BELOW_ANY_MIDPOINT) == total.size:
        return total
    error = _error_of_sum(a, b, total)
    return _to_odd(total, error) if np.count_nonzero(error) else total


def _plain_sum(a: Array, b: Array, rounding: Rounding) -> Array:
    """To the nearest, but with the sign that this rounding gives to a zero."""
    return -(-a - b) if rounding is Rounding.RM else a + b


def _error_of_sum(a: Array, b: Array, total: Array) -> Array:
    """Exact (Knuth), or a NaN where the sum is not finite."""
    share = total - a
    error: Array = (a - (total - share)) + (b - share)
    return error


def _to_odd(value: Array, error: Array) -> Array:
    """Of the two neighbours of an inexact result, the odd one. Rounding that again rounds only once."""
    is_inexact = np.abs(error) > 0
    truncated = value.view(np.uint64) - (is_inexact & (np.signbit(error) != np.signbit(value)))
    odd: Array = (truncated | is_inexact).view(np.float64)
    return odd


def _split(a: Array) -> tuple[Array, Array]:
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high


def _fused_doubles(a: Array, b: Array, c: Array, rounding: Rounding) -> Array:
    """By Dekker's exact product and a sum rounded to odd, on values scaled so that nothing overflows."""
    (x, x_exponent), (y, y_exponent), (z, z_exponent) = np.frexp(a), np.frexp(b), np.frexp(c)
    product, product_exponent = x * y, x_exponent + y_exponent
    (x_high, x_low), (y_high, y_low) = _split(x), _split(y)
    residue = x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low

    gap = z_exponent - product_exponent
    shift = np.where((product == 0) | (z == 0), 0, np.minimum(np.maximum(gap, -_FAR), _FAR))
    scale = np.where((product == 0) | (shift == _FAR), z_exponent - shift, product_exponent)
    addend = np.ldexp(z, shift)

    head = _plain_sum(product, addend, rounding)
    lost = _error_of_sum(product, addend, head)
    tail = lost + residue
    tail = _to_odd(tail, _error_of_sum(lost, residue, tail))
    total = np.where(np.abs(tail) > 0, head + tail, head)
    if rounding is Rounding.RN:
        result = np.ldexp(total, scale)
        if not np.count_nonzero((np.abs(result) <= _LEAST_NORMAL) & (total != 0)):  # or it is rounded twice
            return narrow(result, F64)
    return rounded(total, _error_of_sum(head, tail, total), F64, rounding, scale)


def convert(a: Array, source: Format, target: Format, rounding: Rounding) -> Array:
    return narrow(native(a, source), target, rounding)


def to_whole(a: Array, format: Format, rounding: Rounding) -> Array:
    return narrow(TO_WHOLE[rounding](widen(a, format)), format)


def to_integer(a: Array, width: int, format: Format, signed: bool, rounding: Rounding) -> Array:
    whole, limit = TO_WHOLE[rounding](widen(a, format)), 1 << width - signed
    within = np.where(whole < limit, np.maximum(whole, -limit if signed else 0), 0)
    return stored(
        np.where(whole >= limit, limit - 1, within.astype(np.int64 if signed else np.uint64)), width
    )


def from_integer(a: Array, width: int, signed: bool, format: Format, rounding: Rounding) -> Array:
    a = as_signed(a, width) if signed else a
    if width <= F64.fraction:
        return narrow(a.astype(np.float64), format, rounding)
    high, low = (a >> 32).astype(np.float64) * 2.0**32, (a & 0xFFFFFFFF).astype(np.float64)
    return rounded(high + low, _error_of_sum(high, low, high + low), format, rounding)


def less(a: Array, b: Array, format: Format) -> Array:
    return native(a, format) < native(b, format)


def equal(a: Array, b: Array, format: Format) -> Array:
    return np.equal(native(a, format), native(b, format))


def minimum(a: Array, b: Array, format: Format) -> Array:
    return _extreme(np.less, a | b, a, b, format)


def maximum(a: Array, b: Array, format: Format) -> Array:
    return _extreme(np.greater, a & b, a, b, format)


def _extreme(beats: np.ufunc, if_equal: Array, a: Array, b: Array, format: Format) -> Array:
    x, y = native(a, format), native(b, format)
    best, is_nan = np.where(x == y, if_equal, np.where(beats(x, y), a, b)), np.isnan(y)
    if np.count_nonzero(is_nan):
        best = np.where(is_nan, np.where(np.isnan(x), format.nan, a), best)
    return best


def flush(a: Array, format: Format) -> Array:
    exponents = a & format.infinity
    return a if np.count_nonzero(exponents) == a.size else np.where(exponents, a, a & format.sign)
