"""The outline of a state's values: its numbers and its open questions, with holes for all arithmetic.

Every state that the values stand for under the facts is an instance of the outline, which needs no facts.
"""

import functools
from collections.abc import Iterable

import numpy as np

from sass2mlir.contracts.concurrency.symbolic.path import Path
from sass2mlir.contracts.concurrency.symbolic.solver import Fact, Solver
from sass2mlir.contracts.concurrency.symbolic.terms import TERM, Symbol, Taint, Terms
from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.launch.arrays import Array

_HOLE = Taint.FREE | Taint.LOOSE | Taint.FRESH


class Outlines:
    def __init__(self, terms: Terms, solver: Solver) -> None:
        self._terms = terms
        self._implies = functools.cache(solver.implies)

    def are_settled(self, path: Path, values: Iterable[int]) -> bool:
        """Whether the facts leave them no other numbers than the model's."""
        terms = sorted({value for value in values if value >= TERM})
        claims: tuple[Fact, ...] = tuple(zip(terms, path.model.values(terms)[:, 0].tolist(), strict=True))
        return not claims or (bool(path.facts) and self._implies(path.constraints, claims))

    def of(self, path: Path, values: Array) -> Array:
        """Holes are numbered as they come, so states that differ only in their arithmetic get one outline."""
        terms, holes = self._terms, list[int]()

        @functools.cache
        def outlined(value: int) -> int:
            if value < TERM or value in path.facts:
                return path.facts.get(value, value)
            if terms.is_truth(value) and self.are_settled(path, [value]):
                return path.model.value(value)
            if self._is_logic(value) and isinstance(head := terms.head(value), Expr):
                return terms.one(head, *map(outlined, terms.operands(value)))
            holes.append(value)
            taint, remedies = _HOLE | terms.taint(value) & Taint.WINDOW, frozenset(path.remedies([value]))
            return terms.symbol(Symbol("a value on some trip", len(holes), taint, remedies=remedies))

        distinct, firsts, places = np.unique(values, return_index=True, return_inverse=True)
        for row in np.argsort(firsts).tolist():
            distinct[row] = outlined(int(distinct[row]))
        outline: Array = distinct[places]
        return outline

    def _is_logic(self, term: int) -> bool:
        """A truth, or what truths alone decide, such as a flag in a word."""
        terms = self._terms
        operands = (each for each in terms.operands(term) if each >= TERM)
        return not terms.is_input(term) and (terms.is_truth(term) or all(map(self._is_logic, operands)))
