"""Induction over the trips of a loop that unknown inputs end.

When a state recurs, but for its values, those that advanced are given a symbol for how far they have gone.
It is zero for now. Two periods later the path holds facts about that symbol, and the state becomes an anchor:
it stands for every value that meets them, and the search starts afresh from it. A path ends at a state that
is an instance of an anchor. Only those two steps need be right: the rest is guesswork towards instances.
"""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from sass2mlir.contracts.concurrency.running.state import Run
from sass2mlir.contracts.concurrency.search.anchors import Anchor, Arrived, Guide, Leg
from sass2mlir.contracts.concurrency.symbolic.inquiry import Inquiry
from sass2mlir.contracts.concurrency.symbolic.models import Model, Noise
from sass2mlir.contracts.concurrency.symbolic.solver import Fact
from sass2mlir.contracts.concurrency.symbolic.terms import LOAD, TERM, Symbol, Taint, Terms
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.launch.arrays import Array

_PERIODS = 2  # enough for a warp that lags to catch up with what the one ahead has decided
_SAMPLES = 4
_ADVANCED = read(0) + read(1) * read(2)


class _Visit(NamedTuple):
    choice: int
    values: Array
    facts: dict[int, int]


class Recurrence(Guide):
    def __init__(self, legs: tuple[Leg, ...], model: Model, anchors: list[Anchor], inquiry: Inquiry) -> None:
        super().__init__(legs, model)
        self._anchors, self._inquiry, self._depth = anchors, inquiry, len(legs)
        self._visits: dict[Hashable, _Visit] = {}
        self._periods: Counter[Hashable] = Counter()  # of the states that have been generalized
        self._repeats: Counter[Hashable] = Counter()  # of other states, since then
        self._old_inputs: set[int] = set()
        self._changes: dict[int, tuple[Array, list[int]]] = {}

    def _visit(self, run: Run) -> None:
        summary = run.summary()
        digest, visit = summary.digest(), _Visit(self._choices, summary.values, dict(run.path.facts))
        anchors = (anchor for anchor in self._anchors if anchor.digest == digest)
        if any(self._is_instance(visit.values, run.path.constraints, anchor) for anchor in anchors):
            raise Arrived(visit.facts)
        if digest in self._periods:
            self._periods[digest] += 1
            if self._periods[digest] == _PERIODS:
                raise self._arrival(digest, visit)
        elif (earlier := self._visits.get(digest)) and not self._is_warming_up(digest):
            values, symbols = self._generalized(earlier.values, visit.values)
            self._old_inputs = self._terms.inputs(values.tolist()) & self._terms.inputs(
                earlier.values.tolist()
            )
            if not symbols:  # nothing counts the trips
                raise self._arrival(digest, earlier)
            self._changes[self._choices] = values, symbols
            summary.replace(values)
            run.path.pins += symbols
            self._old_inputs.update(symbols)
            self._periods, self._visits, self._repeats = Counter({digest: 0}), {}, Counter()
        else:
            self._visits[digest] = visit

    def _arrival(self, digest: Hashable, visit: _Visit) -> Arrived:
        anchor = self._anchor(digest, visit.values, visit.facts)
        return Arrived(visit.facts, Leg(self._model, self._changes, visit.choice, anchor))

    def _is_warming_up(self, digest: Hashable) -> bool:
        """Other states recur meanwhile. One that does so more often is that of another loop."""
        if not self._periods:
            return False
        self._repeats[digest] += 1
        return self._repeats[digest] < _PERIODS

    def _generalized(self, old: Array, new: Array) -> tuple[Array, list[int]]:
        """Values that advance in proportion share a symbol."""
        changed = np.flatnonzero(old != new)
        pairs, places = np.unique(np.column_stack([old[changed], new[changed]]), axis=0, return_inverse=True)
        steps = self._steps(pairs)
        # A step that depends on parameters may be the same on each trip, but not one that needs new data.
        news = (self._terms.inputs([b]) - self._terms.inputs([a]) for a, b in pairs.tolist())
        is_steady = np.array([not any(map(self._is_data, inputs)) for inputs in news], bool)
        is_constant = (steps == steps[:, :1]).all(axis=1)
        sizes = np.abs(steps[:, 0].astype(np.int32).astype(np.int64))
        unit = int(sizes[is_steady & is_constant & (sizes > 0)].min(initial=TERM))
        symbols: dict[Hashable, int] = {}
        results = pairs[:, 1].copy()
        for row in np.flatnonzero(is_steady & steps.any(axis=1)):
            in_units = is_constant[row] and sizes[row] % unit == 0
            group = None if in_units else steps[row].tobytes()
            symbol = symbols.setdefault(group, self._symbol(len(symbols), Taint.TRIPS))
            factor = int(steps[row, 0].astype(np.int32)) // unit % TERM if in_units else 1
            results[row] = self._terms.one(_ADVANCED, int(results[row]), symbol, factor)
        values = new.copy()
        values[changed] = results[places.ravel()]
        return values, list(symbols.values())

    def _steps(self, pairs: Array) -> Array:
        """By pair and sample."""
        symbols = {term: _noise(term) for term in self._terms.symbols(pairs.ravel().tolist())}
        model = Model(self._terms, symbols, cases=_SAMPLES, noise=Noise.FLOATS)
        old, new = (model.values(column.tolist()) for column in pairs.T)
        steps: Array = (new - old).astype(np.uint32)
        return steps

    def _anchor(self, digest: Hashable, values: Array, facts: dict[int, int]) -> Anchor:
        """Data that the loop has fetched or worked on becomes plain symbols, and facts about the past go."""
        terms, replacements = self._terms, dict[int, int]()
        distinct, places = np.unique(values, return_inverse=True)
        for value in distinct[distinct >= TERM].tolist():
            (rest,) = terms.substituted([value], replacements)
            if any(
                self._is_data(each)
                for each in terms.inputs([rest]) - self._old_inputs - {*replacements.values()}
            ):
                symbol = self._symbol(("data", len(replacements)), Taint.FREE | Taint.LOOSE)
                replacements[value] = terms.as_wide_as(symbol, value)
        kept = terms.substituted(distinct.tolist(), replacements)
        present = terms.inputs(kept)
        renamed = zip(terms.substituted([*facts], replacements), facts.values(), strict=True)
        lasting = (fact for fact in renamed if not any(map(self._is_data, terms.inputs(fact[:1]) - present)))
        return Anchor(digest, np.array(kept)[places], tuple(lasting))

    def _is_data(self, term: int) -> bool:
        return self._terms.head(term) is LOAD or bool(self._terms.taint(term) & Taint.FRESH)

    def _symbol(self, name: Hashable, taint: int) -> int:
        key = self._depth, self._choices, name
        return self._terms.symbol(Symbol("a value on some trip", key, taint | Taint.FRESH))

    def _is_instance(self, values: Array, facts: tuple[Fact, ...], anchor: Anchor) -> bool:
        terms = self._terms
        general, particular = np.unique(np.column_stack([anchor.values, values]), axis=0).T.tolist()
        if any(a != b and max(a, b) < TERM for a, b in zip(general, particular, strict=True)):
            return False
        bindings = _bindings(terms, general, particular)
        claims = [*zip(general, particular, strict=True), *anchor.facts]
        bound = terms.substituted([a for a, _ in claims], bindings)
        consequences = [(a, b) for a, (_, b) in zip(bound, claims, strict=True)]
        witness = self._model.values([value for pair in consequences for value in pair])[:, 0]
        return bool((witness[::2] == witness[1::2]).all()) and self._inquiry.solver.implies(
            facts, consequences
        )


def _bindings(terms: Terms, general: list[int], particular: list[int]) -> dict[int, int]:
    """A value for each fresh symbol, read off a place that holds just that symbol and some offset."""
    bindings: dict[int, int] = {}
    for a, b in zip(general, particular, strict=True):
        fresh = [
            term for term in terms.symbols([a]) if terms.taint(term) & Taint.FRESH and term not in bindings
        ]
        if len(fresh) != 1:
            continue
        (symbol,), noise = fresh, _noise(fresh[0])
        results = Model(terms, {symbol: noise}, cases=_SAMPLES).values([a])[0].astype(np.uint32)
        (known,) = terms.substituted([a], bindings)
        for slope in (1, TERM - 1):
            if len(set((results - noise * np.uint32(slope)).tolist())) == 1:
                bindings[symbol] = terms.one(read(0) + (read(1) - read(2)) * slope, symbol, b, known)
        if terms.operands(a) == (symbol,) and symbol not in bindings:  # a truth
            bindings[symbol] = b
    return bindings


def _noise(term: int) -> Array:
    return np.random.default_rng(term).integers(TERM, size=_SAMPLES, dtype=np.uint32)
