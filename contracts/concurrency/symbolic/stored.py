"""What shared or local memory holds, as far as addresses and branches depend on it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sass2mlir.contracts.concurrency.findings import Wish
from sass2mlir.contracts.concurrency.summary import Summary, fingerprint
from sass2mlir.contracts.concurrency.symbolic.terms import Terms
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.isa.meaning.formula import join
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.memory import WORD

# Why a byte's value is not known. Any other cause is the index of a store that was not followed.
DATA, UNTRACEABLE = -1, -2
_SMALL = 128  # bytes


class Stored:
    """By byte: the 32-bit value that was stored over it, and which byte of that it is."""

    def __init__(self, size: int, terms: Terms, fresh: Callable[[bool, frozenset[Wish]], int]) -> None:
        """`fresh` makes a symbol, which may be loose and have remedies."""
        self._terms, self._fresh = terms, fresh
        self._values = np.zeros(size, np.int64)
        self._parts = np.zeros(size, np.int8)  # from 1; 0 where the value is not known
        self._causes = np.zeros(size, np.int32)  # counted from DATA
        self._edits: dict[int, range] = {}  # the small stores that were lost, and where

    def store(self, starts: Array, size: int, values: Array) -> None:
        """The values are by row and word."""
        within = np.arange(size)
        places = starts[:, None] + within
        self._values[places], self._parts[places] = values[:, within // WORD], within % WORD + 1

    def lose(self, places: Array, cause: int) -> None:
        self._parts[places], self._causes[places] = 0, cause - DATA
        if cause >= 0 and len(places) <= _SMALL:
            self._edits[cause] = range(places.min(), places.max() + 1)

    def load(self, starts: Array, size: int) -> Array:
        """At most a word from each start, extended with zeros."""
        places = starts[:, None] + np.arange(size)
        for start in np.unique(starts[~self._parts[places].all(axis=1)]).tolist():
            self._name(start + np.flatnonzero(self._parts[start : start + size] == 0))
        values, results = self._values[places], np.empty(len(starts), np.int64)
        patterns = self._parts[places].astype(int) @ 8 ** np.arange(size)
        for pattern in np.unique(patterns).tolist():
            rows = patterns == pattern
            is_whole = (values[rows] == values[rows, :1]).all()
            pieces = [read(0 if is_whole else at).parts(8)[(pattern >> 3 * at & 7) - 1] for at in range(size)]
            results[rows] = self._terms.apply(join(*pieces[::-1]).zero_extended(32), *values[rows].T)
        return results

    @property
    def contents(self) -> int:
        return fingerprint(self._values * (self._parts > 0))

    def summarize(self, summary: Summary) -> None:
        known = np.flatnonzero(self._parts)
        summary.add(known.tobytes(), self._parts[known].tobytes())
        summary.hold(self._values[known], partial(self._values.put, known))

    def _name(self, places: Array) -> None:
        """Whoever reads these bytes before they are written again gets the same value."""
        causes = self._causes[places] + DATA
        stores = set(causes[causes >= 0].tolist())
        # A word that is edited in place, as a tensor map's are, needs all of its earlier stores too.
        stores |= {index for index, span in self._edits.items() if stores and places[0] in span}
        symbol = self._fresh(bool((causes != DATA).any()), frozenset(map(Wish, stores)))
        self._values[places], self._parts[places] = symbol, places % WORD + 1
