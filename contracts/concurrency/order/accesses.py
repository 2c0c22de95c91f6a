"""What one instruction does to shared memory, as runs of bytes."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple

import numpy as np

from sass2mlir.contracts.concurrency.order.clocks import Plane
from sass2mlir.contracts.concurrency.summary import Summary, fingerprint
from sass2mlir.contracts.concurrency.symbolic.models import Model
from sass2mlir.contracts.concurrency.symbolic.terms import TERM
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import Threads


class Effect(StrEnum):
    READ = "reads"
    WRITE = "writes"
    UPDATE = "updates"  # atomically


class Engine(Enum):
    THREAD = auto()
    BARRIER = auto()  # an operation on an mbarrier
    COPY = auto()  # cp.async
    PEER_STORE = auto()  # st.async
    PRODUCT = auto()
    BULK_STORE = auto()  # out of shared memory, in a group
    BULK_LOAD = auto()  # counted at an mbarrier

    @property
    def is_async_proxy(self) -> bool:
        return self in (Engine.PRODUCT, Engine.BULK_STORE, Engine.BULK_LOAD)


_PLANES = {Engine.COPY: Plane.COPIED, Engine.PRODUCT: Plane.MULTIPLIED, Engine.BULK_STORE: Plane.STORED}


class Scatter(NamedTuple):
    """The addresses are terms. A row's run then holds all the places where its `size` bytes may lie."""

    starts: Array
    strides: Array  # between those places
    size: int


@dataclass(eq=False)
class Access:
    """A row is a run of bytes, by its offsets in the cluster's shared memory, with its thread."""

    site: Site
    effect: Effect
    engine: Engine
    threads: Threads
    owners: Array
    starts: Array
    ends: Array
    conditions: Array | None = None  # by row, under which it happens
    scatter: Scatter | None = None
    values: Array | None = None  # by row and word, what a write stores
    slot: int | None = None  # the column of the mbarrier that counts it
    swizzle: int | None = None  # the span, for a tensor copy or a matrix descriptor
    time: int = 0

    def __post_init__(self) -> None:
        self.low, self.high = int(self.starts.min()), int(self.ends.max())
        self.kind = self.threads.bits, self.engine.value, self.effect, self.slot  # of those that end alike

    @property
    def is_certain(self) -> bool:
        return self.conditions is None and self.scatter is None

    @property
    def is_disjoint(self) -> bool:
        """Whether no two rows can share a byte."""
        order, starts, _ = self._sorted
        return bool((self.ends[order[:-1]] <= starts[1:]).all())

    @property
    def place(self) -> Threads | int:
        """Where a vector shows that it is over."""
        return self.threads if self.slot is None else self.slot

    @functools.cached_property
    def layout(self) -> int:
        """Of its rows."""
        return fingerprint(np.array([self.owners, self.starts, self.ends], np.int32))

    @property
    def key(self) -> Hashable:
        """Whatever is ordered after a later access with the same key is ordered after this one."""
        return self.kind, self.layout, *(each.tobytes() for each in self._terms)

    def truths(self, rows: Array) -> Array:
        return np.ones(len(rows), np.int64) if self.conditions is None else self.conditions[rows]

    def extents(self, rows: Array) -> tuple[Array, Array]:
        """Where these rows start, as values, and their lengths."""
        if self.scatter:
            return self.scatter.starts[rows], np.full(len(rows), self.scatter.size)
        return self.starts[rows], self.ends[rows] - self.starts[rows]

    def run(self, row: int, model: Model) -> tuple[int, int]:
        (start,), (size,) = self.extents(np.array([row]))
        return model.value(start), model.value(start) + int(size)

    def summarize(self, summary: Summary) -> None:
        """Without its instruction, which only a report needs."""
        summary.add(self.kind, self.layout, self.swizzle, self.conditions is None)
        summary.add(self.scatter and self.scatter.strides.tobytes())
        summary.add_event(self.time, self.place)
        for values in (*self._terms, *([] if self.values is None else [self.values])):
            summary.hold(values)

    @property
    def places(self) -> Array:
        """Every byte that it may touch, row by row."""
        return spread(self.starts, self.ends - self.starts)

    @property
    def distinct_places(self) -> Array:
        """Each of those once, in order."""
        order, starts, _ = self._sorted
        ends = np.maximum.accumulate(self.ends[order])
        starts = np.maximum(starts, np.append(0, ends[:-1]))
        return spread(starts, ends - starts)

    @property
    def rows(self) -> Array:
        """Of each of those places."""
        return np.arange(len(self.starts)).repeat(self.ends - self.starts)

    def columns(self, owners: Array, thread_count: int) -> Array:
        """Where a vector shows that these threads' parts of it are over."""
        if self.slot is not None:
            return np.full(len(owners), self.slot)
        columns: Array = _PLANES.get(self.engine, Plane.REACHED) * thread_count + owners
        return columns

    def overlaps(self, other: "Access") -> tuple[Array, Array]:
        """The pairs of rows, its own and the other's, that share a byte."""
        order, starts, longest = self._sorted
        first = np.searchsorted(starts, other.starts - longest, "right")
        counts = np.searchsorted(starts, other.ends) - first
        own, others = order[spread(first, counts)], np.arange(len(counts)).repeat(counts)
        touching = self.ends[own] > other.starts[others]
        own, others = own[touching], others[touching]
        if self.scatter or other.scatter:
            step = np.gcd(self._strides[own], other._strides[others])
            step[step == 0] = TERM
            ahead = (other.starts[others] - self.starts[own]) % step
            touching = (ahead < self.extents(own)[1]) | (step - ahead < other.extents(others)[1])
            own, others = own[touching], others[touching]
        return own, others

    @property
    def _terms(self) -> list[Array]:
        return [each for each in (self.conditions, self.scatter and self.scatter.starts) if each is not None]

    @property
    def _strides(self) -> Array:
        return self.scatter.strides if self.scatter else np.zeros_like(self.starts)

    @functools.cached_property
    def _sorted(self) -> tuple[Array, Array, int]:
        order = np.argsort(self.starts, kind="stable")
        return order, self.starts[order], int((self.ends - self.starts).max())


def spread(starts: Array, lengths: Array) -> Array:
    """The numbers of each run, one run after the other."""
    numbers: Array = (starts - np.cumsum(lengths) + lengths).repeat(lengths) + np.arange(lengths.sum())
    return numbers


def runs(places: Array, size: int) -> tuple[Array, Array]:
    """The starts and ends of the fewest runs that cover `size` bytes at each place."""
    places = np.unique(places)
    breaks = np.flatnonzero(np.diff(places) > size)
    return places[np.append(0, breaks + 1)], places[np.append(breaks, -1)] + size
