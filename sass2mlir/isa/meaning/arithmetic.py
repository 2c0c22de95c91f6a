"""Sums, products and fused multiply-adds of floats and doubles."""

from collections.abc import Sequence
from typing import NamedTuple

from sass2mlir.isa.meaning import ieee
from sass2mlir.isa.meaning.formula import F32, F64, Expr, Format, Primitive, Rounding, make, select
from sass2mlir.isa.meaning.reading import Reading, Results, meaning

_SCALES = {"D8": -3, "D4": -2, "D2": -1, "M2": 1, "M4": 2, "M8": 3}
_FLUSHED = {
    Primitive.FLOAT_MULTIPLY: Primitive.FLUSHED_MULTIPLY,
    Primitive.FLOAT_FUSED: Primitive.FLUSHED_FUSED,
}
_QUIET = 1 << F64.fraction - 1
_INVALID = F64.sign | F64.infinity | _QUIET


class Mode(NamedTuple):
    """The modifiers that arithmetic has in every format but FP64."""

    rounding: Rounding
    flushes: bool
    zero_wins: bool  # zero times anything is zero
    saturates: bool
    scale: int

    @staticmethod
    def of(it: Reading) -> "Mode":
        rounding, zero_wins = it.pick(ieee.ROUNDINGS, Rounding.RN), it.has("FMZ")
        return Mode(rounding, zero_wins or it.has("FTZ"), zero_wins, it.has("SAT"), it.pick(_SCALES, 0))

    def apply(self, primitive: Primitive, values: Sequence[Expr], format: Format) -> Expr:
        a, b, *c = (ieee.flushed(value, format, self.flushes) for value in values)
        if self.zero_wins:
            has_zero = ieee.is_zero(a, format) | ieee.is_zero(b, format)
            a, b = select(has_zero, 0, a), select(has_zero, 0, b)
        if self.scale:  # FP64 holds the product exactly
            factors = (
                ieee.scaled(ieee.converted(a, format, F64), self.scale, F64),
                ieee.converted(b, format, F64),
            )
            narrowed = ieee.converted_and_flushed if self.flushes else ieee.converted
            result = narrowed(make(primitive, 64, factors, (F64, Rounding.RN)), F64, format, self.rounding)
        elif self.flushes and primitive in _FLUSHED:
            result = make(_FLUSHED[primitive], format.width, (a, b, *c), (format, self.rounding))
        else:  # a sum that is subnormal is exact, so it does not matter when that is flushed
            result = make(primitive, format.width, (a, b, *c), (format, self.rounding))
            result = ieee.flushed(result, format, self.flushes)
        return ieee.saturated(result, format) if self.saturates else result


def _single(it: Reading, primitive: Primitive) -> Results:
    return [Mode.of(it).apply(primitive, [ieee.operand(source, F32) for source in it.sources], F32)]


def _double(it: Reading, primitive: Primitive) -> Results:
    values = tuple(ieee.operand(source, F64) for source in it.sources)
    result = make(primitive, 64, values, (F64, it.pick(ieee.ROUNDINGS, Rounding.RN)))
    result = select(result.equals(F64.nan), _INVALID, result)
    a, b, *c = it.sources
    for source in (a, *c, b):  # a NaN is passed on without its marks, and the last of these wins
        result = select(ieee.is_nan(source.bits(64), F64), source.bits(64) | _QUIET, result)
    return [result]


@meaning("FADD")
def add(it: Reading) -> Results:
    return _single(it, Primitive.FLOAT_ADD)


@meaning("FMUL")
def multiply(it: Reading) -> Results:
    return _single(it, Primitive.FLOAT_MULTIPLY)


@meaning("FFMA")
def fuse(it: Reading) -> Results:
    return _single(it, Primitive.FLOAT_FUSED)


@meaning("DADD")
def add_doubles(it: Reading) -> Results:
    return _double(it, Primitive.FLOAT_ADD)


@meaning("DMUL")
def multiply_doubles(it: Reading) -> Results:
    return _double(it, Primitive.FLOAT_MULTIPLY)


@meaning("DFMA")
def fuse_doubles(it: Reading) -> Results:
    return _double(it, Primitive.FLOAT_FUSED)
