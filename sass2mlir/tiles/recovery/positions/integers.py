"""Formulas on forms. Wrapping is put off until a step needs it, so that the words of an address rejoin."""

import functools
import re
from collections.abc import Sequence

import numpy as np

from sass2mlir.isa.meaning.formula import Expr, Primitive
from sass2mlir.machine.lanes.steps import step_of
from sass2mlir.machine.lanes.storage import storage
from sass2mlir.tiles.recovery.positions.cohort import Cohort, OpaqueError
from sass2mlir.tiles.recovery.positions.forms import (
    TRIP,
    WORD_BITS,
    High,
    Integer,
    SecondCarry,
    blended,
    of_symbols,
    of_table,
    parts,
    table_of,
    total,
    wrapped,
)
from sass2mlir.tiles.recovery.positions.tables import FLAT


class Evaluation:
    """For one thread. A read that is None is no integer, and raises OpaqueError if it matters."""

    def __init__(self, cohort: Cohort, reads: Sequence[Integer | None]) -> None:
        self._cohort, self._reads = cohort, reads

    def result(self, expr: Expr) -> Integer:
        return self._exact(expr) if expr.width == 1 else wrapped(self._congruent(expr, expr.width))

    def _exact(self, expr: Expr) -> Integer:
        """Its unsigned value."""
        match expr.primitive, expr.arguments:
            case Primitive.NUMBER, _:
                return int(expr.detail)
            case Primitive.JOIN, (high, low):
                return self._exact(high) * (1 << low.width) + self._exact(low)
            case Primitive.ADD, (a, b) if _ceiling(a) + _ceiling(b) < 1 << expr.width:
                return self._exact(a) + self._exact(b)
            case Primitive.EXTRACT, (a,) if _ceiling(a) < 1 << min(expr.detail + expr.width, a.width - 1):
                return self._cohort.floor(self._exact(a), expr.detail)
        value = self._congruent(expr, expr.width)
        return value if expr.width == 1 else self._cohort.unsigned(value, expr.width)

    def _signed(self, expr: Expr) -> Integer:
        return self._cohort.signed(self._congruent(expr, expr.width), expr.width)

    def _congruent(self, expr: Expr, bits: int) -> Integer:
        """Something that has its lowest so many bits. A truth comes out exact."""
        cohort, congruent = self._cohort, self._congruent
        match expr.primitive, expr.arguments:
            case Primitive.READ, _:
                if (value := self._reads[int(expr.detail)]) is None:
                    raise OpaqueError("a mixture of positions and data")
                return value
            case Primitive.NUMBER, _:
                return int(expr.detail)
            case Primitive.ADD, (a, b):
                return congruent(a, bits) + congruent(b, bits)
            case Primitive.EXTRACT, (a,):
                part = cohort.floor(congruent(a, expr.detail + bits), expr.detail)
                return cohort.unsigned(part, 1) if expr.width == 1 else part
            case Primitive.JOIN, (high, low):
                if bits <= low.width:
                    return congruent(low, bits)
                return congruent(high, bits - low.width) * (1 << low.width) + self._exact(low)
            case Primitive.NOT, (a,):
                return (1 if expr.width == 1 else -1) - congruent(a, bits)
            case Primitive.SUBTRACT, (a, b):
                return congruent(a, bits) - congruent(b, bits)
            case Primitive.MULTIPLY, (a, b):
                return self._product(congruent(a, bits), congruent(b, bits), bits)
            case Primitive.SIGN_EXTEND, (a,):
                return congruent(a, bits) if bits <= a.width else self._signed(a)
            case Primitive.LESS, (a, b):
                return self._is_negative(self._signed(a) - self._signed(b), a.width)
            case Primitive.BELOW, (a, b):
                return self._is_below(a, b)
            case Primitive.EQUAL, (a, b):
                return self._is_equal(a, b)
            case Primitive.SELECT, (truth, a, b):
                return self._choice(self._exact(truth), a, b, bits)
            case Primitive.AND | Primitive.OR | Primitive.XOR, (a, b):
                return self._logic(expr, congruent(a, bits), congruent(b, bits), bits)
            case Primitive.SHIFT_LEFT | Primitive.SHIFT_RIGHT | Primitive.SHIFT_RIGHT_SIGNED, (a, b):
                return self._shift(expr.primitive, a, min(cohort.settle(self._exact(b)), a.width), bits)
        tables = [cohort.table(self._exact(a)) % (1 << a.width) for a in expr.arguments]
        lanes = zip(np.broadcast_arrays(*tables), expr.arguments, strict=True)
        result = step_of(expr)(*(table.ravel().astype(storage(a.width)) for table, a in lanes))
        return of_table(result.astype(np.uint64).reshape(np.broadcast_shapes(*map(np.shape, tables))))

    def _product(self, a: Integer, b: Integer, bits: int) -> Integer:
        for factor, other in ((b, a), (a, b)):
            if (number := self._cohort.number(factor)) is not None:
                return other * number
        return of_table(self._cohort.table(a) * self._cohort.table(b) % (1 << bits))

    def _shift(self, primitive: Primitive, a: Expr, count: int, bits: int) -> Integer:
        if primitive is Primitive.SHIFT_LEFT:
            return self._congruent(a, bits - count) * (1 << count) if count < bits else 0
        if count + bits <= a.width:
            return self._cohort.floor(self._congruent(a, count + bits), count)
        whole = self._exact(a) if primitive is Primitive.SHIFT_RIGHT else self._signed(a)
        return self._cohort.floor(whole, count)

    def _is_negative(self, difference: Integer, width: int) -> Integer:
        return 0 - self._cohort.floor(difference, width + 1)

    def _is_below(self, a: Expr, b: Expr) -> Integer:
        if b.value is not None and _ceiling(a) < b.value:
            return 1
        if _ceiling(a) == b.value == 2:
            return 1 - self._second_carry(a)
        return self._is_negative(self._exact(a) - self._exact(b), a.width)

    def _is_equal(self, a: Expr, b: Expr) -> Integer:
        if b.value == 0 and _ceiling(a) <= 2:
            return 1 - self._exact(a) + self._second_carry(a)
        difference = self._congruent(a, a.width) - self._congruent(b, b.width)
        if _is_high_word_of_a_pointer(difference):
            return 0
        return self._is_negative(self._cohort.unsigned(difference, a.width) - 1, a.width)

    def _second_carry(self, carries: Expr) -> Integer:
        if _ceiling(carries) < 2:
            return 0
        count = self._exact(carries)
        try:
            return self._cohort.floor(count, 1)
        except OpaqueError:
            return of_symbols({SecondCarry(count): 1})

    def _choice(self, truth: Integer, a: Expr, b: Expr, bits: int) -> Integer:
        if self._cohort.number(truth) is None:
            try:
                otherwise = self._congruent(b, bits)
                difference = self._congruent(a, bits) - otherwise
                if not parts(difference)[1].symbols:
                    return otherwise + of_table(self._cohort.table(truth) * table_of(difference))
            except OpaqueError:
                pass  # each side may yet be followed, in the blocks that take it
        return self._congruent(a if self._cohort.settle(truth) else b, bits)

    def _logic(self, expr: Expr, a: Integer, b: Integer, bits: int) -> Integer:
        try:
            both = self._product(a, b, 1) if expr.width == 1 else self._conjunction(a, b, bits)
        except OpaqueError:
            if expr.primitive is Primitive.XOR and bits == WORD_BITS:
                return blended((a, b))
            raise
        if expr.primitive is Primitive.AND:
            return both
        return a + b - both * (1 if expr.primitive is Primitive.OR else 2)

    def _conjunction(self, a: Integer, b: Integer, bits: int) -> Integer:
        cohort = self._cohort
        if isinstance(a, int) and isinstance(b, int):
            return a & b
        for mask, value in ((b, a), (a, b)):
            if (number := cohort.number(mask)) is not None:
                return total(
                    cohort.floor(value, low) * (1 << low)
                    - (cohort.floor(value, high) * (1 << high) if high < bits else 0)
                    for low, high in _runs(number % (1 << bits))
                )
        for small, value in ((b, a), (a, b)):  # a trip that moves only higher bits does not count
            if (slope := parts(value)[1].symbols.get(TRIP)) and not parts(small)[1].symbols:
                shared = (slope & -slope).bit_length() - 1
                if cohort.floor(small, shared) == 0:
                    return of_table(table_of(small) & cohort.table(cohort.unsigned(value, shared)))
        return of_table(cohort.table(a) & cohort.table(b))


@functools.lru_cache(maxsize=1 << 10)
def _runs(mask: int) -> list[tuple[int, int]]:
    return [match.span() for match in re.finditer("1+", f"{mask:b}"[::-1])]


@functools.lru_cache(maxsize=1 << 12)
def _ceiling(expr: Expr) -> int:
    """No value of it is greater."""
    greatest = (1 << expr.width) - 1
    match expr.primitive, expr.arguments:
        case Primitive.NUMBER, _:
            return int(expr.detail)
        case Primitive.JOIN, (high, low):
            return _ceiling(high) << low.width | _ceiling(low)
        case Primitive.ADD, (a, b):
            return min(_ceiling(a) + _ceiling(b), greatest)
        case Primitive.EXTRACT, (a,):
            return min(_ceiling(a) >> int(expr.detail), greatest)
    return greatest


def _is_high_word_of_a_pointer(value: Integer) -> bool:
    """That is never zero: the domain leaves null out, and CUDA maps no memory in the first 4 GiB."""
    number, drift = parts(value)
    match list(drift.symbols.items()):
        case [(High(address), 1)]:
            is_bare = drift.table is address.drift.table is FLAT and TRIP not in address.drift.symbols
            return is_bare and number == address.number == 0
    return False
