"""The state of an execution with its times taken out, so that one trip of a loop can equal another."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial

import numpy as np

from sass2mlir.launch.arrays import Array
from sass2mlir.machine.threads import WARP, Threads

_TIME_BITS = 32


class Summary:
    """A clock is only compared with the times of remembered events, so its rank among those says all.

    Each column of a vector follows one source, a warp or a barrier, and meets only the events of that.
    """

    def __init__(self, observers: Threads, sources: Array) -> None:
        """Only `observers` will ever ask whether an event is over. `sources` are by column."""
        self.observers, self._sources = observers, sources << _TIME_BITS
        self._facts: list[Hashable] = []
        self._events: list[int] = []  # each is a source with a time, as are the clocks
        self._clocks: list[Array] = []
        self._views: list[tuple[Array, Array]] = []
        self._held: list[tuple[Array, Callable[[Array], object]]] = []

    def add(self, *facts: Hashable, vectors: Iterable[Array] = ()) -> None:
        self._clocks += (self._sources[: len(vector)] | vector for vector in vectors)
        self._facts.append((facts, len(self._clocks)))

    def add_event(self, time: int, place: Threads | int) -> None:
        """It shows in the columns of these threads, or in this slot."""
        columns = [place] if isinstance(place, int) else [lanes.first for _, lanes in place.split(WARP)]
        self._events += (self._sources[columns] | time).tolist()
        self._facts.append(place)

    def add_clocks(self, times: Sequence[int], column: int) -> None:
        """They may come to stand in this column, or in another of its source."""
        self._clocks.append(self._sources[column] | np.array(times, np.int64))

    def add_views(self, views: Array, places: Array) -> None:
        """A vector of clocks for each place."""
        self._views.append((views, places))

    def hold(self, values: Array, put: Callable[[Array], object] | None = None) -> None:
        """Values may differ from trip to trip, so the digest has only their number.

        `put` replaces them. By default that is done in the array.
        """
        self._held.append((values, put or partial(np.copyto, values)))
        self._facts.append(values.shape)

    @property
    def values(self) -> Array:
        return np.concatenate([values.ravel() for values, _ in self._held])

    def replace(self, values: Array) -> None:
        for old, put in self._held:
            new, values = np.split(values, [old.size])
            if (new != old.ravel()).any():
                put(new.reshape(old.shape))

    def digest(self) -> Hashable:
        events = np.array(self._events, np.int64)
        remembered = np.unique(events)

        def ranked(clocks: Array) -> int:
            return fingerprint(np.searchsorted(remembered, clocks, "right").astype(np.int32))

        def of_views(views: Array, places: Array) -> int:
            ranks = {place: ranked(self._sources | views[place]) for place in set(places.tolist())}
            return fingerprint(np.array([*map(ranks.get, places.tolist())], np.uint64))

        vectors = map(ranked, (events, *self._clocks))
        return tuple(self._facts), *vectors, *(of_views(*each) for each in self._views)


def fingerprint(table: Array) -> int:
    return int.from_bytes(hashlib.sha1(table.tobytes(), usedforsecurity=False).digest()[:8])
