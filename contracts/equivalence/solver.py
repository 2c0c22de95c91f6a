"""Decides about terms that differ, by what their instructions mean: samples refute, and z3 proves.

A rewritten value is replaced by its counterpart as soon as it is made. All that follows from it is then the
same term on both sides, through joins and round loops, and each question to z3 stays small.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from sass2mlir.contracts.equivalence.meanings import Meanings
from sass2mlir.contracts.equivalence.questions import Model, Question, Reach, answer, question
from sass2mlir.contracts.equivalence.samples import Samples
from sass2mlir.contracts.equivalence.terms import Guard, Term, Terms

_MERGING = (Reach(16), Reach(32, shared=2))
_LOCAL = Reach(64)
_DECIDING = (_LOCAL, Reach(400, shared=400), Reach(80, shared=1, floats=True))
_WHOLE = Reach(400, shared=400, floats=True)
_RIVALS = 4  # of the terms with the same samples, how many are tried
_PATIENCE, _COST_OF_GIVING_UP = 400, 150  # a merge that z3 refutes costs 1


class Counterexample(NamedTuple):
    values: dict[Term, int]
    old: int
    new: int


class Solver:
    def __init__(self, terms: Terms) -> None:
        self.has_proved = False
        self._terms, self._meanings = terms, Meanings(terms)
        self._samples = Samples(self._meanings)
        self._merged: dict[Term, Term] = {}
        self._sides: dict[Term, set[bool]] = defaultdict(set)
        self._alike: dict[bytes, list[Term]] = defaultdict(list)
        self._apart: set[tuple[Term, Term]] = set()
        self._patience = _PATIENCE

    def merged(self, term: Term, is_candidate: bool) -> Term:
        """The term, or an earlier one that is equal to it for all values of the symbols."""
        if term not in self._merged:
            signature = self._signature(term)
            rivals = self._rivals(term, signature, is_candidate)
            self._merged[term] = next((rival for rival in rivals if self._merges(rival, term)), term)
            if self._merged[term] == term:
                self._alike[signature].append(term)
        self._sides[self._merged[term]].add(is_candidate)
        return self._merged[term]

    def equal(self, old: Term, new: Term, guard: Guard | None) -> bool | None:
        """None if that is too hard. False only says that some values of the symbols tell the two apart."""
        if self._telling_lane(old, new, guard) is not None:
            return False
        for reach in _DECIDING:
            asked = question(self._meanings, old, new, guard, reach)
            if asked.truncated and reach is _LOCAL:
                return None
            if isinstance(found := answer(asked), bool):
                self.has_proved |= found
                return found or None
        return False

    def counterexample(self, old: Term, new: Term, guard: Guard | None) -> Counterexample | None:
        """In the nearest terms that both share. None if a function with no meaning is in the way."""
        asked = question(self._meanings, old, new, guard, _LOCAL, self._is_a_common_input)
        return None if asked.uninterpreted else self._refutation(old, new, guard, asked)

    def witness(self, old: Term, new: Term) -> Counterexample | None:
        """In the symbols themselves, if the samples tell the two apart or they are small enough for z3."""
        found = self.sampled_witness(old, new)
        return found or self._refutation(old, new, None, question(self._meanings, old, new, None, _WHOLE))

    def sampled_witness(self, old: Term, new: Term) -> Counterexample | None:
        lane = self._telling_lane(old, new, None)
        return None if lane is None else self._sampled(old, new, lane, self._terms.symbols_in(old, new))

    def _is_a_common_input(self, term: Term) -> bool:
        """Such as a load that both kernels make."""
        return len(self._sides.get(term, ())) == 2 and self._meanings.of(term).expr is None

    def _refutation(
        self, old: Term, new: Term, guard: Guard | None, asked: Question
    ) -> Counterexample | None:
        if (lane := self._telling_lane(old, new, guard)) is not None:
            return self._sampled(old, new, lane, asked.free)
        if isinstance(found := answer(asked), Model):
            values = zip(asked.free, found.values, strict=True)
            return Counterexample({t: n % (1 << self._meanings.width(t)) for t, n in values}, *found[1:])
        return None

    def _sampled(self, old: Term, new: Term, lane: int, free: tuple[Term, ...]) -> Counterexample:
        values = {term: int(self._samples.of(term)[lane]) for term in (*free, old, new)}
        return Counterexample({term: values[term] for term in free}, values[old], values[new])

    def _telling_lane(self, old: Term, new: Term, guard: Guard | None) -> int | None:
        differs = self._samples.of(old) != self._samples.of(new)
        if guard:
            differs &= self._samples.of(guard.predicate) & 1 == guard.truth
        return int(np.argmax(differs)) if differs.any() else None

    def _signature(self, term: Term) -> bytes:
        return self._samples.of(term).tobytes()

    def _rivals(self, term: Term, signature: bytes, is_candidate: bool) -> list[Term]:
        """What it may just hand on, and the latest of what the other kernel has made and this one has not."""
        operands = self._meanings.of(term).operands
        near = [*operands, *(below for each in operands for below in self._meanings.of(each).operands)]
        alike = self._alike[signature][: -16 * _RIVALS : -1]
        others = [each for each in alike if is_candidate not in self._sides[each]]
        others += [each for each in alike if is_candidate and len(self._sides[each]) == 2]
        return [each for each in dict.fromkeys(near) if self._signature(each) == signature] + others[:_RIVALS]

    def _merges(self, old: Term, new: Term) -> bool:
        if self._meanings.width(old) != self._meanings.width(new) and 64 in map(
            self._meanings.width, (old, new)
        ):
            return False
        before, after = self._meanings.of(old), self._meanings.of(new)
        # The same step on operands that were not shown equal would only ask their question again.
        inherited = before.expr is after.expr and any(
            pair in self._apart for pair in zip(before.operands, after.operands, strict=False)
        )
        if not inherited and self._proves(old, new):
            self.has_proved = True
            return True
        self._apart.add((old, new))
        return False

    def _proves(self, old: Term, new: Term) -> bool:
        for reach in _MERGING:
            asked = question(self._meanings, old, new, None, reach)
            if asked.old is asked.new:
                return True
            unrelated = not asked.related and asked.old.value is None and asked.new.value is None
            if self._patience <= 0 or asked.truncated or (unrelated and asked.free):
                return False
            found = answer(asked)
            self._patience -= 0 if found is True else 1 if found else _COST_OF_GIVING_UP
            if isinstance(found, bool):
                return found
        return False
