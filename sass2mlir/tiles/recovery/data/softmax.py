"""The steps of the online softmax: where a formula over atoms is itself an atom.

What a formula is gets worked out once, from the kinds of its atoms. The rule that results checks their
positions, for each thread and each time.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from sass2mlir.isa.meaning.formula import F32, Expr, Primitive
from sass2mlir.tiles.program import PRODUCT
from sass2mlir.tiles.recovery.data.exprs import canonical, reads_of, substituted
from sass2mlir.tiles.recovery.data.keys import Keys
from sass2mlir.tiles.recovery.data.reals import (
    MINUS_INFINITY,
    Monomial,
    Polynomial,
    is_masking,
    is_scale,
    peeled,
    polynomial,
    scaled,
)
from sass2mlir.tiles.recovery.data.terms import ATOM, Atom, Kind, Role, Term, UnexplainedError, Value, leaf
from sass2mlir.tiles.recovery.positions.cohort import Cohort
from sass2mlir.tiles.recovery.result import Step

Builder: TypeAlias = Callable[[Sequence[Atom], Keys, Cohort], Value]
_VANISHING = -(1 << 12)  # two to this power is zero in every format
_SUMS = (Role.MASS, Role.TOTAL)


class Rule(NamedTuple):
    build: Builder
    step: Step | None = None
    takes_a_finite_mask: bool = False  # for minus infinity


def constant(value: int, step: Step | None = None, takes_a_finite_mask: bool = False) -> Rule:
    return Rule(lambda *_: value, step, takes_a_finite_mask)


def rule_for(expr: Expr, kinds: Sequence[Kind]) -> Rule | None:
    """None if the formula is no step of the softmax, or not yet. Raises UnexplainedError if it cannot be."""
    roles = {kinds[index].role for index in reads_of(expr)}
    while expr.primitive is Primitive.FLUSH:
        expr = expr.arguments[0]
    scores = [index for index, kind in enumerate(kinds) if kind.role is Role.PRODUCT]
    if roles <= {Role.PRODUCT, Role.TOP}:
        if expr.primitive is Primitive.FLOAT_MAXIMUM and expr.detail == F32:
            return _maximum(expr.arguments, kinds, scores)
        terms = polynomial(expr, scores) if Role.TOP in roles else None
        return _exponential(terms[0], kinds) if terms and not terms[1:] else None
    if roles <= {*_SUMS, Role.FADE} and (terms := polynomial(expr, ())) is not None:
        return _sum(terms, kinds, reads_of(expr))
    return None


def _of_scores(core: Expr, kinds: Sequence[Kind]) -> tuple[int, Kind] | None:
    """For a score or a maximum: its atom, and the kind of a maximum of such."""
    index, *others = reads_of(core) or (-1, -1)
    if others:
        return None
    if kinds[index].role is Role.TOP:
        return (index, kinds[index]) if core is leaf(index) else None
    score = canonical(substituted(core, {leaf(index): PRODUCT}))
    return index, kinds[index].but(role=Role.TOP, score=score)


def _mask_in(expr: Expr, scores: Sequence[int]) -> Fraction | None:
    """The number that stands for minus infinity, if that is what the value is made of."""
    terms = polynomial(expr, scores) or ()
    numbers = [term.coefficient for term in terms if not term.factors and not term.exponent]
    is_plain = set(reads_of(expr)) <= set(scores) and len(numbers) == 1 and len(terms) <= 2
    return numbers[0] if is_plain and is_masking(numbers[0]) else None


def _is_finite(mask: Fraction) -> bool:
    return mask * mask < -MINUS_INFINITY


def _maximum(operands: Sequence[Expr], kinds: Sequence[Kind], scores: Sequence[int]) -> Rule | None:
    masks = [_mask_in(each, scores) for each in operands]
    takes_a_finite_mask = any(map(_is_finite, filter(None, masks)))
    if all(masks):
        return constant(F32.sign | F32.infinity, Step.TOP, takes_a_finite_mask)
    live = [peeled(each) for each, mask in zip(operands, masks, strict=True) if not mask]
    found = [each for core, _ in live if (each := _of_scores(core, kinds))]
    (first, kind), (second, other) = (found[0], found[-1]) if found else ((0, kinds[0]),) * 2
    if len(found) < len(live) or (first == second and live[0] != live[-1]):
        return None  # a clamp, say
    if kind is not other or math.prod(live[0][1]) != math.prod(live[-1][1]):
        raise UnexplainedError("takes the maximum of scores that were made in different ways")
    result = scaled(ATOM, live[0][1])

    def build(atoms: Sequence[Atom], keys: Keys, _: Cohort) -> Value:
        a, b = atoms[first], atoms[second]
        if a.row != b.row:
            raise UnexplainedError("takes the maximum across rows")
        top = (a.top or keys.bit_of(a.place)) | (b.top or keys.bit_of(b.place))
        return Term(result, (Atom(kind, a.row, 0, 0, top),))

    return Rule(build, Step.TOP, takes_a_finite_mask)


def _exponential(term: Monomial, kinds: Sequence[Kind]) -> Rule | None:
    if term.coefficient != 1 or term.factors or not term.exponent:
        return None
    offset, *others = [each for core, each in term.exponent if not core] or [Fraction(0)]
    parts = sorted(((rate, core) for core, rate in term.exponent if core), key=lambda part: part[0])
    found = [each for _, core in parts if (each := _of_scores(core, kinds))]
    if others or not parts or len(found) < len(parts) or len(parts) > 2:
        return None
    (top, kind), (below, other), rate = found[0], found[-1], -parts[0][0]
    if kinds[top].role is not Role.TOP or not is_scale(rate):
        return None
    if parts[1:] and (parts[1][0] != rate or other is not kind):
        raise UnexplainedError("takes the exponential of a score less the maximum of other scores")
    if offset <= _VANISHING:
        return constant(0, Step.WEIGHTS, _is_finite(offset))
    if offset or not parts[1:]:
        return None
    is_weight = kinds[below].role is Role.PRODUCT
    made = kind.but(role=Role.MASS if is_weight else Role.FADE, rate=rate)

    def build(atoms: Sequence[Atom], keys: Keys, _: Cohort) -> Value:
        a, b = atoms[below], atoms[top]
        own = a.top or keys.bit_of(a.place)
        if a.row != b.row or own & ~b.top:
            raise UnexplainedError("takes the exponential of a score less a maximum that leaves it out")
        return Term(ATOM, (Atom(made, a.row, 0, own, b.top),))

    return Rule(build, Step.WEIGHTS if is_weight else Step.RESCALE)


def _sum(terms: Polynomial, kinds: Sequence[Kind], read: Sequence[int]) -> Rule | None:
    """Of one or two partial sums, each perhaps moved to a new maximum."""
    addends: list[tuple[int, int | None]] = []
    for term in terms:
        indices = [factor.detail for factor in term.factors if factor.primitive is Primitive.READ]
        sums = [index for index in indices if kinds[index].role in _SUMS]
        fades = [index for index in indices if index not in sums]
        if term.coefficient != 1 or term.exponent or len(indices) < len(term.factors):
            return None
        if len(sums) != 1 or fades[1:] or any(sums[0] == index for index, _ in addends):
            return None
        addends.append((sums[0], fades[0] if fades else None))
    if not addends:
        return constant(0, Step.RESCALE) if all(kinds[index].role is Role.FADE for index in read) else None
    kind = kinds[addends[0][0]]
    fading = kind.but(role=Role.FADE, pointers=kind.pointers[:2])
    if any(kinds[s] is not kind or (f is not None and kinds[f] is not fading) for s, f in addends):
        raise UnexplainedError("combines weights that were made in different ways")

    def build(atoms: Sequence[Atom], _: Keys, cohort: Cohort) -> Value:
        result, *others = (atoms[s] if f is None else _rescaled(atoms[s], atoms[f]) for s, f in addends)
        for other in others:
            result = added(result, other, cohort)
        return Term(ATOM, (result,))

    if addends[1:]:
        return Rule(build, Step.MASS if kind.role is Role.MASS else Step.TOTAL)
    return Rule(build, None if addends[0][1] is None else Step.RESCALE)


def _rescaled(atom: Atom, fade: Atom) -> Atom:
    if atom.row != fade.row or atom.top != fade.keys:
        raise UnexplainedError("rescales a sum from a maximum that is not its own")
    return Atom(atom.kind, atom.row, atom.place, atom.keys, fade.top)


def added(a: Atom, b: Atom, cohort: Cohort) -> Atom:
    if a.kind is not b.kind or a.row != b.row or not cohort.are_equal(a.place, b.place):
        raise UnexplainedError("adds what belongs to different rows or columns")
    if a.top != b.top:
        raise UnexplainedError("adds weights that are relative to different maxima")
    if a.keys & b.keys:
        raise UnexplainedError("counts a key twice")
    return Atom(a.kind, a.row, a.place, a.keys | b.keys, a.top)
