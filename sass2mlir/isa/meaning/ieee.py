"""The float primitives as functions, and the steps that many float instructions share."""

from sass2mlir.isa.meaning.formula import Expr, Format, Primitive, Rounding, make, number, select
from sass2mlir.isa.meaning.reading import Source

ROUNDINGS = {rounding.name: rounding for rounding in Rounding}


def operand(source: Source, format: Format) -> Expr:
    return signs_applied(source, [source.bits(format.width)], format)[0]


def signs_applied(source: Source, values: list[Expr], format: Format) -> list[Expr]:
    kept, flipped = ~format.sign if source.has("|") else -1, format.sign if source.has("-") else 0
    return [value & kept ^ flipped for value in values]


def magnitude(a: Expr, format: Format) -> Expr:
    return a & ~format.sign


def is_nan(a: Expr, format: Format) -> Expr:
    return number(format.infinity, format.width).below(magnitude(a, format))


def is_zero(a: Expr, format: Format) -> Expr:
    return magnitude(a, format).equals(0)


def flushed(a: Expr, format: Format, flushes: bool = True) -> Expr:
    if a.value is not None and a.value & format.infinity:
        return a
    return make(Primitive.FLUSH, format.width, (a,), format) if flushes else a


def converted(a: Expr, source: Format, target: Format, rounding: Rounding = Rounding.RN) -> Expr:
    return make(Primitive.FLOAT_TO_FLOAT, target.width, (a,), (source, target, rounding))


def converted_and_flushed(a: Expr, source: Format, target: Format, rounding: Rounding) -> Expr:
    """As the FLUSHED primitives round. Twice the value has all its bits, where the value itself loses one."""
    result, doubled = (converted(each, source, target, rounding) for each in (a, scaled(a, 1, source)))
    return select(magnitude(doubled, target).below(2 << target.fraction), result & target.sign, result)


def scaled(a: Expr, exponent: int, format: Format) -> Expr:
    factor = number(format.power_of_two(exponent), format.width)
    return make(Primitive.FLOAT_MULTIPLY, format.width, (a, factor), (format, Rounding.RN))


def minimum(a: Expr, b: Expr, format: Format) -> Expr:
    return make(Primitive.FLOAT_MINIMUM, format.width, (a, b), format)


def maximum(a: Expr, b: Expr, format: Format) -> Expr:
    return make(Primitive.FLOAT_MAXIMUM, format.width, (a, b), format)


def saturated(a: Expr, format: Format) -> Expr:
    """Between 0 and 1, and 0 for a NaN."""
    zero, one = number(0, format.width), number(format.power_of_two(0), format.width)
    return minimum(maximum(a, zero, format), one, format)


def rectified(a: Expr) -> Expr:
    """Of a result, whose sign is clear if it is a NaN."""
    return select(a.less(0), 0, a)
