"""Skipping the trips of a loop, by induction.

Two visits to a loop's head suggest how each value moves from one period to the next. The period is then run
once on values that are functions of TRIP. If that turns the state at TRIP into the state at TRIP + 1, it does
so for every trip that takes the same path, and the cohort goes on from the last of them. The guess needs no
trust: where it fails, TRIP is set to zero, which is the trip that was due anyway.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sass2mlir.errors import RefusalError
from sass2mlir.launch.arrays import Array
from sass2mlir.tiles.recovery.data.keys import Keys, Repetition
from sass2mlir.tiles.recovery.data.terms import Atom, Term, Value, lost
from sass2mlir.tiles.recovery.positions.cohort import Cohort
from sass2mlir.tiles.recovery.positions.forms import (
    TRIP,
    Integer,
    at_trip,
    centred,
    high_word,
    of_symbols,
    of_table,
    parts,
    whole_address,
    wrapped,
)
from sass2mlir.tiles.recovery.running.state import State
from sass2mlir.tiles.recovery.running.storage import FirstUse, boxed

_TRIP = of_symbols({TRIP: 1})
_MAX_PERIOD = 8  # in trips. A ring of buffers repeats only when it has gone round
_MAX_TRIES = 2  # for each loop and period
_STALE = lost("it reads what a skipped trip of a loop has left")


class _Visit(NamedTuple):
    state: State  # its first uses are those since the visit before
    number: int  # among the arrivals at its head


class _Attempt(NamedTuple):
    before: State
    start: State
    guess: State
    period: int
    end: int  # the number of the arrival that ends it


@dataclass(frozen=True)
class Path:
    """A state, and what is remembered of the loops on its way."""

    state: State
    arrivals: tuple[int, ...] = ()  # at the heads of loops
    visits: tuple[_Visit, ...] = ()
    tries: tuple[tuple[int, int], ...] = ()
    attempt: _Attempt | None = None
    inductions: int = 0

    def advanced(self, state: State, is_at_a_head: bool) -> "Path":
        path, attempt = replace(self, state=state), self.attempt
        if is_at_a_head:
            path = replace(path, arrivals=(*self.arrivals, state.address))
        if attempt and is_at_a_head and state.address == attempt.start.address:
            if path.arrivals.count(state.address) < attempt.end:
                return path
            if after := _leap(attempt, state):
                return replace(path, state=after, visits=(), attempt=None, inductions=self.inductions + 1)
            path = path.abandoned()
        elif attempt and state.steps - attempt.start.steps > 2 * (attempt.start.steps - attempt.before.steps):
            path = path.abandoned()
        return path._visited() if is_at_a_head and not path.attempt else path

    def abandoned(self) -> "Path":
        return replace(self, state=_at(self.state, 0), attempt=None)

    def _visited(self) -> "Path":
        state, number = self.state, self.arrivals.count(self.state.address)
        path = replace(
            self, state=state.copy(), visits=(*self.visits[-4 * _MAX_PERIOD :], _Visit(state, number))
        )
        path.state.words.first_uses[:] = FirstUse.NONE
        uses = state.words.first_uses
        for before, earlier_number in reversed(self.visits):
            period = number - earlier_number
            is_due = period <= _MAX_PERIOD and self.tries.count((state.address, period)) < _MAX_TRIES
            if before.address == state.address and is_due and (guess := _guess(before, path.state, uses)):
                attempt = _Attempt(before, state, guess, period, number + period)
                return replace(
                    path, state=guess, tries=(*self.tries, (state.address, period)), attempt=attempt
                )
            uses = np.where(before.words.first_uses, before.words.first_uses, uses)
        return path


def _guess(before: State, now: State, first_uses: Array) -> State | None:
    window = range(len(before.keys.places), len(now.keys.places))
    if not window or before.live != now.live or not before.ordering.is_like(now.ordering):
        return None
    if len(before.stores) != len(now.stores):
        return None
    carried = np.flatnonzero(first_uses == FirstUse.READ)
    cells = carried[before.words.values[carried] != now.words.values[carried]]
    extend, values = functools.cache(functools.partial(_extended, now.cohort)), []
    for earlier, later in zip(before.words.values[cells], now.words.values[cells], strict=True):
        if (value := _continued(earlier, later, extend)) is None:
            return None
        values.append(value)
    guess = replace(now.copy(), cohort=Cohort(now.cohort.members), is_general=True)
    guess.words.values[cells] = boxed(values)
    guess.keys = replace(guess.keys, repetitions=(*now.keys.repetitions, Repetition(window, 0, _TRIP)))
    return guess


def _continued(
    earlier: Value, later: Value, extend: Callable[[Integer, Integer], Integer | None]
) -> Value | None:
    """Its sets of keys stay as they are, since the period's keys come to stand for all their repetitions."""
    if not isinstance(earlier, Term) and not isinstance(later, Term):
        return extend(earlier, later)
    if not isinstance(earlier, Term) or not isinstance(later, Term) or earlier.expr is not later.expr:
        return None
    atoms = []
    for a, b in zip(earlier.atoms, later.atoms, strict=True):
        if a.kind is not b.kind or a.row != b.row or (place := extend(a.place, b.place)) is None:
            return None
        atoms.append(b._replace(place=place))
    return Term(later.expr, tuple(atoms))


def _extended(cohort: Cohort, earlier: Integer, later: Integer) -> Integer | None:
    if (step := cohort.number(later - earlier)) is not None:
        return later + _TRIP * centred(step)
    first, second = whole_address(earlier), whole_address(later)
    if first is None or second is None or (step := cohort.number(second - first)) is None:
        return None
    return high_word(second + _TRIP * step)


def _leap(attempt: _Attempt, end: State) -> State | None:
    """The state after the last trip that the period holds for, if it has proved the guess."""
    guess, cohort = attempt.guess, end.cohort
    if not guess.ordering.is_like(end.ordering) or (step := _key_step(guess.keys, end.keys, cohort)) is None:
        return None
    repetition, following = guess.keys.repetitions[-1], at_trip(_TRIP + 1)
    for cell in np.flatnonzero(end.words.first_uses == FirstUse.READ).tolist():
        if not _follows(guess.words.values[cell], end.words.values[cell], following, repetition, cohort):
            return None
    last_trips = cohort.values(cohort.last_trip)
    if last_trips.max() == math.inf:
        raise RefusalError("a loop never ends")
    if last_trips.max() == 0:
        return None
    end = end.copy()
    end.keys.repetitions = (*end.keys.repetitions[:-1], repetition._replace(step=step))
    untouched = np.flatnonzero(end.words.first_uses == FirstUse.NONE)
    has_moved = attempt.before.words.values[untouched] != attempt.start.words.values[untouched]
    end.words.values[untouched[has_moved]] = boxed([_STALE])
    return _at(end, of_table(np.where(cohort.last_trip == math.inf, 0, cohort.last_trip)))


def _key_step(guess: Keys, end: Keys, cohort: Cohort) -> int | None:
    """In bytes, if the period has met the keys of the one before, all moved by the same."""
    window = guess.repetitions[-1].bits
    old, new = end.places[window.start : window.stop], end.places[window.stop :]
    if len(old) != len(new) or guess.pace != end.pace:
        return None
    step = parts(new[0])[1].symbols.get(TRIP, 0)
    is_regular = all(cohort.are_equal(b - a, (_TRIP + 1) * step) for a, b in zip(old, new, strict=True))
    return step if step and is_regular else None


def _follows(
    guess: Value, end: Value, following: Callable[[Integer], Integer], repetition: Repetition, cohort: Cohort
) -> bool:
    """Whether the end of a period is what the guess makes of the next."""

    def grown(keys: int) -> int:
        return keys | (keys & repetition.mask) << len(repetition.bits)

    def is_next(a: Atom, b: Atom) -> bool:
        is_alike = (a.kind, a.row, grown(a.keys), grown(a.top)) == (b.kind, b.row, b.keys, b.top)
        return is_alike and cohort.are_equal(following(a.place), b.place)

    if isinstance(guess, Term) and isinstance(end, Term):
        return guess.expr is end.expr and all(map(is_next, guess.atoms, end.atoms))
    if isinstance(guess, Term) or isinstance(end, Term):
        return False
    return cohort.are_equal(wrapped(following(guess) - end), 0)


def _at(state: State, trip: Integer) -> State:
    substitute = at_trip(trip)

    def substituted(value: Value) -> Value:
        if isinstance(value, Term):
            atoms = [Atom(a.kind, substitute(a.row), substitute(a.place), a.keys, a.top) for a in value.atoms]
            return Term(value.expr, tuple(atoms))
        return wrapped(substitute(value))

    values = state.words.values.tolist()
    results = {key: substituted(value) for key, value in {id(value): value for value in values}.items()}
    words = replace(state.words.copy(), values=boxed([results[id(value)] for value in values]))
    cohort = Cohort(state.cohort.members)
    return replace(state, cohort=cohort, words=words, keys=state.keys.mapped(substitute), is_general=False)
