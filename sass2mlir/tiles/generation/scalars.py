"""Formulas as PTX that gives the same bits.

A truth is a predicate. Any other value is held in 32 or 64 bits, with zeros above its own width.
"""

import functools
from collections.abc import Mapping

from sass2mlir.errors import RefusalError
from sass2mlir.isa.meaning.formula import Expr, Primitive, nodes, select
from sass2mlir.tiles.generation import floats
from sass2mlir.tiles.generation.ptx import Code, Register

_WRAPPING = {Primitive.ADD: "add.s", Primitive.SUBTRACT: "sub.s", Primitive.MULTIPLY: "mul.lo.s"}
_BITWISE = {Primitive.AND: "and", Primitive.OR: "or", Primitive.XOR: "xor"}
_SHIFTS = {
    Primitive.SHIFT_LEFT: "shl.b",
    Primitive.SHIFT_RIGHT: "shr.u",
    Primitive.SHIFT_RIGHT_SIGNED: "shr.s",
}
_TESTS = {Primitive.EQUAL: "eq.u", Primitive.BELOW: "lt.u", Primitive.LESS: "lt.s"}


class Translation:
    """Emits each part of its formulas once. Raises RefusalError for one that PTX does not have."""

    def __init__(
        self, code: Code, leaves: Mapping[Expr, Register], outer: "Translation | None" = None
    ) -> None:
        self._code, self._leaves, self._outer = code, frozenset(leaves), outer
        self._known = dict(leaves)

    def given(self, leaf: Expr, value: Register) -> "Translation":
        """With one more leaf. What does not depend on that is still emitted only once."""
        return Translation(self._code, {leaf: value}, self)

    def __call__(self, expr: Expr) -> Register:
        if self._outer and self._leaves.isdisjoint(_leaves_of(expr)):
            return self._outer(expr)
        if expr not in self._known:
            is_float = expr.primitive in floats.PRIMITIVES
            self._known[expr] = floats.translated(expr, self) if is_float else self._integer(expr)
        return self._known[expr]

    def packed_with(self, high: "Translation", expr: Expr) -> Register:
        """A 16-bit formula's value here, below its value there."""
        return floats.narrowed_pair(expr, self, high) or self(expr) | high(expr) << 16

    def _integer(self, expr: Expr) -> Register:
        code, kind, width, arguments = self._code, expr.primitive, expr.width, expr.arguments
        held = _holder(width)
        match kind:
            case Primitive.NUMBER:
                return self._cut(code.copy(expr.detail, held), width, is_clean=True)
            case Primitive.NOT:
                return ~self(arguments[0]) if width == 1 else self(arguments[0]) ^ (1 << width) - 1
            case _ if kind in _BITWISE:
                a, b = map(self, arguments)
                return code.value(f"{_BITWISE[kind]}.{a.type}", a, b, width=a.width)
            case _ if kind in _WRAPPING:
                opcode = f"{_WRAPPING[kind]}{held}"
                return self._cut(code.value(opcode, *map(self._unsigned, arguments), width=held), width)
            case _ if kind in _SHIFTS:
                value = (self._signed if kind is Primitive.SHIFT_RIGHT_SIGNED else self._unsigned)(
                    arguments[0]
                )
                shifted = code.value(f"{_SHIFTS[kind]}{held}", value, self._count(arguments[1]), width=held)
                return self._cut(shifted, width)
            case _ if kind in _TESTS:
                a, b = map(self._signed if kind is Primitive.LESS else self._unsigned, arguments)
                return code.test(f"{_TESTS[kind]}{a.width}", a, b)
            case Primitive.SELECT:
                truth, (a, b) = self(arguments[0]), map(self._unsigned, arguments[1:])
                chosen = truth.select(a, b, held)
                return self._cut(chosen, width, is_clean=True)
            case Primitive.EXTRACT:
                return self._cut(_resized(self._unsigned(arguments[0]) >> expr.detail, held), width)
            case Primitive.JOIN:
                high, low = (_resized(self._unsigned(each), held) for each in arguments)
                return high << arguments[1].width | low
            case Primitive.SIGN_EXTEND:
                return self._cut(_resized(self._signed(arguments[0]), held, "s"), width)
            case Primitive.POPULATION | Primitive.LEADING_ZEROS | Primitive.REVERSE if width == 32:
                opcodes = {Primitive.POPULATION: "popc", Primitive.LEADING_ZEROS: "clz"}
                return code.value(f"{opcodes.get(kind, 'brev')}.b32", self(arguments[0]))
        raise RefusalError(f"a scalar function has {kind.name} of {width} bits, which is not generated")

    def _unsigned(self, expr: Expr) -> Register:
        return self(expr).select(1, 0) if expr.width == 1 else self(expr)

    def _signed(self, expr: Expr) -> Register:
        value = self._unsigned(expr)
        if not (spare := value.width - expr.width):
            return value
        return self._code.value(f"shr.s{value.width}", value << spare, spare, width=value.width)

    def _count(self, expr: Expr) -> Register:
        """PTX takes it in 32 bits, and treats one beyond the width as the formulas do."""
        return _resized(self._unsigned(select(expr.below(64), expr, 64) if expr.width > 32 else expr), 32)

    def _cut(self, value: Register, width: int, is_clean: bool = False) -> Register:
        if not is_clean and width < value.width:
            value &= (1 << width) - 1
        return value.equals(1) if width == 1 else value


@functools.lru_cache(maxsize=1 << 12)
def _leaves_of(expr: Expr) -> frozenset[Expr]:
    return frozenset(node for node in nodes([expr]) if node.primitive is Primitive.READ)


def _holder(width: int) -> int:
    return 32 if width <= 32 else 64


def _resized(value: Register, width: int, sign: str = "u") -> Register:
    opcode = f"cvt.{sign}{width}.{sign}{value.width}"
    return value if value.width == width else value.code.value(opcode, value, width=width)
