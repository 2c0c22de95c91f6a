"""Between a format's bits and float64, which holds every value of every format."""

from collections.abc import Callable

import numpy as np

from sass2mlir.isa.meaning.formula import F16, F32, F64, Format, Rounding
from sass2mlir.machine.lanes.storage import Array, storage

TO_WHOLE: dict[Rounding, Callable[[Array], Array]] = {
    Rounding.RN: np.rint,
    Rounding.RZ: np.trunc,
    Rounding.RM: np.floor,
    Rounding.RP: np.ceil,
}
# By the width of the exponent: NumPy's own format of that range.
_NATIVE = {5: (F16, np.float16, np.uint16), 8: (F32, np.float32, np.uint32), 11: (F64, np.float64, np.uint64)}
_PRECISION = 61  # of the significand in `rounded`, which leaves room above it for a carry


def native(bits: Array, format: Format) -> Array:
    """The values, in NumPy's own type of the same range."""
    fuller, kind, holder = _NATIVE[format.exponent]
    bits = bits.astype(holder, copy=False)
    return (bits if format == fuller else bits << fuller.fraction - format.fraction).view(kind)


def widen(bits: Array, format: Format) -> Array:
    return native(bits, format).astype(np.float64, copy=False)


def narrow(value: Array, format: Format, rounding: Rounding = Rounding.RN) -> Array:
    """The bits of each value, rounded once."""
    (fuller, kind, holder), is_nan = _NATIVE[format.exponent], np.isnan(value)
    if format != F64 and (format != fuller or rounding is not Rounding.RN):
        value = _representable(value.astype(np.float64, copy=False), format, rounding)
    bits = value.astype(kind).view(holder)
    if format != fuller:
        bits >>= fuller.fraction - format.fraction
    bits = bits.astype(storage(format.width), copy=False)
    if np.count_nonzero(is_nan):
        bits[is_nan] = format.nan
    return bits


def _representable(value: Array, format: Format, rounding: Rounding) -> Array:
    """Counted in ulps, rounding is to a whole number. What overflows to infinity is merely left too large."""
    ulp = np.maximum(np.frexp(value)[1], 2 - format.bias) - (format.fraction + 1)
    result: Array = np.ldexp(TO_WHOLE[rounding](np.ldexp(value, -ulp)), ulp)
    if rounding is Rounding.RN:
        return result
    largest = (2 - 2.0**-format.fraction) * 2.0**format.bias
    floor, ceiling = (
        -np.inf if rounding is Rounding.RM else -largest,
        np.inf if rounding is Rounding.RP else largest,
    )
    return np.where(np.isinf(value), value, np.minimum(np.maximum(result, floor), ceiling))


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
