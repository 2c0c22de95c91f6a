"""A block's shared memory lasts from its start to its last exit. Peers and bulk copies must keep to that."""

from collections.abc import Hashable, Iterator

import numpy as np

from sass2mlir.contracts.concurrency.findings import Contract, index_of
from sass2mlir.contracts.concurrency.naming import where, who
from sass2mlir.contracts.concurrency.order.accesses import Access, Engine
from sass2mlir.contracts.concurrency.order.clocks import Clocks, Plane
from sass2mlir.contracts.concurrency.reporting import Reporter
from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import WARP, Threads

_OUTLIVE_THEIR_THREAD = (Engine.BULK_LOAD, Engine.BULK_STORE, Engine.PEER_STORE)


class Lifetimes:
    def __init__(self, machine: Machine, clocks: Clocks, reporter: Reporter) -> None:
        self._machine, self._clocks, self._reporter = machine, clocks, reporter
        self.started = self._live = machine.scheduler.live
        self._departed: dict[int, Array] = {}  # by warp, what its threads knew when they exited
        self.exits: dict[int, set[int]] = {}  # and the instructions at which they left the slice
        self._visits: dict[Hashable, Access] = {}
        machine.scheduler.exit_watchers.insert(0, self._depart)  # before any barrier hears of it

    def with_departed(self, vector: Array, among: Threads) -> Array:
        for warp, known in self._departed.items():
            if among.bits >> warp * WARP & 1:
                vector = np.maximum(vector, known)
        return vector

    def add(self, access: Access) -> None:
        machine, clocks = self._machine, self._clocks
        if len(machine.blocks) == 1 and access.engine not in _OUTLIVE_THEIR_THREAD:
            return
        hosts = access.starts // machine.shared.pitch
        is_remote = hosts != access.owners // machine.block_threads
        if is_remote.any() or access.engine in _OUTLIVE_THEIR_THREAD:
            occasion = access.is_certain or access.time
            key = access.site.offset, access.threads, access.slot, hosts.tobytes(), occasion
            self._visits.pop(key, None)
            self._visits[key] = access
        for host in np.unique(hosts[is_remote]).tolist():
            reached = clocks.plane(clocks.release(access.threads), Plane.REACHED)
            if not reached.reshape(-1, machine.block_threads)[host].any():
                self._report(access, np.flatnonzero(hosts == host), "that block may not have started")

    def finish(self) -> None:
        for access, rows in self._late_visits():
            self._report(access, rows, "that block may exit before it is over")

    def summarize(self, summary: Summary) -> None:
        late = {access for access, _ in self._late_visits()}
        self._visits = {key: access for key, access in self._visits.items() if access in late}
        warps = sorted(self._departed)
        summary.add(
            *((warp, frozenset(self.exits[warp])) for warp in warps),
            vectors=map(self._departed.__getitem__, warps),
        )
        for key, access in self._visits.items():
            summary.add(key)
            summary.add_event(access.time, access.place)

    def _late_visits(self) -> Iterator[tuple[Access, Array]]:
        """With the rows of which no thread of their block knows the end. Any that does will exit knowing."""
        machine, clocks = self._machine, self._clocks
        for block in range(len(machine.blocks)) if self._visits else ():
            threads = Threads.span(block * machine.block_threads, machine.block_threads)
            live = threads & machine.scheduler.live
            known = self.with_departed(clocks.release(live) if live else clocks.blank(), threads)
            for access in self._visits.values():
                is_late = known[access.columns(access.owners, clocks.threads)] < access.time
                if (is_late := is_late & (access.starts // machine.shared.pitch == block)).any():
                    yield access, np.flatnonzero(is_late)

    def _depart(self) -> None:
        leaving, self._live = self._live - self._machine.scheduler.live, self._machine.scheduler.live
        self._clocks.now += 1
        for warp, lanes in leaving.split(WARP):
            self.exits.setdefault(warp, set()).add(index_of(self._machine.site))
            self._clocks.mark(Plane.PERFORMED, self._clocks.now, lanes)
            self._departed[warp] = np.maximum(self._clocks.release(lanes), self._departed.get(warp, 0))

    def _report(self, access: Access, rows: Array, problem: str) -> None:
        machine = self._machine
        if not (witness := self._reporter.witness(Contract.RACES, access.truths(rows), access.site)):
            return
        row = rows[witness.row]
        run = where(machine, *access.run(row, witness.model))
        text = f"{who(machine, access.owners[row])} {access.effect} {run} at {access.site}, and {problem}"
        self._reporter.fault(Contract.RACES, text, access.site, witness=witness)
