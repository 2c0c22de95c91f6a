"""Formulas as z3 bit vectors. A truth is a vector of one bit, and a float is its bit pattern.

APPROXIMATE, CONSTANT and SPECIAL are uninterpreted: within a context, one question has one answer.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import z3

from sass2mlir.isa.meaning.formula import Expr, Format, Primitive, Rounding

Vector: TypeAlias = Any  # z3 has no type stubs

_PLAIN: dict[Primitive, Callable[..., Vector]] = {
    Primitive.ADD: operator.add,
    Primitive.SUBTRACT: operator.sub,
    Primitive.MULTIPLY: operator.mul,
    Primitive.AND: operator.and_,
    Primitive.OR: operator.or_,
    Primitive.XOR: operator.xor,
    Primitive.NOT: operator.invert,
    Primitive.SHIFT_LEFT: operator.lshift,
    Primitive.SHIFT_RIGHT: z3.LShR,
    Primitive.SHIFT_RIGHT_SIGNED: operator.rshift,
    Primitive.EQUAL: lambda a, b: _truth(a == b),
    Primitive.BELOW: lambda a, b: _truth(z3.ULT(a, b)),
    Primitive.LESS: lambda a, b: _truth(a < b),
    Primitive.SELECT: lambda truth, a, b: z3.If(truth == 1, a, b),
    Primitive.JOIN: z3.Concat,
    Primitive.POPULATION: lambda a: sum(z3.ZeroExt(a.size() - 1, bit) for bit in _bits(a)),
    Primitive.REVERSE: lambda a: z3.Concat(_bits(a)) if a.size() > 1 else a,
}
_ARITHMETIC = {
    Primitive.FLOAT_ADD: z3.fpAdd,
    Primitive.FLOAT_MULTIPLY: z3.fpMul,
    Primitive.FLOAT_FUSED: z3.fpFMA,
}
_FLUSHED = {Primitive.FLUSHED_MULTIPLY: z3.fpMul, Primitive.FLUSHED_FUSED: z3.fpFMA}
_COMPARISONS = {Primitive.FLOAT_LESS: z3.fpLT, Primitive.FLOAT_EQUAL: z3.fpEQ}
_ROUNDINGS = {Rounding.RN: z3.RNE, Rounding.RZ: z3.RTZ, Rounding.RM: z3.RTN, Rounding.RP: z3.RTP}
_WIDE = Format(15, 112)  # it holds every float, and every integer of 64 bits


def translate(expr: Expr, leaves: Mapping[Expr, Vector], context: Any = None) -> Vector:
    """`leaves` gives the value of any part of it. A READ or an OLD that is not there is a free variable."""
    return Translation(leaves, context)(expr)


class Translation:
    """Translates expressions that share parts, each part once."""

    def __init__(self, leaves: Mapping[Expr, Vector], context: Any = None) -> None:
        self.context = context or next((leaf.ctx for leaf in leaves.values()), z3.main_ctx())
        self.known = dict(leaves)  # and each part that has been translated
        self._floats: dict[tuple[int, Format], Any] = {}  # by the id of a vector that was made from a float

    def __call__(self, expr: Expr) -> Vector:
        pending, values = [expr], self.known
        while pending:
            node = pending[-1]
            if node in values:
                pending.pop()
            elif missing := [argument for argument in node.arguments if argument not in values]:
                pending += missing
            else:
                values[node] = self._node(node, *[values[argument] for argument in node.arguments])
        return values[expr]

    def _node(self, node: Expr, *arguments: Vector) -> Vector:
        primitive, width, detail = node.primitive, node.width, node.detail
        if primitive in _PLAIN:
            return _PLAIN[primitive](*arguments)
        match primitive:
            case Primitive.NUMBER:
                return z3.BitVecVal(detail, width, self.context)
            case Primitive.READ | Primitive.OLD | Primitive.SPECIAL:
                return z3.BitVec(f"{primitive.name} {detail}", width, self.context)
            case Primitive.CONSTANT:
                byte = self._function(f"bank {detail}", 8, arguments)
                parts = [byte(arguments[0] + offset) for offset in reversed(range(width // 8))]
                return z3.Concat(parts) if parts[1:] else parts[0]
            case Primitive.APPROXIMATE:
                return self._function(f"{detail[0]} {tuple(detail[1])}", width, arguments)(*arguments)
            case Primitive.EXTRACT:
                return z3.Extract(detail + width - 1, detail, arguments[0])
            case Primitive.SIGN_EXTEND:
                return z3.SignExt(width - arguments[0].size(), arguments[0])
            case Primitive.LEADING_ZEROS:
                count = z3.BitVecVal(arguments[0].size(), width, self.context)
                for position, bit in enumerate(_bits(arguments[0]), start=1):
                    count = z3.If(bit == 1, z3.BitVecVal(arguments[0].size() - position, count.sort()), count)
                return count
        return self._on_floats(node, *arguments)

    def _on_floats(self, node: Expr, *arguments: Vector) -> Vector:
        primitive, detail, a, context = node.primitive, node.detail, arguments[0], self.context
        if primitive in _ARITHMETIC:
            format, rounding = detail
            operands = (self._float(each, format) for each in arguments)
            return self._packed(_ARITHMETIC[primitive](self._mode(rounding), *operands, context), format)
        if primitive in _FLUSHED:
            return self._flushed(_FLUSHED[primitive], arguments, *detail)
        if primitive in _COMPARISONS:
            return _truth(
                _COMPARISONS[primitive](*(self._float(each, detail) for each in arguments), context)
            )
        match primitive:
            case Primitive.FLOAT_TO_FLOAT:
                source, target, rounding = detail
                value = z3.fpFPToFP(self._mode(rounding), self._float(a, source), self._sort(target), context)
                return self._packed(value, target)
            case Primitive.FLOAT_TO_WHOLE:
                format, rounding = detail
                value = z3.fpRoundToIntegral(self._mode(rounding), self._float(a, format), context)
                return self._packed(value, format)
            case Primitive.FLOAT_TO_INTEGER:
                return self._to_integer(a, node.width, *detail)
            case Primitive.INTEGER_TO_FLOAT:
                signed, format, rounding = detail
                convert = z3.fpSignedToFP if signed else z3.fpUnsignedToFP
                return self._packed(convert(self._mode(rounding), a, self._sort(format), context), format)
            case Primitive.FLOAT_MINIMUM | Primitive.FLOAT_MAXIMUM:
                return _extreme(a, arguments[1], detail, least=primitive is Primitive.FLOAT_MINIMUM)
            case Primitive.FLUSH:
                return z3.If(a & detail.infinity == 0, a & detail.sign, a)
        raise ValueError(f"z3 has no meaning for {primitive.name}")

    def _flushed(
        self, step: Callable[..., Any], arguments: tuple[Vector, ...], format: Format, rounding: Rounding
    ) -> Vector:
        """Whether the result is tiny is decided with a wider exponent, where it loses no bit."""
        context, mode = self.context, self._mode(rounding)
        wide = self._sort(Format(format.exponent + 2, format.fraction))
        normal = z3.BitVecVal(1 << format.fraction, format.width, context)
        least, *operands = (
            z3.fpFPToFP(mode, self._float(each, format), wide, context) for each in (normal, *arguments)
        )
        value = step(mode, *operands, context)
        bits = self._packed(z3.fpFPToFP(mode, value, self._sort(format), context), format)
        return z3.If(z3.fpLT(z3.fpAbs(value, context), least, context), bits & format.sign, bits)

    def _to_integer(self, a: Vector, width: int, format: Format, signed: bool, rounding: Rounding) -> Vector:
        context, mode, wide = self.context, self._mode(Rounding.RZ), self._sort(_WIDE)
        whole = z3.fpRoundToIntegral(self._mode(rounding), self._float(a, format), context)
        compared, sort = z3.fpFPToFP(mode, whole, wide, context), z3.BitVecSort(width, context)
        limit = self._float(z3.BitVecVal(_WIDE.power_of_two(width - signed), _WIDE.width, context), _WIDE)
        floor = z3.fpNeg(limit, context) if signed else z3.fpPlusZero(wide)
        least, greatest = (z3.BitVecVal(n, sort) for n in (-signed << width - 1, (1 << width - signed) - 1))
        value = (z3.fpToSBV if signed else z3.fpToUBV)(mode, whole, sort, context)
        value = z3.If(z3.fpLEQ(compared, floor, context), least, value)
        value = z3.If(z3.fpGEQ(compared, limit, context), greatest, value)
        return z3.If(_is_nan(a, format), z3.BitVecVal(0, sort), value)

    def _float(self, bits: Vector, format: Format) -> Any:
        known = self._floats.get((bits.get_id(), format))
        return z3.fpBVToFP(bits, self._sort(format), self.context) if known is None else known

    def _packed(self, value: Any, format: Format) -> Vector:
        nan = z3.BitVecVal(format.nan, format.width, self.context)
        bits = z3.If(z3.fpIsNaN(value, self.context), nan, z3.fpToIEEEBV(value, self.context))
        self._floats[bits.get_id(), format] = value
        return bits

    def _sort(self, format: Format) -> Any:
        return z3.FPSort(format.exponent, format.fraction + 1, self.context)

    def _mode(self, rounding: Rounding) -> Any:
        return _ROUNDINGS[rounding](self.context)

    def _function(self, name: str, width: int, arguments: tuple[Vector, ...]) -> Any:
        return z3.Function(name, *[each.sort() for each in arguments], z3.BitVecSort(width, self.context))


def _truth(condition: Any) -> Vector:
    return z3.If(condition, z3.BitVecVal(1, 1, condition.ctx), z3.BitVecVal(0, 1, condition.ctx))


def _bits(a: Vector) -> list[Vector]:
    """The lowest first."""
    return [z3.Extract(position, position, a) for position in range(a.size())]


def _is_nan(a: Vector, format: Format) -> Any:
    return z3.UGT(a & format.sign - 1, format.infinity)


def _extreme(a: Vector, b: Vector, format: Format, least: bool) -> Vector:
    """z3 may give either zero as a minimum. With the negative ones inverted, floats sort as integers."""
    x, y = (z3.If(each < 0, each ^ format.sign - 1, each) for each in (a, b))
    best, nan = z3.If(x < y if least else x > y, a, b), z3.BitVecVal(format.nan, a.sort())
    return z3.If(_is_nan(a, format), z3.If(_is_nan(b, format), nan, b), z3.If(_is_nan(b, format), a, best))
