"""Bounds on a remainder by a constant, which compilers compute with a multiplication that z3 cannot undo.

A shift to the right is a subtraction of the lost bits and an exact division. So the remainder is a linear
form over the dividend and those bits, in which the dividend all but cancels.
"""

import math
from collections.abc import Callable, Hashable
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from sass2mlir.contracts.concurrency.symbolic.terms import LOAD, TERM, Symbol, Terms
from sass2mlir.isa.meaning.formula import Expr, Primitive, nodes

_DEPTH = 6  # instructions, from the dividend to the remainder


class _Unknown(NamedTuple):
    name: Hashable
    least: int
    most: int


_ONE = _Unknown(None, 1, 1)
_Form: TypeAlias = dict[_Unknown, Fraction]  # its sum is the value, modulo the width


def linear_bounds(terms: Terms, term: int, bounds_of: Callable[[int], tuple[int, int]]) -> tuple[int, int]:
    """`bounds_of` has those of the term and its parts, as far as they are known."""
    near = {term}
    for _ in range(_DEPTH):
        near |= {operand for each in near for operand in terms.operands(each) if operand >= TERM}
    forms: dict[int, _Form] = {}

    def form_of(value: int) -> _Form:
        return _constant(value) if value < TERM else forms.get(value) or _unknown(value, *bounds_of(value))

    for each in sorted(near):
        if not isinstance(head := terms.head(each), Symbol) and head is not LOAD:
            form = _evaluated(each, head, [*map(form_of, terms.operands(each))])
            if exact := _exact(form, head.width):
                forms[each] = exact
    return _bounds(form_of(term))


def _evaluated(term: int, head: Expr, operands: list[_Form]) -> _Form:
    forms: dict[Expr, _Form] = {}

    def anything(node: Expr) -> _Form:
        return _unknown((term, node), 0, (1 << node.width) - 1)

    def exact(node: Expr) -> _Form:
        return _exact(forms[node], node.width) or anything(node)

    def quotient(node: Expr, count: int) -> _Form:
        lost = _unknown((term, node, count), 0, (1 << count) - 1)
        return _times(_sum(exact(node), _times(lost, -1)), Fraction(1, 1 << count))

    def step(node: Expr) -> _Form:
        numbers = [_number(exact(argument)) for argument in node.arguments]
        match node.primitive, node.arguments, numbers:
            case Primitive.NUMBER, _, _:
                return _constant(node.detail)
            case Primitive.READ, _, _:
                return operands[int(node.detail)]
            case Primitive.ADD, (a, b), _:
                return _sum(forms[a], forms[b])
            case Primitive.SUBTRACT, (a, b), _:
                return _sum(forms[a], _times(forms[b], -1))
            case (Primitive.MULTIPLY, (a, _), (_, int(n))) | (Primitive.MULTIPLY, (_, a), (int(n), _)):
                return _times(forms[a], n - (n >> node.width - 1 << node.width))
            case Primitive.SHIFT_LEFT, (a, _), (_, int(n)) if n < node.width:
                return _times(forms[a], 1 << n)
            case Primitive.SHIFT_RIGHT, (a, _), (_, int(n)) if n < node.width:
                return quotient(a, n)
            case Primitive.EXTRACT, (a,), _:
                return quotient(a, node.detail) if node.detail else forms[a]
            case Primitive.JOIN, (high, low), _:
                return _sum(_times(forms[high], 1 << low.width), exact(low))
        return anything(node)

    for node in nodes([head]):
        forms[node] = step(node)
    return forms[head]


def _constant(number: int) -> _Form:
    return {_ONE: Fraction(number)}


def _unknown(name: Hashable, least: int, most: int) -> _Form:
    return {_Unknown(name, least, most): Fraction(1)}


def _sum(a: _Form, b: _Form) -> _Form:
    return a | {unknown: a.get(unknown, 0) + factor for unknown, factor in b.items()}


def _times(form: _Form, factor: Fraction | int) -> _Form:
    return {unknown: own * factor for unknown, own in form.items()}


def _bounds(form: _Form) -> tuple[int, int]:
    ends = [(factor * unknown.least, factor * unknown.most) for unknown, factor in form.items()]
    return math.ceil(sum(map(min, ends))), math.floor(sum(map(max, ends)))


def _number(form: _Form) -> int | None:
    least, most = _bounds(form)
    return least if least == most else None


def _exact(form: _Form, width: int) -> _Form | None:
    """With no multiple of the modulus in it, unless that depends on the unknowns."""
    least, most = _bounds(form)
    return _sum(form, _constant(-(least >> width << width))) if least >> width == most >> width else None
