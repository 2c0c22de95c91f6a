"""What an instruction computes, as expressions over a few primitives.

A meaning is written once, with Python's operators on `Expr`. The emulator evaluates the primitives on NumPy
lanes, and the checkers substitute terms into them and hand them to z3. Every value is a vector of up to 64
bits: a truth has one bit, and a float is its bit pattern.
"""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from sass2mlir.isa.meaning.primitives import BF16, F16, F32, F64, ON_NUMBERS, Format, Primitive, Rounding

__all__ = [
    "BF16", "F16", "F32", "F64", "FALSE", "TRUE", "Expr", "Format", "Formula", "Primitive", "Rounding",
    "join", "make", "nodes", "number", "select",
]  # fmt: skip


@dataclass(slots=True, weakref_slot=True, eq=False, repr=False)
class Expr:
    """Made only by `make`, so that equal expressions are one object. `x[8:16]` is a value's second byte."""

    primitive: Primitive
    width: int
    arguments: tuple["Expr", ...]
    detail: Any  # hashable

    @property
    def value(self) -> int | None:
        """Its value, if it is a number."""
        return self.detail if self.primitive is Primitive.NUMBER else None

    def _with(self, primitive: Primitive, other: "Expr | int", width: int = 0) -> "Expr":
        if isinstance(other, int):
            other = number(other, self.width)
        if other.width != self.width:
            raise TypeError(f"{primitive.name} of {self.width} and {other.width} bits")
        return make(primitive, width or self.width, (self, other))

    def __add__(self, other: "Expr | int") -> "Expr":
        return self._with(Primitive.ADD, other)

    def __sub__(self, other: "Expr | int") -> "Expr":
        return self._with(Primitive.SUBTRACT, other)

    def __rsub__(self, other: int) -> "Expr":
        return number(other, self.width) - self

    def __neg__(self) -> "Expr":
        return 0 - self

    def __mul__(self, other: "Expr | int") -> "Expr":
        return self._with(Primitive.MULTIPLY, other)

    def __and__(self, other: "Expr | int") -> "Expr":
        return self._with(Primitive.AND, other)

    def __or__(self, other: "Expr | int") -> "Expr":
        return self._with(Primitive.OR, other)

    def __xor__(self, other: "Expr | int") -> "Expr":
        return self._with(Primitive.XOR, other)

    def __invert__(self) -> "Expr":
        return make(Primitive.NOT, self.width, (self,))

    def __lshift__(self, count: "Expr | int") -> "Expr":
        return self._with(Primitive.SHIFT_LEFT, count)

    def __rshift__(self, count: "Expr | int") -> "Expr":
        return self._with(Primitive.SHIFT_RIGHT, count)

    def shifted_right(self, count: "Expr | int", signed: bool) -> "Expr":
        return self._with(Primitive.SHIFT_RIGHT_SIGNED if signed else Primitive.SHIFT_RIGHT, count)

    def equals(self, other: "Expr | int") -> "Expr":
        return self._with(Primitive.EQUAL, other, 1)

    def below(self, other: "Expr | int") -> "Expr":
        return self._with(Primitive.BELOW, other, 1)

    def less(self, other: "Expr | int", signed: bool = True) -> "Expr":
        return self._with(Primitive.LESS if signed else Primitive.BELOW, other, 1)

    def __getitem__(self, bits: int | slice) -> "Expr":
        chosen = range(self.width)[bits]
        low, width = (chosen, 1) if isinstance(chosen, int) else (chosen.start, len(chosen))
        return make(Primitive.EXTRACT, width, (self,), low)

    def parts(self, width: int) -> list["Expr"]:
        """The lowest first."""
        return [self[low : low + width] for low in range(0, self.width, width)]

    def zero_extended(self, width: int) -> "Expr":
        return self if width == self.width else join(number(0, width - self.width), self)

    def sign_extended(self, width: int) -> "Expr":
        return self if width == self.width else make(Primitive.SIGN_EXTEND, width, (self,))

    def extended(self, width: int, signed: bool) -> "Expr":
        return self.sign_extended(width) if signed else self.zero_extended(width)

    def __repr__(self) -> str:
        if self.value is not None:
            return hex(self.value)
        parts = self.arguments if self.detail is None else (*self.arguments, self.detail)
        return f"{self.primitive.name}({', '.join(map(str, parts))})"


class Formula(NamedTuple):
    """What an instruction does for a thread whose guard holds."""

    results: tuple[Expr, ...]  # one for each of `effects.writes`: 32 bits wide, or 1 for a predicate


_LIVING: WeakValueDictionary[tuple[object, ...], Expr] = WeakValueDictionary()
_COMMUTATIVE = {Primitive[name] for name in ("ADD", "MULTIPLY", "AND", "OR", "XOR", "EQUAL")}


def make(primitive: Primitive, width: int, arguments: tuple[Expr, ...] = (), detail: Any = None) -> Expr:
    """The expression, with integer arithmetic on numbers done and needless steps left out."""
    if primitive in ON_NUMBERS:
        values = [argument.value for argument in arguments]
        if None not in values:
            return number(ON_NUMBERS[primitive](arguments[-1].width, detail, *values), width)
        if primitive in _COMMUTATIVE and values[0] is not None:
            arguments = arguments[::-1]
        if simpler := _simpler(primitive, width, arguments, detail):
            return simpler
    key = primitive, width, arguments, detail
    return _LIVING.get(key) or _LIVING.setdefault(key, Expr(*key))


@functools.lru_cache(maxsize=1 << 10)
def number(value: int, width: int = 32) -> Expr:
    return make(Primitive.NUMBER, width, (), value % (1 << width))


FALSE, TRUE = number(0, 1), number(1, 1)


def select(truth: Expr, a: Expr | int, b: Expr | int) -> Expr:
    width = next((arm.width for arm in (a, b) if isinstance(arm, Expr)), 32)
    a, b = (number(arm, width) if isinstance(arm, int) else arm for arm in (a, b))
    return make(Primitive.SELECT, width, (truth, a, b))


def join(*parts: Expr) -> Expr:
    """The highest first."""
    if len(parts) == 1:
        return parts[0]
    high, low = join(*parts[: len(parts) // 2]), join(*parts[len(parts) // 2 :])
    return make(Primitive.JOIN, high.width + low.width, (high, low))


def nodes(roots: Iterable[Expr]) -> list[Expr]:
    """Every part of these expressions, once, and after its arguments."""
    found: dict[Expr, None] = {}

    def visit(node: Expr) -> None:
        if node not in found:
            for argument in node.arguments:
                visit(argument)
            found[node] = None

    for root in roots:
        visit(root)
    return list(found)


def substituted(expr: Expr, values: Mapping[Expr, Expr], remake: Callable[..., Expr] = make) -> Expr:
    made = dict(values)
    for node in nodes([expr]):
        if node not in made:
            arguments = tuple([made[argument] for argument in node.arguments])
            made[node] = remake(node.primitive, node.width, arguments, node.detail) if arguments else node
    return made[expr]


def _simpler(primitive: Primitive, width: int, arguments: tuple[Expr, ...], detail: Any) -> Expr | None:
    a, b = arguments[0], arguments[-1]
    match primitive:
        case Primitive.EXTRACT:
            return _simpler_part(a, detail, width)
        case Primitive.SELECT if a.value is not None or arguments[1] is b:
            return arguments[1] if a.value else b
        case Primitive.NOT if a.primitive is Primitive.NOT:
            return a.arguments[0]
        case Primitive.JOIN if a.primitive is b.primitive is Primitive.EXTRACT and a.arguments == b.arguments:
            return a.arguments[0][b.detail : b.detail + width] if a.detail == b.detail + b.width else None
        case Primitive.AND | Primitive.OR if a is b:
            return a
        case Primitive.EQUAL if a is b:
            return TRUE
        case Primitive.EQUAL if a.width == 1 and b.value is not None:
            return a if b.value else ~a
        case Primitive.XOR | Primitive.SUBTRACT if a is b:
            return number(0, width)
        case Primitive.ADD if _is_negation(b):
            return a - b.arguments[1]
        case Primitive.ADD if _is_negation(a):
            return b - a.arguments[1]
    return None if b.value is None else _simpler_with_number(primitive, a, b)


def _is_negation(value: Expr) -> bool:
    return value.primitive is Primitive.SUBTRACT and value.arguments[0].value == 0


def _simpler_with_number(primitive: Primitive, a: Expr, b: Expr) -> Expr | None:
    match primitive.name, -1 if b.detail + 1 == 1 << b.width else b.detail:
        case ("ADD" | "SUBTRACT" | "OR" | "XOR", 0) | ("MULTIPLY", 1) | ("AND", -1):
            return a
        case ("SHIFT_LEFT" | "SHIFT_RIGHT" | "SHIFT_RIGHT_SIGNED", 0):
            return a
        case ("MULTIPLY" | "AND", 0) | ("OR", -1):
            return b
        case ("XOR", -1):
            return ~a
        case ("BELOW", 0):
            return FALSE
    return None


def _simpler_part(whole: Expr, low: int, width: int) -> Expr | None:
    if width == whole.width:
        return whole
    match whole.primitive, whole.arguments:
        case Primitive.EXTRACT, (inner,):
            low += whole.detail
        case Primitive.JOIN, (inner, lower) if low >= lower.width:
            low -= lower.width
        case (Primitive.JOIN, (_, inner)) | (Primitive.SIGN_EXTEND, (inner,)):
            pass
        case Primitive.SHIFT_RIGHT | Primitive.SHIFT_RIGHT_SIGNED, (inner, count) if count.value is not None:
            low += count.value
        case Primitive.SHIFT_LEFT, (inner, count) if count.value is not None:
            low -= count.value
        case _:
            return None
    return inner[low : low + width] if 0 <= low <= inner.width - width else None
