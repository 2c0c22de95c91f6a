"""The state of an execution with its times taken out, so that one trip of a loop can equal another."""

import hashlib
from collections.abc import Callable, Hashable, Iterable
from functools import partial

import numpy as np

from sass2mlir.launch.arrays import Array


class Summary:
    """A clock is only compared with the times of remembered events, so its rank among those says all."""

    def __init__(self) -> None:
        self._facts: list[Hashable] = []
        self._times: list[int] = []
        self._vectors: list[Array] = []
        self._views: list[tuple[Array, Array]] = []
        self._held: list[tuple[Array, Callable[[Array], object]]] = []

    def add(self, *facts: Hashable, times: Iterable[int] = (), vectors: Iterable[Array] = ()) -> None:
        """`times` are those of remembered events, and `vectors` hold clocks."""
        self._times += times
        self._vectors += vectors
        self._facts.append((facts, len(self._times), len(self._vectors)))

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
        remembered = np.unique(self._times)

        def ranked(clocks: Array) -> int:
            return fingerprint(np.searchsorted(remembered, clocks, "right").astype(np.int32))

        def of_views(views: Array, places: Array) -> int:
            ranks = {place: ranked(views[place]) for place in set(places.tolist())}
            return fingerprint(np.array([*map(ranks.get, places.tolist())], np.uint64))

        vectors = map(ranked, (np.array(self._times), *self._vectors))
        return tuple(self._facts), *vectors, *(of_views(*each) for each in self._views)


def fingerprint(table: Array) -> int:
    return int.from_bytes(hashlib.sha1(table.tobytes(), usedforsecurity=False).digest()[:8])
