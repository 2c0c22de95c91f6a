"""The two products of attention."""

import functools
from collections.abc import Sequence
from fractions import Fraction

from sass2mlir.isa.meaning.formula import F32, Expr, Format
from sass2mlir.tiles.recovery.data.exprs import HALF
from sass2mlir.tiles.recovery.data.keys import Keys
from sass2mlir.tiles.recovery.data.lines import Line, Multiplier
from sass2mlir.tiles.recovery.data.reals import scaled
from sass2mlir.tiles.recovery.data.softmax import added
from sass2mlir.tiles.recovery.data.terms import (
    ATOM,
    Atom,
    Kind,
    Role,
    Term,
    UnexplainedError,
    Value,
    kind_of,
    lost,
)
from sass2mlir.tiles.recovery.positions.cohort import Cohort
from sass2mlir.tiles.recovery.positions.forms import Integer
from sass2mlir.tiles.recovery.result import Step

ELEMENT_BYTES = HALF // 8
_MAX_ROW_BYTES = 1024
_PADDING = lost("it uses a row beyond the last query")


class AttentionMultiplier(Multiplier):
    def __init__(self, keys: Keys, cohort: Cohort) -> None:
        super().__init__(keys, cohort)
        self._extent = functools.cache(self._extent_of)
        self._column = functools.cache(self._column_of)
        self._weighted = functools.cache(self._weighted_keys)

    def prepare(self, rows: Sequence[Line | Term | str], columns: Sequence[Line | Term | str]) -> None:
        """A row with one key cannot tell how v goes with k, so another row of the instruction must."""
        if self._keys.pace is not None or not isinstance(column := columns[0], Line):
            return
        for row in rows:
            if isinstance(row, Line) and row.top:
                both = zip(row.entries, column.entries, strict=True)
                pairs = [(key, v) for key, v in both if isinstance(key, int) and v is not None]
                if pairs[1:] and all(key.bit_count() == 1 for key, _ in pairs):
                    (a, x), (b, y) = ((self._keys.places[key.bit_length() - 1], v) for key, v in pairs[:2])
                    if (run := self._cohort.number(b - a)) and (rise := self._cohort.number(y - x)):
                        self._keys.pace = Fraction(rise, run)
                        return

    def _dot(self, a: Line, b: Line, addend: Value, format: Format) -> Value:
        if a.fp8 or b.fp8:
            raise UnexplainedError("multiplies fp8")
        if a.kind is None or b.kind is None:
            is_padding = b.kind and b.kind.pointers == (self._keys.pointer,) and isinstance(addend, int)
            return _PADDING if is_padding else addend
        if b.kind.role is not Role.LOADED:
            raise UnexplainedError("takes the weights as its second factor")
        if isinstance(addend, Term):
            if addend.atoms[0].kind.role is Role.LOST:
                return addend
        elif not isinstance(addend, int) or addend & ~F32.sign:
            if a.kind.role is Role.LOADED and addend == F32.sign | F32.infinity:
                return addend
            raise UnexplainedError("adds a product to a number")
        earlier = addend if isinstance(addend, Term) else None
        if a.kind.role is Role.LOADED:
            return self._scores(a, b, earlier, format)
        return self._total(a, b, earlier)

    def _scores(self, q: Line, k: Line, earlier: Term | None, format: Format) -> Term:
        assert q.kind and k.kind
        (row, order, depth), (key, other_order, _) = self._extent(q.entries), self._extent(k.entries)
        if order != other_order:
            raise UnexplainedError("pairs a query's elements with other elements of the key")
        if earlier:
            atom = earlier.atoms[0]
            shift = self._cohort.number(row - atom.row)
            if shift is None or shift % ELEMENT_BYTES or not self._cohort.are_equal(key - atom.place, shift):
                raise UnexplainedError("adds to the product of another query or key")
            if abs(shift) > _MAX_ROW_BYTES:
                raise UnexplainedError("adds up rows that are too long, or not contiguous")
            if shift > 0:
                row, key = atom.row, atom.place
            before = earlier.expr, atom.kind, shift // ELEMENT_BYTES
        expr, kind = _product(q.kind, k.kind, q.scales + k.scales, format, depth, before if earlier else None)
        self._keys.pointer = k.kind.pointers[0]
        self.steps.add(Step.PRODUCT)
        return Term(expr, (Atom(kind, row, key),))

    def _extent_of(self, places: tuple[Integer | None, ...]) -> tuple[Integer, tuple[int | None, ...], int]:
        """The lowest place; each one's distance from it, in elements; and those as a bit mask."""
        first = next(place for place in places if place is not None)
        distances = [self._cohort.number(place - first) for place in places if place is not None]
        if len({d for d in distances if d is not None and abs(d) < _MAX_ROW_BYTES}) < len(distances):
            raise UnexplainedError("multiplies rows that are not contiguous, or an element twice")
        lowest = min(filter(None, distances), default=0)
        origin = first + min(lowest, 0)
        order = tuple(None if p is None else self._cohort.settle(p - origin) // ELEMENT_BYTES for p in places)
        return origin, order, sum(1 << index for index in order if index is not None)

    def _total(self, weights: Line, v: Line, earlier: Term | None) -> Term:
        assert weights.kind and v.kind
        if v.scales:
            raise UnexplainedError("multiplies the weights by values that have been scaled")
        column, keys = self._column(weights.entries, v.entries), self._weighted(weights.entries)
        atom = Atom(_total_kind(weights.kind, v.kind), weights.row, column, keys, weights.top)
        if earlier and earlier.expr is not ATOM:
            raise UnexplainedError("adds a product to what is no sum of weighted values")
        self.steps.add(Step.TOTAL)
        return Term(ATOM, (added(earlier.atoms[0], atom, self._cohort) if earlier else atom,))

    def _weighted_keys(self, keys: tuple[int | None, ...]) -> int:
        present = list(filter(None, keys))
        if len(set(present)) < len(present):
            raise UnexplainedError("counts a key twice")
        return sum(present)

    def _column_of(self, keys: tuple[int | None, ...], places: tuple[Integer | None, ...]) -> Integer:
        """A column is named by what its place is beyond its key's pace, times the pace's denominator."""
        pace, columns = self._keys.pace, []
        for key, place in zip(keys, places, strict=True):
            if key and (place is None or pace is None):
                raise UnexplainedError("multiplies a weight by what is no row of the values")
            if key and place is not None and pace is not None:
                columns.append(place * pace.denominator - self._keys.place_of(key) * pace.numerator)
        if not all(self._cohort.are_equal(column, columns[0]) for column in columns):
            raise UnexplainedError("pairs weights with the values of other keys")
        return columns[0]


@functools.lru_cache(maxsize=1 << 10)
def _product(
    q: Kind,
    k: Kind,
    scales: tuple[Fraction, ...],
    format: Format,
    depth: int,
    earlier: tuple[Expr, Kind, int] | None,  # with the elements from its start to that of the new part
) -> tuple[Expr, Kind]:
    expr, kind = scaled(ATOM, scales), kind_of(Role.PRODUCT, q.pointers + k.pointers, format)
    if earlier:
        earlier_expr, earlier_kind, shift = earlier
        if earlier_expr is not expr or earlier_kind.but(depth=0) is not kind:
            raise UnexplainedError("adds a product to what is no part of the same product")
        before, depth = earlier_kind.depth << max(-shift, 0), depth << max(shift, 0)
        if before & depth:
            raise UnexplainedError("counts an element of a row twice")
        depth |= before
    return expr, kind.but(depth=depth)


@functools.cache
def _total_kind(weights: Kind, values: Kind) -> Kind:
    return weights.but(role=Role.TOTAL, pointers=weights.pointers + values.pointers)
