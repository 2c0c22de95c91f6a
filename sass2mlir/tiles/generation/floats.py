"""The floating-point primitives of formulas as PTX. Each names its rounding, so ptxas fuses none."""

from collections.abc import Callable
from typing import TypeAlias

from sass2mlir.errors import RefusalError
from sass2mlir.isa.meaning.formula import BF16, F16, F32, Expr, Format, Primitive, Rounding, select
from sass2mlir.tiles.generation.ptx import Register
from sass2mlir.tiles.scalars import HALVES

Translate: TypeAlias = Callable[[Expr], Register]

PRIMITIVES = frozenset(each for each in Primitive if "FLOAT" in each.name or "FLUSH" in each.name) | {
    Primitive.APPROXIMATE
}
_TYPES = {F16: "f16", BF16: "bf16", F32: "f32"}
_INTEGER_WIDTHS = (16, 32, 64)
_ARITHMETIC = {Primitive.FLOAT_ADD: "add", Primitive.FLOAT_MULTIPLY: "mul", Primitive.FLOAT_FUSED: "fma"}
_FLUSHED = {Primitive.FLUSHED_MULTIPLY: "mul", Primitive.FLUSHED_FUSED: "fma"}
_EXTREMES = {Primitive.FLOAT_MINIMUM: "min", Primitive.FLOAT_MAXIMUM: "max"}
_TESTS = {Primitive.FLOAT_LESS: "lt", Primitive.FLOAT_EQUAL: "eq"}
# Each of these is one bare MUFU. PTX has none for SIN and COS, whose angles are in turns.
_APPROXIMATIONS = {"EX2": "ex2", "LG2": "lg2", "RCP": "rcp", "RSQ": "rsqrt", "SQRT": "sqrt", "TANH": "tanh"}


def translated(expr: Expr, value_of: Translate) -> Register:
    def emitted(opcode: str, arguments: tuple[Expr, ...] = expr.arguments) -> Register:
        operands = [_in_own_width(value_of(each), each.width) for each in arguments]
        result = operands[0].code.value(opcode, *operands, width=expr.width)
        return result.code.value("cvt.u32.u16", result) if expr.width == 16 else result

    kind, first = expr.primitive, expr.arguments[0]
    match kind, expr.detail:
        case Primitive.FLUSH, Format() as format:
            if (
                format == F32
                and first.primitive is Primitive.FLOAT_ADD
                and all(map(_is_flushed, first.arguments))
            ):
                return emitted(f"add.{_mode(first.detail[1])}.ftz.f32", _unflushed(first))
            if _is_flushed(first) and format == F32:
                return value_of(first)
            return value_of(select((first & format.infinity).equals(0), first & format.sign, first))
        case _, (format, rounding) if kind in _ARITHMETIC and _has_arithmetic(format, rounding):
            return emitted(f"{_ARITHMETIC[kind]}.{_mode(rounding)}.{_TYPES[format]}")
        case _, (format, rounding) if (
            kind in _FLUSHED and format == F32 and all(map(_is_flushed, expr.arguments))
        ):
            return emitted(f"{_FLUSHED[kind]}.{_mode(rounding)}.ftz.f32", _unflushed(expr))
        case _, format if kind in _EXTREMES and format in _TYPES:
            return emitted(f"{_EXTREMES[kind]}.{_TYPES[format]}")
        case _, format if kind in _TESTS and format in _TYPES:
            return emitted(f"setp.{_TESTS[kind]}.{_TYPES[format]}")
        case Primitive.FLOAT_TO_FLOAT, (source, target, rounding) if source == F32 and target in HALVES:
            return emitted(f"cvt.{_mode(rounding)}.{_TYPES[target]}.f32")
        case Primitive.FLOAT_TO_FLOAT, (source, target, _) if source in HALVES and target == F32:
            wide = emitted(f"cvt.f32.{_TYPES[source]}")  # of a bf16 it is a shift, which keeps a NaN's bits
            return wide.code.test("nan.f32", wide, wide).select(F32.nan, wide) if source == BF16 else wide
        case Primitive.FLOAT_TO_WHOLE, (format, rounding) if format == F32:
            return emitted(f"cvt.{_mode(rounding)}i.f32.f32")
        case Primitive.FLOAT_TO_INTEGER, (format, is_signed, rounding) if format == F32 and expr.width == 32:
            return emitted(f"cvt.{_mode(rounding)}i.{'us'[is_signed]}32.f32")
        case Primitive.INTEGER_TO_FLOAT, (is_signed, format, rounding) if (
            format == F32 and first.width in _INTEGER_WIDTHS
        ):
            return emitted(f"cvt.{_mode(rounding)}.f32.{'us'[is_signed]}{first.width}")
        case Primitive.APPROXIMATE, (name, format) if format == F32 and name in _APPROXIMATIONS:
            return emitted(f"{_APPROXIMATIONS[name]}.approx{'.ftz' * (name != 'TANH')}.f32")
    raise RefusalError(f"a scalar function has a form of {kind.name} that is not generated: {expr.detail}")


def narrowed_pair(expr: Expr, low: Translate, high: Translate) -> Register | None:
    """If the formula ends by rounding an f32, one instruction does that for two values."""
    match expr.primitive, expr.detail:
        case Primitive.FLOAT_TO_FLOAT, (source, target, Rounding.RN) if source == F32 and target in HALVES:
            a, b = low(expr.arguments[0]), high(expr.arguments[0])
            return a.code.value(f"cvt.rn.{_TYPES[target]}x2.f32", b, a)
    return None


def _has_arithmetic(format: Format, rounding: Rounding) -> bool:
    return format == F32 or (format in _TYPES and rounding is Rounding.RN)


def _is_flushed(value: Expr) -> bool:
    """Whether this f32 is never subnormal, so that `.ftz` does nothing to it."""
    if value.value is not None:
        return bool(value.value & F32.infinity or not value.value & ~F32.sign)
    if value.primitive is Primitive.APPROXIMATE:
        return bool(value.detail[0] != "TANH")
    return value.primitive in (Primitive.FLUSH, *_FLUSHED)


def _unflushed(expr: Expr) -> tuple[Expr, ...]:
    """Its arguments, without the steps that `.ftz` takes."""
    return tuple(each.arguments[0] if each.primitive is Primitive.FLUSH else each for each in expr.arguments)


def _in_own_width(value: Register, width: int) -> Register:
    return value.code.value("cvt.u16.u32", value, width=16) if width == 16 else value


def _mode(rounding: Rounding) -> str:
    return rounding.name.lower()
