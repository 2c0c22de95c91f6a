"""The float routines against exact rational arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest

from sass2mlir.isa.meaning.formula import BF16, F16, F32, F64, Format, Rounding
from sass2mlir.machine.lanes import floats
from sass2mlir.machine.lanes.storage import storage
from tools.record.operands import table_of

FORMATS = {"F16": F16, "BF16": BF16, "F32": F32, "F64": F64}
TO_WHOLE = {Rounding.RN: round, Rounding.RZ: math.trunc, Rounding.RM: math.floor, Rounding.RP: math.ceil}
TRIALS = 700

pytestmark = [pytest.mark.parametrize("rounding", Rounding), pytest.mark.parametrize("name", FORMATS)]


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


def exact(bits, format):
    exponent, fraction = divmod(bits % format.sign, 1 << format.fraction)
    significand = fraction + (1 << format.fraction) * (exponent > 0)
    size = significand * Fraction(2) ** (max(exponent, 1) - format.bias - format.fraction)
    return -size if bits & format.sign else size


def bits_of(value, format, rounding, flushes=False):
    """Of a value that is not zero."""
    sign, lowest = format.sign * (value < 0), 1 - format.bias
    exponent = abs(value.numerator).bit_length() - value.denominator.bit_length()
    exponent -= abs(value) < Fraction(2) ** exponent
    if not flushes:
        exponent = max(exponent, lowest)
    ulps = abs(TO_WHOLE[rounding](value / Fraction(2) ** (exponent - format.fraction)))
    bits = (exponent - lowest << format.fraction) + ulps
    if flushes and bits < 1 << format.fraction:
        return sign
    stays_finite = rounding in (Rounding.RZ, Rounding.RP if sign else Rounding.RM)
    return sign | min(bits, format.infinity - stays_finite)


def operands(name, rounding):
    """Three finite columns, rich in ties, cancellation, underflow and overflow."""
    format = FORMATS[name]
    rows = table_of(name, 0).view(np.uint64)[rounding.value * TRIALS :][:TRIALS, :3] & 2 * format.sign - 1
    return rows[(rows & format.infinity != format.infinity).all(axis=1)].T.astype(
        storage(format.width), order="C"
    )


def check(found, values, format, rounding, flushes=False):
    """The signs of exact zeros, and what is not finite, are left to the recording."""
    pairs = list(zip(found.tolist(), values, strict=True))
    assert len(pairs) > TRIALS // 3
    assert [bits if value else bits % format.sign for bits, value in pairs] == [
        bits_of(value, format, rounding, flushes) if value else 0 for _, value in pairs
    ]


def test_arithmetic_rounds_once(name, rounding):
    format, (a, b, c) = FORMATS[name], operands(name, rounding)
    values = [
        [exact(bits, format) for bits in row] for row in zip(a.tolist(), b.tolist(), c.tolist(), strict=True)
    ]
    products, fused = [x * y for x, y, _ in values], [x * y + z for x, y, z in values]
    check(floats.add(a, b, format, rounding), [x + y for x, y, _ in values], format, rounding)
    check(floats.multiply(a, b, format, rounding), products, format, rounding)
    check(floats.fused(a, b, c, format, rounding), fused, format, rounding)
    if format != F64:
        check(floats.flushed_multiply(a, b, format, rounding), products, format, rounding, flushes=True)
        check(floats.flushed_fused(a, b, c, format, rounding), fused, format, rounding, flushes=True)


def test_a_lane_does_not_depend_on_its_neighbours(name, rounding):
    """A routine takes a short cut only if every lane allows it, which edge operands never do."""
    format, columns = FORMATS[name], operands(name, rounding)
    for routine in (floats.fused, floats.flushed_fused)[: 1 + (format != F64)]:
        alone = [routine(*columns[:, at : at + 1], format, rounding)[0] for at in range(250)]
        assert alone == routine(*columns, format, rounding)[:250].tolist()


def test_a_tiny_addend_breaks_a_tie(name, rounding):
    format, one = FORMATS[name], FORMATS[name].power_of_two(0)
    tie = np.array([[one + 1], [one + (1 << format.fraction - 1)]], storage(format.width))  # (1 + ulp) * 1.5
    for addend in (1, format.sign | 1):
        value = exact(one + 1, format) * Fraction(3, 2) + exact(addend, format)
        found = floats.fused(*tie, np.array([addend], tie.dtype), format, rounding)
        assert found.tolist() == [bits_of(value, format, rounding)]


def test_conversions_of_floats(name, rounding):
    format, a = FORMATS[name], operands(name, rounding)[0]
    values = [exact(bits, format) for bits in a.tolist()]
    for target in (*FORMATS.values(), Format(8, 10), Format(5, 2), Format(5, 3)):
        check(floats.convert(a, format, target, rounding), values, target, rounding)
    wholes = list(map(TO_WHOLE[rounding], values))
    assert [exact(bits, format) for bits in floats.to_whole(a, format, rounding).tolist()] == wholes
    for width, signed in ((8, True), (16, False), (32, True), (32, False), (64, True), (64, False)):
        limit = 1 << width - signed
        expected = [min(max(whole, -limit * signed), limit - 1) % (1 << width) for whole in wholes]
        assert floats.to_integer(a, width, format, signed, rounding).tolist() == expected


def test_conversions_of_integers(name, rounding):
    format, column = FORMATS[name], table_of("integers", 0).view(np.uint64)[: TRIALS // 2, 0]
    for width, signed in ((32, True), (32, False), (64, True), (64, False)):
        a = column.astype(storage(width))
        values = [Fraction(n - (n >> width - 1 << width) * signed) for n in a.tolist()]
        check(floats.from_integer(a, width, signed, format, rounding), values, format, rounding)
