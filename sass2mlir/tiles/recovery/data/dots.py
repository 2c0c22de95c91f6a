"""The product of a GEMM.

No instruction says which part of a place is the row and which the position along K. So a sum remembers
the two places at which it began, and how far from there each of its terms lies.
"""

import functools
from collections.abc import Sequence
from fractions import Fraction
from typing import TypeAlias

from sass2mlir.isa.meaning.formula import F32, Expr, Format, Primitive, Rounding, make, number
from sass2mlir.tiles.program import Encoding
from sass2mlir.tiles.recovery.data.exprs import reads_of, substituted
from sass2mlir.tiles.recovery.data.keys import Keys
from sass2mlir.tiles.recovery.data.lines import Line, Multiplier
from sass2mlir.tiles.recovery.data.terms import (
    ATOM,
    Atom,
    Kind,
    Role,
    Term,
    UnexplainedError,
    Value,
    cause_in,
    kind_of,
    leaf,
    lost,
)
from sass2mlir.tiles.recovery.positions.cohort import Cohort
from sass2mlir.tiles.recovery.positions.forms import Integer
from sass2mlir.tiles.recovery.result import Step
from sass2mlir.tiles.scalars import HALVES

_Pattern: TypeAlias = tuple[int | None, ...]  # each entry's distance from the first that is not zero
_LOPSIDED = "multiplies the zeros beyond one operand's end by elements of the other"
_PADDING = lost(f"it {_LOPSIDED}")


class GemmMultiplier(Multiplier):
    def __init__(self, keys: Keys, cohort: Cohort) -> None:
        super().__init__(keys, cohort)
        # By a line's id: the cache keeps it alive.
        self._shapes: dict[int, tuple[Integer, _Pattern | None]] = {}
        self._terms = functools.cache(self._terms_at)

    def prepare(self, rows: Sequence[Line | Term | str], columns: Sequence[Line | Term | str]) -> None:
        causes = [cause_in(row) if isinstance(row, Term) else None for row in rows]
        if all(cause and cause.offset is not None for cause in causes):  # a kernel of another kind ends here
            raise UnexplainedError("multiplies rows that are not explained")
        for line in (*rows, *columns):
            if isinstance(line, str):
                raise UnexplainedError(line)
            if isinstance(line, Line) and line.kind and id(line) not in self._shapes:
                self._shapes[id(line)] = self._shape(line.entries)

    def _dot(self, a: Line, b: Line, addend: Value, format: Format) -> Value:
        if a.kind is None or b.kind is None:
            return addend if a.kind is b.kind else _PADDING
        if a.scales or b.scales:
            raise UnexplainedError("multiplies an operand that has been scaled")
        (row, across), (column, down) = self._shapes[id(a)], self._shapes[id(b)]
        kind = _dot_kind(a.kind, b.kind, a.fp8 or HALVES[format], b.fp8 or HALVES[format])
        self.steps.add(Step.PRODUCT)
        if not isinstance(addend, Term) or addend.atoms[0].kind.role is Role.LOADED:
            return _started(Atom(kind, row, column, self._terms(0, 0, across, down)), addend)
        earlier, *others = addend.atoms
        if earlier.kind.role is Role.LOST:
            return addend
        if earlier.kind is not kind or not _is_open(addend.expr):
            raise UnexplainedError("adds a product to what is no part of the same product")
        keys = self._terms(row - earlier.row, column - earlier.place, across, down)
        if keys & earlier.keys:
            raise UnexplainedError("counts a position along K twice")
        return Term(addend.expr, (Atom(kind, earlier.row, earlier.place, keys | earlier.keys), *others))

    def _shape(self, places: tuple[Integer | None, ...]) -> tuple[Integer, _Pattern | None]:
        first = next(place for place in places if place is not None)
        pattern = tuple(None if place is None else self._cohort.number(place - first) for place in places)
        return first, pattern if pattern.count(None) == places.count(None) else None

    def _terms_at(self, in_a: Integer, in_b: Integer, across: _Pattern | None, down: _Pattern | None) -> int:
        """The keys of two lines that start so far from where their sum began."""
        if across is None or down is None:
            raise UnexplainedError("multiplies a line whose elements lie at no fixed distances")
        pairs = [
            (in_a + x, in_b + y) for x, y in zip(across, down, strict=True) if x is not None and y is not None
        ]
        if not len(across) - len(pairs) == across.count(None) == down.count(None):
            raise UnexplainedError(_LOPSIDED)
        if self._keys.pace is None:
            self._keys.pace = next(
                (Fraction(y, x) for x, y in zip(across, down, strict=True) if x and y), None
            )
        pace = self._keys.pace
        if pace is None or not all(
            self._cohort.are_equal(x * pace.numerator, y * pace.denominator) for x, y in pairs
        ):
            raise UnexplainedError("pairs elements of A and B from different positions along K")
        bits = {self._keys.bit_of(x) for x, _ in pairs}
        if len(bits) < len(pairs):
            raise UnexplainedError("counts a position along K twice")
        return sum(bits)


@functools.cache
def _dot_kind(a: Kind, b: Kind, *encodings: Encoding) -> Kind:
    return kind_of(Role.DOT, a.pointers + b.pointers, encodings=encodings)


def _started(atom: Atom, addend: Value) -> Term:
    """A sum may start from a bias, which then counts as added at the end."""
    if isinstance(addend, Term):
        return Term(_plus(addend.expr), (atom, *addend.atoms))
    if not isinstance(addend, int):
        raise UnexplainedError("adds a product to a position")
    return Term(_plus(number(addend)) if addend & ~F32.sign else ATOM, (atom,))


@functools.lru_cache(maxsize=1 << 8)
def _plus(start: Expr) -> Expr:
    moved = substituted(start, {leaf(index): leaf(index + 1) for index in reads_of(start)})
    return make(Primitive.FLOAT_ADD, 32, (ATOM, moved), (F32, Rounding.RN))


@functools.lru_cache(maxsize=1 << 8)
def _is_open(expr: Expr) -> bool:
    """Whether more terms of its first atom add just that much to it."""
    is_sum = expr.primitive is Primitive.FLOAT_ADD and expr.detail == (F32, Rounding.RN)
    return expr is ATOM or (is_sum and expr.arguments[0] is ATOM and 0 not in reads_of(expr.arguments[1]))
