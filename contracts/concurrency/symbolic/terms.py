"""Values as int64: a 32-bit number, or a term over symbols. Equal terms are equal values."""

import functools
from collections.abc import Container, Hashable, Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple, TypeAlias

import numpy as np

from sass2mlir.contracts.concurrency.findings import GiveUpError, Wish
from sass2mlir.contracts.concurrency.symbolic.heads import commutes, computed, reads_of, specialized
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.isa.meaning.formula import Expr, Primitive, make, nodes, select
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.spaces import LOCAL_WINDOW, SHARED_WINDOW

TERM = 1 << 32  # the first term. Each comes after its operands
MAX_TERMS = 2_000_000

# The word of global memory at an address, whose low half is the first operand.
LOAD = make(Primitive.CONSTANT, 32, (read(0), read(1)), "global")
_BOTH, _EITHER, _NOT = read(0, 1) & read(1, 1), read(0, 1) | read(1, 1), ~read(0, 1)
_SELECT = select(read(0, 1), read(1), read(2))


class Taint(IntEnum):
    """The bits that say what a term is made from."""

    BLOCK = 1  # the place of the cluster in a grid that is known
    FREE = 2  # data or a parameter
    TRIPS = 4  # how far a loop has advanced, once its state recurs
    LOOSE = 8  # a result that was not followed, so that not every value may be possible
    FRESH = 16  # a value that nothing will read a second time from where it came
    WINDOW = 32  # the high word of a generic address in shared or local memory


class Symbol(NamedTuple):
    name: str  # for people
    key: Hashable
    taint: int
    least: int = 0
    most: int = TERM - 1
    remedies: frozenset[Wish] = frozenset()  # what would tell more about a loose one


Values: TypeAlias = Array | int


class Terms:
    def __init__(self) -> None:
        self._heads: list[Expr | Symbol] = []
        self._operands: list[tuple[int, ...]] = []
        self._taints: list[int] = []
        self._known: dict[tuple[Expr | Symbol, tuple[int, ...]], int] = {}

    @property
    def effort(self) -> float:
        """The share of its room that is taken."""
        return len(self._heads) / MAX_TERMS

    def head(self, term: int) -> Expr | Symbol:
        """An expression reads the term's operands by their places."""
        return self._heads[term - TERM]

    def operands(self, term: int) -> tuple[int, ...]:
        return self._operands[term - TERM]

    def taint(self, value: int) -> int:
        if value >= TERM:
            return self._taints[value - TERM]
        return Taint.WINDOW if value in (SHARED_WINDOW, LOCAL_WINDOW) else 0

    def taints(self, values: Array) -> Array:
        distinct, places = np.unique(values, return_inverse=True)
        return np.array([*map(self.taint, distinct.tolist())], int)[places].reshape(values.shape)

    def symbol(self, symbol: Symbol) -> int:
        return self._make(symbol, ())

    def apply(self, expr: Expr, *operands: Values) -> Array:
        """Row by row. An integer stands for a whole column."""
        table = np.array(np.broadcast_arrays(*map(np.atleast_1d, operands)), np.int64).T
        if expr is LOAD:
            return np.array([self._make(expr, row) for row in map(tuple, table.tolist())], np.int64)
        if table.max(initial=0) < TERM:
            return computed(expr, table.T)
        if len(table) > 1 and (table == table[0]).all():
            return self.apply(expr, *table[0]).repeat(len(table))
        # A zero or a truth often makes other operands needless.
        places, truths = reads_of(expr)
        settled = (table[:, places] == 0) + 2 * (truths & (table[:, places] == 1))
        patterns, results = settled @ 3 ** np.arange(len(places)), np.empty(len(table), np.int64)
        for pattern in np.unique(patterns).tolist():
            head, used = specialized(expr, pattern)
            rows = table[patterns == pattern][:, used]
            results[patterns == pattern] = self._made(head, np.sort(rows) if commutes(head) else rows)
        return results

    def one(self, expr: Expr, *operands: int) -> int:
        return int(self.apply(expr, *operands)[0])

    def both(self, a: Values, b: Values) -> Array:
        return self.apply(_BOTH, a, b)

    def either(self, a: Values, b: Values) -> Array:
        return self.apply(_EITHER, a, b)

    def negated(self, truths: Values) -> Array:
        return self.apply(_NOT, truths)

    def lowest_bits(self, values: Array) -> Array:
        return self.apply(read(0)[0], values)

    def is_truth(self, value: int) -> bool:
        """Whether it can only be 0 or 1."""
        return value <= 1 or (
            value >= TERM and isinstance(head := self.head(value), Expr) and head.width == 1
        )

    def as_wide_as(self, symbol: int, *values: int) -> int:
        return self.one(read(0)[0], symbol) if all(map(self.is_truth, values)) else symbol

    def is_choice(self, term: int) -> bool:
        head = self.head(term)
        return isinstance(head, Expr) and any(node.primitive is Primitive.SELECT for node in nodes([head]))

    def select(self, truths: Array, a: Array, b: Array) -> Array:
        differs, results = a != b, a.copy()
        results[differs] = self.apply(_SELECT, truths[differs], a[differs], b[differs])
        return results

    def assuming(self, truths: Array, values: Array) -> Array:
        """What the values are where the truths hold: a result that was computed under the same guard."""

        def arm(truth: int, value: int) -> int:
            is_guarded = value >= TERM and self.head(value) is _SELECT and self.operands(value)[0] == truth
            return self.operands(value)[1] if is_guarded else value

        return np.array([*map(arm, truths.tolist(), values.tolist())], np.int64)

    def parts(self, values: Iterable[int], ends: Container[int] = ()) -> list[int]:
        """The terms among these values and all that they are made from, short of `ends`. Operands first."""
        found = {value for value in values if value >= TERM and value not in ends}
        pending = list(found)
        while pending:
            for operand in self._operands[pending.pop() - TERM]:
                if operand >= TERM and operand not in found and operand not in ends:
                    found.add(operand)
                    pending.append(operand)
        return sorted(found)

    def symbols(self, values: Iterable[int]) -> dict[int, Symbol]:
        return {term: head for term in self.parts(values) if isinstance(head := self.head(term), Symbol)}

    def is_input(self, term: int) -> bool:
        """A symbol or a load."""
        return not self.operands(term) or self.head(term) is LOAD

    def inputs(self, values: Iterable[int]) -> set[int]:
        return set(filter(self.is_input, self.parts(values)))

    def substituted(self, values: list[int], replacements: Mapping[int, int]) -> list[int]:
        new = dict(replacements)
        for term in self.parts(values, replacements):
            operands = tuple(new.get(operand, operand) for operand in self.operands(term))
            if operands != self.operands(term):
                new[term] = self._make(self.head(term), operands)
        return [new.get(value, value) for value in values]

    def _made(self, head: Expr, rows: Array) -> Array:
        if head.primitive is Primitive.READ:
            return rows[:, 0]
        results, are_numbers = np.empty(len(rows), np.int64), (rows < TERM).all(axis=1)
        if are_numbers.any():
            results[are_numbers] = computed(head, rows[are_numbers].T)
        results[~are_numbers] = [
            *map(functools.partial(self._make, head), map(tuple, rows[~are_numbers].tolist()))
        ]
        return results

    def _make(self, head: Expr | Symbol, operands: tuple[int, ...]) -> int:
        if (term := self._known.get((head, operands))) is None:
            if len(self._heads) == MAX_TERMS:
                raise GiveUpError(f"more than {MAX_TERMS:,} of its values depend on unknown inputs")
            term = self._known[head, operands] = TERM + len(self._heads)
            taint = head.taint if isinstance(head, Symbol) else 0
            for operand in operands:
                taint |= self.taint(operand)
            self._heads.append(head)
            self._operands.append(operands)
            self._taints.append(taint & ~Taint.WINDOW | Taint.FREE if head is LOAD else taint)
        return term


def is_open(values: Array) -> bool:
    """Whether any of them is a term."""
    return bool(values.max(initial=0) >= TERM)
