"""Two accesses race if they share a byte, conflict, and neither is ordered before the other."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace

from sass2mlir.contracts.concurrency.findings import Contract
from sass2mlir.contracts.concurrency.naming import Span
from sass2mlir.contracts.concurrency.order.accesses import Access, Effect, Engine
from sass2mlir.contracts.concurrency.order.clocks import Clocks, Plane
from sass2mlir.contracts.concurrency.order.conflicts import Conflict
from sass2mlir.contracts.concurrency.reporting import Reporter
from sass2mlir.contracts.concurrency.slices.roles import is_init
from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.contracts.verdict import Action
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import WARP, Threads

_CONFLICTS = {
    Effect.READ: (Effect.WRITE, Effect.UPDATE),
    Effect.WRITE: tuple(Effect),
    Effect.UPDATE: (Effect.READ, Effect.WRITE),
}
_LACKS = {
    Plane.REACHED: "nothing orders them",
    Plane.PERFORMED: "the read may still be in flight, with no fence.proxy.async or MEMBAR after it",
    Plane.FENCED: "no proxy fence stands between them",
    Plane.FLUSHED: "no fence at the cluster's scope stands between them",
}
_FEW = 24  # accesses, below which forgetting is not worth its cost


class History:
    """The accesses that a later one might still race with."""

    def __init__(self, machine: Machine, clocks: Clocks, reporter: Reporter, has_async_proxy: bool) -> None:
        self._machine, self._clocks, self._reporter = machine, clocks, reporter
        self._accesses: dict[Effect, dict[Hashable, Access]] = {effect: {} for effect in Effect}
        self._has_async_proxy, self._has_peers = has_async_proxy, len(machine.blocks) > 1
        self._patience = _FEW
        self._within_warps: dict[tuple[int, int], bool] = {}

    def add(self, new: Access) -> None:
        if new.engine is not Engine.BARRIER:
            self._reporter.trail.note(new.threads, Action(new.effect), Span(self._machine, new.low, new.high))
        if not self._reporter.is_settled(Contract.RACES):
            self._search(new)
        self.keep(new)  # even so, since a replay must come to the same state

    def _search(self, new: Access) -> None:
        is_over = self._known_over(new.threads, new.engine.is_async_proxy or is_init(new.site.operation))
        is_plain = new.engine is Engine.THREAD and not self._has_peers
        met = self._clocks.last_met(new.threads) if is_plain else 0
        for effect in _CONFLICTS[new.effect]:
            for old in self._accesses[effect].values():
                if old.low >= new.high or new.low >= old.high:
                    continue
                if not (old.time < met and self._stays_in_warps(old, new)) and not is_over(old):
                    self._compare(old, new)
        if new.effect is Effect.WRITE and new.threads.count > 1 and not new.is_disjoint:
            rows, others = new.overlaps(new)
            if (apart := new.owners[rows] < new.owners[others]).any():
                self._report(new, new, rows[apart], others[apart], _LACKS[Plane.REACHED])

    def _stays_in_warps(self, old: Access, new: Access) -> bool:
        """Whether only lanes of one warp share bytes, as when it exchanges values."""
        if old.engine is not Engine.THREAD or old.scatter or new.scatter:
            return False
        if (stays := self._within_warps.get(layouts := (old.layout, new.layout))) is None:
            rows, others = old.overlaps(new)
            stays = bool((old.owners[rows] // WARP == new.owners[others] // WARP).all())
            self._within_warps[layouts] = stays
        return stays

    def forget(self, observers: Threads) -> None:
        """Those that all of them know to be over. No other thread may access anything later."""
        if observers:
            is_over = self._known_over(observers, self._has_async_proxy)
            for effect, accesses in self._accesses.items():
                self._accesses[effect] = {key: each for key, each in accesses.items() if not is_over(each)}
        self._patience = _FEW + sum(map(len, self._accesses.values()))

    def summarize(self, summary: Summary) -> None:
        self.forget(summary.observers)
        self._forget_values(summary.observers)
        for accesses in self._accesses.values():
            for access in sorted(accesses.values(), key=lambda each: (each.threads.bits, each.layout)):
                access.summarize(summary)

    def keep(self, new: Access) -> None:
        """With no search for races."""
        accesses, key = self._accesses[new.effect], new.key
        if (old := accesses.pop(key, None)) is None:
            self._patience -= 1
        elif new.values is not None and (old.values is None or (old.values != new.values).any()):
            # A race with an earlier write must not pass for one with the same value.
            is_first = accesses.pop((key,), None) is None
            is_enough = old.values is None or (old.values != new.values).all()
            accesses[key,] = old if is_first or is_enough else replace(old, values=None)
        accesses[key] = new
        if self._patience <= 0:
            self.forget(self._machine.scheduler.live)

    def _forget_values(self, observers: Threads) -> None:
        """A write that only lacks a proxy fence can race with no thread's, so what it stored is of no use."""
        if observers and self._has_async_proxy:
            is_over, writes = self._known_over(observers, False), self._accesses[Effect.WRITE]
            for key, write in list(writes.items()):
                if write.values is not None and is_over(write):
                    writes[key] = replace(write, values=None)
                if key != write.key and is_over(write):  # kept beside a later one, only for its values
                    del writes[key]

    def _known_over(self, observers: Threads, for_async_proxy: bool) -> Callable[[Access], bool]:
        """The test of whether all of them know an access to be over."""
        vector, count, horizons = self._clocks.common(observers), self._clocks.threads, dict[Hashable, int]()

        def is_over(old: Access) -> bool:
            if (horizon := horizons.get(old.kind)) is None:
                owners = old.threads.ids
                further = (
                    plane * count + owners for plane in self._further(old, for_async_proxy, self._has_peers)
                )
                horizon = min(int(vector[each].min()) for each in (old.columns(owners, count), *further))
                horizons[old.kind] = horizon
            return old.time <= horizon

        return is_over

    def _further(self, old: Access, by_async_proxy: bool, by_a_peer: bool) -> Iterator[Plane]:
        """What a thread's own access needs, beyond having been reached."""
        if old.engine is Engine.THREAD and old.effect is Effect.READ and (by_async_proxy or by_a_peer):
            yield Plane.PERFORMED
        elif old.engine is Engine.THREAD and old.effect is not Effect.READ:
            yield from (
                plane
                for plane, holds in ((Plane.FENCED, by_async_proxy), (Plane.FLUSHED, by_a_peer))
                if holds
            )

    def _compare(self, old: Access, new: Access) -> None:
        rows, others = old.overlaps(new)
        if not len(rows):
            return
        clocks, owners, observers = self._clocks, old.owners[rows], new.owners[others]
        if not (ordered := clocks.knows(observers, old.columns(owners, clocks.threads), old.time)).all():
            is_async = old.engine not in (Engine.THREAD, Engine.BARRIER)
            lack = "the first may not have finished" if is_async else _LACKS[Plane.REACHED]
            self._report(old, new, rows[~ordered], others[~ordered], lack)
            return
        are_peers = owners // self._machine.block_threads != observers // self._machine.block_threads
        by_async_proxy = new.engine.is_async_proxy or (
            is_init(new.site.operation) and old.effect is not Effect.READ
        )
        for by_a_peer, chosen in ((False, ~are_peers), (True, are_peers)):
            for plane in self._further(old, by_async_proxy, by_a_peer):
                if (
                    lacking := chosen & ~clocks.knows(observers, plane * clocks.threads + owners, old.time)
                ).any():
                    self._report(old, new, rows[lacking], others[lacking], _LACKS[plane])

    def _report(self, old: Access, new: Access, rows: Array, others: Array, lack: str) -> None:
        if not self._reporter.is_settled(Contract.RACES):
            Conflict(self._machine, self._reporter, old, new).report(rows, others, lack)
