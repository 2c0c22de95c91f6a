"""Between a format's bits and float64, which holds every value of every format."""

import numpy as np

from sass2mlir.isa.meaning.formula import F16, F32, F64, Format, Rounding
from sass2mlir.machine.lanes.storage import Array, storage

_NATIVE = {F16: (np.float16, np.uint16), F32: (np.float32, np.uint32), F64: (np.float64, np.uint64)}
_PRECISION = 61  # of the significand in `rounded`, which leaves room above it for a carry


def native(bits: Array, format: Format) -> Array:
    """The values, in the first of NumPy's own types that has their range."""
    if format == F32:
        return bits.view(np.float32)
    if format.exponent == F64.exponent:
        return (bits.astype(np.uint64, copy=False) << F64.fraction - format.fraction).view(np.float64)
    if format.exponent == F32.exponent:
        return (bits << F32.fraction - format.fraction).view(np.float32)
    return (bits << F16.fraction - format.fraction).astype(np.uint16).view(np.float16)


def widen(bits: Array, format: Format) -> Array:
    return native(bits, format).astype(np.float64, copy=False)


def narrow(value: Array, format: Format, rounding: Rounding = Rounding.RN) -> Array:
    """The bits of each value, rounded once."""
    if rounding is not Rounding.RN or format not in _NATIVE:
        return rounded(value.astype(np.float64, copy=False), np.zeros(1), format, rounding)
    kind, holder = _NATIVE[format]
    bits, is_nan = value.astype(kind).view(holder).astype(storage(format.width), copy=False), np.isnan(value)
    if np.count_nonzero(is_nan):
        bits[is_nan] = format.nan
    return bits


def rounded(value: Array, error: Array, format: Format, rounding: Rounding, scale: Array | int = 0) -> Array:
    """The bits of (value + error) * 2**scale. Of the error, which is below an ulp, only the sign counts."""
    is_finite, is_negative = np.isfinite(value), np.signbit(value)
    fraction, exponent = np.frexp(np.where(is_finite, np.abs(value), 0))
    excess = np.where(is_negative, -error, error)
    significand = (fraction * 2.0**_PRECISION).astype(np.int64) + (excess > 0) - (excess < 0)
    borrowed = significand < 1 << _PRECISION - 1  # just below a power of two
    significand, biased = (
        significand << borrowed,
        exponent.astype(np.int64) - borrowed + scale + format.bias - 1,
    )

    dropped = np.minimum(_PRECISION - 1 - format.fraction + np.maximum(1 - biased, 0), _PRECISION + 1)
    if rounding is Rounding.RN:
        goes_away, increment = np.ones(1, np.bool_), (1 << dropped - 1) - 1 + (significand >> dropped & 1)
    else:
        goes_away = (is_negative == (rounding is Rounding.RM)) & (rounding is not Rounding.RZ)
        increment = ((1 << dropped) - 1) * goes_away
    # The significand's leading one adds to the exponent, and so does a carry out of it.
    field = np.minimum(np.maximum(biased - 1, 0), 2 * format.bias).astype(np.uint64) << format.fraction
    bits = field + (significand + increment >> dropped).astype(np.uint64)
    bits = np.minimum(bits, np.uint64(format.infinity - 1) + goes_away)

    bits = np.where(is_finite, bits * (value != 0), format.infinity) | is_negative * np.uint64(format.sign)
    return np.where(np.isnan(value), format.nan, bits).astype(storage(format.width))
