"""Who last wrote each shared byte, and how. Without races that is the same in every execution."""

import numpy as np

from sass2mlir.contracts.concurrency.findings import Contract, index_of, remark
from sass2mlir.contracts.concurrency.membership import WITHIN, Membership
from sass2mlir.contracts.concurrency.naming import where, who
from sass2mlir.contracts.concurrency.order.accesses import Access, Effect, Engine
from sass2mlir.contracts.concurrency.reporting import Reporter
from sass2mlir.contracts.concurrency.summary import Summary, fingerprint
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.hopper import mbarrier
from sass2mlir.machine.hopper.swizzles import CHUNK
from sass2mlir.machine.site import Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads

_NOBODY, _SEVERAL = 0, -1
_MOST_PLACES = 1 << 12  # that one read at unknown addresses is asked about
OUT_OF_PHASE = -1  # in place of a swizzle's span


class Ledger:
    def __init__(self, machine: Machine, reporter: Reporter, unaliased: range | None) -> None:
        """`unaliased`: the addresses of which it is claimed that no thread reads what another wrote."""
        self._machine, self._reporter, self._unaliased = machine, reporter, unaliased
        size = len(machine.shared.data)
        self.membership = Membership(machine, reporter)
        self._writers = np.zeros(size, np.int32)  # 1 more than the thread
        self._stores = np.zeros(size, np.int32)  # 1 more than the instruction's index
        self._swizzles = np.zeros(size // CHUNK, np.int16)  # the span of a tensor copy that wrote it last
        self._sites: dict[int, Site] = {}
        self._barriers = np.zeros(machine.registers.threads, np.int32)  # as `_stores`, that each passed last
        self._passed_at = np.zeros(machine.registers.threads, np.int32)
        self._written_at = np.zeros(size, np.int32)

    def add(self, access: Access) -> None:
        if access.effect is not Effect.WRITE and access.engine is not Engine.BARRIER:
            self._read(access)
        if access.effect is Effect.WRITE or (
            access.effect is Effect.UPDATE and access.engine is not Engine.BARRIER
        ):
            self._write(access)

    def passed(self, threads: Threads, site: Site, time: int) -> None:
        self._barriers[threads.index], self._passed_at[threads.index] = self._number(site), time

    def holds_a_barrier(self, offset: int) -> bool:
        stores = set(self._stores[offset : offset + mbarrier.SIZE].tolist())
        return all(store and self._sites[store].operation.opcode == "SYNCS" for store in stores)

    def summarize(self, summary: Summary) -> None:
        self.membership.summarize(summary)
        barriers = np.isin(
            self._stores, [n for n, site in self._sites.items() if site.operation.opcode == "SYNCS"]
        )
        summary.add(
            *map(fingerprint, (barriers, self._swizzles, *[self._writers] * (self._unaliased is not None)))
        )

    def _number(self, site: Site) -> int:
        self._sites[index_of(site) + 1] = site
        return index_of(site) + 1

    def _write(self, access: Access) -> None:
        is_by_row = self._unaliased is not None or not access.scatter  # scattered rows overlap widely
        places = access.places if is_by_row else access.distinct_places
        self.membership.write(access)
        if self._unaliased is not None:
            owners, self._written_at[places] = access.owners[access.rows] + 1, access.time
            is_alone = (self._writers[places] == _NOBODY) | (self._writers[places] == owners)
            self._writers[places] = owners if access.is_certain else np.where(is_alone, owners, _SEVERAL)
            self._writers[places[self._writers[places] != owners]] = _SEVERAL
        if not access.is_certain:
            self._fetch(places)  # what it would hide may be read after all
        elif access.effect is Effect.WRITE and access.engine is not Engine.BARRIER:
            self._reporter.log.stored[access.site.offset] = access.site
        self._stores[places], self._swizzles[places // CHUNK] = self._number(access.site), access.swizzle or 0

    def _read(self, access: Access) -> None:
        self._reporter.log.reads_shared = True
        self._fetch(places := access.distinct_places)
        if not self.membership.holds(places):
            self.membership.read(access)
        if access.engine is Engine.PRODUCT:
            self._audit(access, places)
        if self._unaliased is not None and not self._reporter.is_settled(Contract.ALIAS):
            self._refute(access, self._unaliased)

    def _fetch(self, places: Array) -> None:
        stores = self._stores[places]
        distinct = {int(stores[0]), *stores[1:][stores[1:] != stores[:-1]].tolist()}
        self._reporter.log.fetched.update(self._sites[each].offset for each in distinct if each)

    def _audit(self, access: Access, places: Array) -> None:
        """A tile without a swizzle may have been laid out beforehand, so only one with a swizzle binds."""
        spans = self._swizzles[(places := places[::CHUNK]) // CHUNK]
        if access.swizzle and not spans.all():
            copy = self._sites.get(int(self._stores[places[spans.argmin()]]))
            if copy and copy.operation.opcode == "UTMALDG":
                text = f"{access.site} reads with a swizzle what {copy} writes with none"
                self._reporter.log.warn(Contract.FOOTPRINT, text, copy, access.site)
        if (is_other := (spans != 0) & (spans != access.swizzle)).any():
            start, span = int(places[is_other.argmax()]), access.swizzle
            copy = self._sites[int(self._stores[start])]
            kind = {0: "no swizzle", OUT_OF_PHASE: "its swizzle out of phase"}.get(
                span or 0, f"one of {span} bytes"
            )
            text = (
                f"{copy} writes {where(self._machine, start, start + CHUNK)} with a swizzle of "
                f"{spans[is_other.argmax()]} bytes, and the descriptor of {access.site} "
                f"reads there with {kind}"
            )
            self._reporter.fault(Contract.FOOTPRINT, text, copy, access.site)

    def _refute(self, access: Access, claimed: range) -> None:
        machine, reporter, places, rows = self._machine, self._reporter, access.places, access.rows
        addresses, writers = places % machine.shared.pitch, self._writers[places]
        is_claimed = (addresses >= claimed.start) & (addresses < claimed.stop)
        foreign = np.flatnonzero(is_claimed & (writers != _NOBODY) & (writers != access.owners[rows] + 1))
        sure = foreign[(writers[foreign] != _SEVERAL) & self.membership.written[places[foreign]]]
        if len(foreign) > len(sure) or (access.scatter and len(sure) > _MOST_PLACES):
            text = f"data decides which thread wrote what {access.site} reads"
            reporter.log.doubt(remark(text, access.site), Contract.ALIAS)
        sure = sure[:_MOST_PLACES] if access.scatter else sure
        truths = access.truths(rows[sure])
        if access.scatter and len(sure):
            truths = reporter.terms.both(
                truths, reporter.terms.apply(WITHIN, places[sure], *access.extents(rows[sure]))
            )
        if not (witness := reporter.witness(Contract.ALIAS, truths, access.site)):
            return
        at = sure[witness.row]
        reader, store = access.owners[rows[at]], self._sites[int(self._stores[places[at]])]
        is_between = self._passed_at[reader] >= self._written_at[places[at]]
        barrier = self._sites[int(self._barriers[reader])] if is_between else None
        run = where(machine, places[at], access.run(rows[at], witness.model)[1])
        text = (
            f"{who(machine, writers[at] - 1)} writes {run} at {store}, "
            f"and {who(machine, reader)} reads there at {access.site}, "
            f"{f'after the barrier at {barrier}' if barrier else 'with no block barrier between'}"
        )
        reporter.fault(Contract.ALIAS, text, store, *filter(None, [barrier]), access.site, witness=witness)
