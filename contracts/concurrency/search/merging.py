"""States that differ only in their values merge into one, which forgets wherever they differ.

That suffices where a counter only decides whether all threads go round again, and it closes the chains of
loops that unrolling leaves, in which an induction for each would multiply the paths.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from sass2mlir.contracts.concurrency.running.state import Run
from sass2mlir.contracts.concurrency.search.anchors import Anchor, Arrived, Guide, Leg
from sass2mlir.contracts.concurrency.symbolic.models import Model
from sass2mlir.contracts.concurrency.symbolic.terms import Symbol, Taint
from sass2mlir.launch.arrays import Array


@dataclass
class Merged:
    """All that have come to one digest."""

    values: Array
    facts: dict[int, int]
    holes: set[int] = field(default_factory=set)  # the values that stand for any. No fact or term has them
    merges: int = 0  # it is an anchor from the first


class Merging(Guide):
    def __init__(self, legs: tuple[Leg, ...], model: Model, states: dict[Hashable, Merged]) -> None:
        super().__init__(legs, model)
        self._states = states

    def _visit(self, run: Run) -> None:
        summary, facts = run.summary(), dict(run.path.facts)
        digest, values = summary.digest(), summary.values
        old = self._states.setdefault(digest, Merged(values, facts))
        pairs, places = np.unique(np.column_stack([old.values, values]), axis=0, return_inverse=True)
        if old.facts.items() <= facts.items() and self._fits(pairs, old.holes):
            if old.merges:
                raise Arrived(facts)
            if old.facts == facts:
                return
        merged = pairs[:, 1].copy()
        rows = np.flatnonzero((pairs[:, 0] != pairs[:, 1]) | np.isin(pairs[:, 0], [*old.holes]))
        merged[rows] = [self._hole((digest, old.merges, row), *pairs[row].tolist()) for row in rows.tolist()]
        common = {term: number for term, number in facts.items() if old.facts.get(term) == number}
        new = Merged(merged[places.ravel()], common, set(merged[rows].tolist()), old.merges + 1)
        self._states[digest] = new
        anchor = Anchor(digest, new.values, tuple(common.items()))
        raise Arrived(facts, Leg(self._model, {}, self._choices, anchor))

    def _fits(self, pairs: Array, holes: set[int]) -> bool:
        """Whether the second of each distinct pair is an instance of the first."""
        is_truth = self._terms.is_truth
        return len(np.unique(pairs[:, 0])) == len(pairs) and all(
            is_truth(b) or not is_truth(a) if a in holes else a == b for a, b in pairs.tolist()
        )

    def _hole(self, key: Hashable, a: int, b: int) -> int:
        symbol = self._terms.symbol(
            Symbol("a value on some trip", key, Taint.FREE | Taint.LOOSE | Taint.FRESH)
        )
        return self._terms.as_wide_as(symbol, a, b)
