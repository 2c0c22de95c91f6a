"""The arithmetic of Hopper's tensor cores. Each kind computes dot products along the last axis.

A sum of floats is not a chain of roundings. The products are exact, and keep the sum of their factors'
exponents without being normalized. They and the addend are aligned to the largest of those exponents, cut off
towards zero a fixed number of bits below it, and added exactly. An f32 result is cut off too, and an f16 is
rounded to nearest.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sass2mlir.isa.codec import build
from sass2mlir.isa.meaning import formula_of
from sass2mlir.isa.meaning.formula import BF16, F16, F32, Format, Formula, Rounding
from sass2mlir.isa.operation import register
from sass2mlir.isa.registers import File
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.lanes import floats
from sass2mlir.machine.plain import evaluate

_NO_EXPONENT = -10_000  # a zero takes no part in the alignment
_LOWEST_ALIGNMENT = -133


class Encoding(NamedTuple):
    """How the cells of a factor hold a number."""

    format: Format
    padding: int = 0  # low bits that are ignored
    has_infinity: bool = True  # without it, the top exponent holds numbers too, and one NaN


ENCODINGS = {
    "F16": Encoding(F16),
    "BF16": Encoding(BF16),
    "TF32": Encoding(Format(8, 10), padding=13),
    "E5M2": Encoding(Format(5, 2)),
    "E4M3": Encoding(Format(4, 3), has_infinity=False),
}


@dataclass(frozen=True)
class FloatDot:
    a: Encoding
    b: Encoding
    sum: Format  # F32 or F16
    negated: bool = False  # the products
    kept: int = 25  # bits below the largest exponent; 13 for eight-bit factors

    def __call__(self, a: Array, b: Array, c: Array) -> Array:
        """All of the last axis is summed in one step, as an instruction's whole depth is."""
        a_values, a_exponents = _decode(np.moveaxis(a, -1, 0), self.a)
        b_values, b_exponents = _decode(np.moveaxis(b, -1, 0), self.b)
        addend, addend_exponent = _decode_sum(c[..., 0], self.sum)
        top = np.maximum((a_exponents + b_exponents).max(axis=0), addend_exponent)
        unit = np.ldexp(1.0, np.maximum(top, _LOWEST_ALIGNMENT) - self.kept)
        terms = (-a_values if self.negated else a_values) * b_values
        terms = np.trunc(terms / unit)
        total = (terms.sum(axis=0) + np.trunc(addend / unit)) * unit
        return self._narrow(total)[..., None]

    def _narrow(self, total: Array) -> Array:
        if self.sum == F32:
            result = floats.narrow(
                np.where(np.abs(total) >= 2.0**128, total * np.inf, total), F32, Rounding.RZ
            )
            lost = max(F32.fraction - self.kept, 0)
            result = np.where(np.isnan(total), result, result >> lost << lost)
        else:
            result = floats.narrow(total, self.sum, Rounding.RN)
        return np.where(result == self.sum.sign, 0, result)  # no result is a negative zero


@dataclass(frozen=True)
class DoubleDot:
    """A chain of DFMA, NaNs and all. Each number is two words of the last axis."""

    rounding: tuple[str, ...] = ()
    signs: tuple[tuple[str, ...], ...] = ((), (), ())  # the marks of a, b and c

    def __call__(self, a: Array, b: Array, c: Array) -> Array:
        total, signs = [c[..., 0].ravel(), c[..., 1].ravel()], self.signs
        for step in range(0, a.shape[-1], 2):
            factors = [
                np.broadcast_to(x[..., step + word], c.shape[:-1]).ravel() for x in (a, b) for word in (0, 1)
            ]
            total = list(evaluate(_fused(self.rounding, signs), [*factors, *total]))
            signs = (*signs[:2], ())
        return np.stack(total, axis=-1).reshape(c.shape)


@dataclass(frozen=True)
class IntegerDot:
    """Of bytes, into 32 bits."""

    a_signed: bool
    b_signed: bool
    saturates: bool = False

    def __call__(self, a: Array, b: Array, c: Array) -> Array:
        a, b = (x.view(np.int8) if signed else x for x, signed in ((a, self.a_signed), (b, self.b_signed)))
        total = np.einsum("...k,...k->...", a, b, dtype=np.int64)[..., None] + c.view(np.int32)
        result: Array = total.clip(-(1 << 31), (1 << 31) - 1) if self.saturates else total
        return result.astype(np.uint32)


def bit_dot(a: Array, b: Array, c: Array) -> Array:
    """Of single bits, in cells of any size."""
    total: Array = np.bitwise_count(a & b).sum(axis=-1, keepdims=True, dtype=np.uint32) + c
    return total


@functools.cache
def _fused(rounding: tuple[str, ...], signs: tuple[tuple[str, ...], ...]) -> Formula:
    operands = (register(File.R(2 * place), *marks) for place, marks in enumerate(((), *signs)))
    formula = formula_of(build("DFMA", rounding, operands))
    assert formula is not None
    return formula


def _decode(cells: Array, encoding: Encoding) -> tuple[Array, Array]:
    values, exponents = _tables(encoding)
    codes = cells >> encoding.padding
    return values.take(codes), exponents.take(codes)


def _decode_sum(cells: Array, format: Format) -> tuple[Array, Array]:
    return floats.widen(cells.astype(np.uint32), format), _exponents(cells, format)


@functools.cache
def _tables(encoding: Encoding) -> tuple[Array, Array]:
    format = encoding.format
    codes = np.arange(1 << format.width)
    magnitudes, exponents = codes % (1 << format.width - 1), _exponents(codes, format)
    fields, fractions = np.divmod(magnitudes, 1 << format.fraction)
    values = np.ldexp(fractions / (1 << format.fraction) + (fields > 0), exponents)
    if encoding.has_infinity:
        values = np.where(fields == fields.max(), np.where(fractions, np.nan, np.inf), values)
    else:
        values[magnitudes == magnitudes.max()] = np.nan
    return np.where(codes == magnitudes, values, -values), exponents


def _exponents(codes: Array, format: Format) -> Array:
    """A subnormal has the exponent of the smallest normal number."""
    magnitudes = codes & (1 << format.width - 1) - 1
    fields = np.maximum(magnitudes >> format.fraction, 1).astype(np.int16)
    return np.where(magnitudes, fields - ((1 << format.exponent - 1) - 1), np.int16(_NO_EXPONENT))
