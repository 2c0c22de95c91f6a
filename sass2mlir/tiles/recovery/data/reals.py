"""Float formulas read as real arithmetic, which is what the grant `reassociate` allows.

Like terms are never gathered, except those of one sign in an exponent. So nothing cancels, and a step that is
there for its rounding, as in (x + 2 ** 23) - 2 ** 23, is not mistaken for an identity.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sass2mlir.isa.meaning.formula import F32, Expr, Format, Primitive, Rounding, make, nodes, number
from sass2mlir.machine.lanes.rounding import widen
from sass2mlir.tiles.recovery.data.exprs import given, reads_of

MINUS_INFINITY = Fraction(-(1 << 512))  # so far down that no float brings it back
_PLAIN = (F32, Rounding.RN)
_PRODUCTS = (Primitive.FLOAT_MULTIPLY, Primitive.FLUSHED_MULTIPLY)
_FUSED = (Primitive.FLOAT_FUSED, Primitive.FLUSHED_FUSED)
_SANE = 2.0**40  # a greater or smaller factor may be there to overflow or to underflow
_MASKING = -(1 << 19)  # a finite stand-in for minus infinity is at most this; Triton's tutorial has -1e6
_MAX_TERMS = _MAX_CASES = 8


class Monomial(NamedTuple):
    """`coefficient` times the factors, times 2 to the power of a sum."""

    coefficient: Fraction
    factors: tuple[Expr, ...] = ()
    exponent: frozenset[tuple[Expr | None, Fraction]] = frozenset()  # None stands for the number one


Polynomial = tuple[Monomial, ...]


def real(expr: Expr, format: Format = F32) -> Fraction | None:
    """Of a number that is finite or minus infinity."""
    if expr.value is None:
        return None
    value = float(widen(np.array([expr.value], np.uint32), format)[0])
    return Fraction(value) if math.isfinite(value) else MINUS_INFINITY if value < 0 else None


def is_masking(value: Fraction | None) -> bool:
    return value is not None and value <= _MASKING


def multiplied(a: Expr, b: Expr) -> Expr:
    return make(Primitive.FLOAT_MULTIPLY, 32, (a, b), _PLAIN)


def scaled(expr: Expr, scales: tuple[Fraction, ...]) -> Expr:
    for scale in scales:
        expr = multiplied(expr, number(int(np.float32(float(scale)).view(np.uint32))))
    return expr


def is_scale(value: Fraction | None) -> bool:
    return value is not None and 1 / _SANE < value < _SANE


def peeled(expr: Expr) -> tuple[Expr, tuple[Fraction, ...]]:
    """What is left without the positive numbers by which it is last multiplied, and those."""
    if expr.primitive is Primitive.FLUSH:
        return peeled(expr.arguments[0])
    if expr.detail == _PLAIN:
        a, b, *c = expr.arguments
        for inner, other in ((a, b), (b, a)):
            value = real(other)
            if expr.primitive is Primitive.FLOAT_ADD and value == 0:
                return peeled(inner)
            if value and is_scale(value) and (expr.primitive in _PRODUCTS or (c and real(c[0]) == 0)):
                core, scales = peeled(inner)
                return core, (*scales, value)
    return expr, ()


def polynomial(expr: Expr, whole: Collection[int]) -> Polynomial | None:
    """None unless all sides of its selections agree. A function of one READ in `whole` stays a factor."""

    def is_whole(node: Expr) -> bool:
        return len(reads := reads_of(node)) == 1 and reads[0] in whole

    def expanded(node: Expr) -> Polynomial:
        if (value := real(node)) is not None:
            return (Monomial(value),) if value else ()
        if is_whole(node) and not _adds_a_mask(node):
            core, scales = peeled(node)
            inner = expanded(core) if _adds_a_mask(core) else (Monomial(Fraction(1), (core,)),)
            return _product(inner, (Monomial(Fraction(math.prod(scales))),))
        match node.primitive, node.arguments:
            case Primitive.FLUSH, (a,):
                return expanded(a)
            case Primitive.XOR, (a, sign) if sign.value == F32.sign:
                return _product(expanded(a), (Monomial(Fraction(-1)),))
            case Primitive.FLOAT_ADD, (a, b) if node.detail == _PLAIN:
                return expanded(a) + expanded(b)
            case primitive, (a, b, c) if primitive in _FUSED and node.detail == _PLAIN:
                return expanded(multiplied(a, b)) + expanded(c)
            case primitive, (a, b) if primitive in _PRODUCTS and node.detail == _PLAIN:
                return _product(expanded(a), expanded(b))
            case Primitive.APPROXIMATE, (a,) if node.detail == ("EX2", F32):
                if (exponent := _linear(expanded(a))) is not None:
                    return (Monomial(Fraction(1), (), exponent),)
        return (Monomial(Fraction(1), (node,)),)

    cases, results = [expr], set()
    for case in cases:
        choice = next((n for n in nodes([case]) if n.primitive is Primitive.SELECT and not is_whole(n)), None)
        if choice:
            cases += (given(case, choice.arguments[0], holds) for holds in (True, False))
        if len(cases) > _MAX_CASES:
            return None
        if not choice:
            try:
                results.add(expanded(case))
            except OverflowError:
                return None
    return results.pop() if len(results) == 1 else None


def _adds_a_mask(expr: Expr) -> bool:
    """Whether it adds a stand-in for minus infinity to something with no great number to offset it."""
    if expr.primitive not in (Primitive.FLOAT_ADD, *_FUSED) or expr.detail != _PLAIN:
        return False
    addends = expr.arguments[2:] or expr.arguments
    great = [n for n in nodes([expr]) if n.width == 32 and is_masking(-abs(real(n) or Fraction(0)))]
    return len(great) == 1 and great[0] in addends and is_masking(real(great[0]))


def _product(a: Polynomial, b: Polynomial) -> Polynomial:
    if len(a) * len(b) > _MAX_TERMS:
        raise OverflowError
    return tuple(
        Monomial(x.coefficient * y.coefficient, x.factors + y.factors, _gathered([*x.exponent, *y.exponent]))
        for x in a
        for y in b
    )


def _linear(terms: Polynomial) -> frozenset[tuple[Expr | None, Fraction]] | None:
    """A factor may come once with each sign, as a maximum does that has not changed."""
    factors = {(term.factors, term.coefficient > 0) for term in terms}
    if any(term.exponent or term.factors[1:] for term in terms) or len(factors) < len(terms):
        return None
    return frozenset((term.factors[0] if term.factors else None, term.coefficient) for term in terms)


def _gathered(terms: list[tuple[Expr | None, Fraction]]) -> frozenset[tuple[Expr | None, Fraction]]:
    sums: defaultdict[tuple[Expr | None, bool], Fraction] = defaultdict(Fraction)
    for factor, coefficient in terms:
        sums[factor, coefficient > 0] += coefficient
    return frozenset((factor, coefficient) for (factor, _), coefficient in sums.items())
