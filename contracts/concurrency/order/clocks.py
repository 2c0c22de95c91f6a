"""Vector clocks. An event has the time of its step, and a thread knows each other's events up to some time.

That an event has been reached is not always enough, so a vector has several planes. Threads that synchronize
share one vector, their view, and what a thread knows of itself is kept apart.
"""

from collections.abc import Callable, Hashable
from enum import IntEnum

import numpy as np

from sass2mlir.contracts.concurrency.findings import GiveUpError
from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.threads import WARP, Threads

_SLOTS_A_BLOCK, _SPARE_VIEWS = 256, 32
_ALWAYS = np.iinfo(np.int32).max


class Plane(IntEnum):
    REACHED = 0
    PERFORMED = 1  # its loads and stores are no longer in flight
    FENCED = 2  # they are ordered before those of the async proxy
    FLUSHED = 3  # and before those of other blocks
    COPIED = 4  # its cp.async copies have landed
    MULTIPLIED = 5  # its wgmma have read their operands
    STORED = 6  # its bulk stores have read shared memory


class Clocks:
    """A vector has a column for each plane and thread, and then slots, such as one for each barrier."""

    def __init__(self, threads: int, blocks: int) -> None:
        self.now, self.threads = 0, threads
        self._width = len(Plane) * threads + blocks * _SLOTS_A_BLOCK
        self._views = np.zeros((4, self._width), np.int32)
        self._view_of = np.zeros(threads, np.intp)
        self._free = [1, 2, 3]
        self._own_columns = np.zeros(self._width, np.int32)
        self.own = self._own_columns[: len(Plane) * threads].reshape(len(Plane), threads)
        self.own[Plane.REACHED] = _ALWAYS
        self._owners = np.where(np.arange(self._width) < self.own.size, np.arange(self._width) % threads, -1)
        # By column, a number for the warp or the slot that it follows.
        self.sources = np.where(self._owners < 0, np.arange(self._width), self._owners // WARP)
        self._joined: dict[int, int] = {}  # by warp, the lanes that have no news for one another
        self._met = np.zeros(threads // WARP, np.int32)  # by warp, when all of its lanes last joined
        self._slots: dict[Hashable, int] = {}

    def slot(self, name: Hashable) -> int:
        if self._slots.setdefault(name, self.own.size + len(self._slots)) >= self._width:
            raise GiveUpError("it has too many barriers")
        return self._slots[name]

    def blank(self) -> Array:
        return np.zeros(self._width, np.int32)

    def plane(self, vector: Array, plane: Plane) -> Array:
        return vector[plane * self.threads : (plane + 1) * self.threads]

    def release(self, threads: Threads) -> Array:
        """All that any of them knows."""
        views = self._view_of[threads.index]
        vector: Array = self._views[views[0]].copy()
        if (views != views[0]).any():
            vector = self._views[np.unique(views)].max(axis=0)
        planes, index = vector[: self.own.size].reshape(self.own.shape), threads.index
        planes[:, index] = np.maximum(planes[:, index], self.own[:, index])
        planes[Plane.REACHED, index] = self.now
        lanes = threads.whole_warps.index  # scoreboards are the warp's
        planes[Plane.PERFORMED, lanes] = np.maximum(
            planes[Plane.PERFORMED, lanes], self.own[Plane.PERFORMED, lanes]
        )
        return vector

    def acquire(self, threads: Threads, vector: Array) -> None:
        self._change(threads, lambda view: np.maximum(view, vector))

    def join(self, threads: Threads) -> None:
        """The lanes of each warp, among themselves."""
        for number, lanes in threads.split(WARP):
            if self._joined.get(number) != lanes.bits and lanes.count > 1:
                vector = self.release(lanes)
                self._make_room(1)
                self._view_of[lanes.index] = view = self._free.pop()
                self._views[view] = vector
                self._joined[number] = lanes.bits
                if lanes.count == WARP:
                    self._met[number] = self.now

    def last_met(self, threads: Threads) -> int:
        """Each of them knows all that its own warp did before this time."""
        return int(self._met[threads.ids[threads.warp_starts] // WARP].min())

    def stir(self) -> None:
        """Something has happened that a join would make known."""
        self._joined.clear()

    def promote(self, threads: Threads, *planes: Plane) -> None:
        """A fence: what they know to be reached is now so in these planes too."""

        def promoted(view: Array) -> Array:
            view = view.copy()
            for plane in planes:
                np.maximum(
                    self.plane(view, plane), self.plane(view, Plane.REACHED), out=self.plane(view, plane)
                )
            return view

        self._change(threads, promoted)

    def mark(self, plane: Plane, time: int, threads: Threads) -> None:
        self.stir()
        self.own[plane, threads.index] = np.maximum(self.own[plane, threads.index], time)

    def knows(self, observers: Array, columns: Array | int, time: int) -> Array:
        """Pair by pair."""
        is_own = (self._owners[columns] == observers) & (self._own_columns[columns] >= time)
        known: Array = is_own | (self._views[self._view_of[observers], columns] >= time)
        return known

    def common(self, observers: Threads) -> Array:
        """What all of them know. It may be a view, which must not be changed."""
        views = self._view_of[observers.index]
        vector: Array = (
            self._views[views[0]] if (views == views[0]).all() else self._views[np.unique(views)].min(axis=0)
        )
        return vector

    def summarize(self, summary: Summary, live: Threads) -> None:
        """Threads whose views differ only in what no longer matters have the same summary."""
        summary.add(vectors=[self.own[1:].ravel()])
        summary.add_views(self._views, self._view_of[live.index])

    def _change(self, threads: Threads, changed: Callable[[Array], Array]) -> None:
        self.stir()
        own = self._view_of[threads.index]
        views, places = (own[:1], 0) if (own == own[0]).all() else np.unique(own, return_inverse=True)
        self._make_room(len(views))
        new: list[int] = []
        for view in views.tolist():
            vector = changed(self._views[view])
            if not new or not np.array_equal(vector, self._views[new[-1]]):
                self._views[self._free[-1]] = vector
                new.append(self._free.pop())
            else:
                new.append(new[-1])
        self._view_of[threads.index] = np.array(new)[places]

    def _make_room(self, count: int) -> None:
        if len(self._free) >= count:
            return
        used = np.unique(self._view_of)
        if (size := 2 * (len(used) + count) + _SPARE_VIEWS) > len(self._views):
            self._views = np.concatenate(
                [self._views, np.empty((size - len(self._views), self._width), np.int32)]
            )
        self._free = np.setdiff1d(np.arange(len(self._views)), used).tolist()
