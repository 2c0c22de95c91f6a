"""A programmatic dependent starts while the previous grid still writes, and must wait to touch that."""

import numpy as np

from sass2mlir.contracts.concurrency.findings import Contract, Rule, remark
from sass2mlir.contracts.concurrency.naming import who
from sass2mlir.contracts.concurrency.running.state import Run
from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.contracts.concurrency.symbolic.terms import Taint
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.module import region_of
from sass2mlir.machine.spaces import ZONE_SHIFT
from sass2mlir.machine.threads import Threads

_ENDED = 1  # the time, in the slot


class Dependence:
    def __init__(self, run: Run) -> None:
        self._run, self._slot = run, run.clocks.slot("the previous grid")
        regions, buffers = run.machine.memory.regions, run.setting.grid.launch.buffers
        self._zones = {region.address >> ZONE_SHIFT for region in regions.values()}
        self._written = {
            regions[region_of(b)].address >> ZONE_SHIFT: b for b in buffers if b.written_by_previous
        }

    def wait(self, threads: Threads) -> None:
        vector = self._run.clocks.blank()
        vector[self._slot] = _ENDED
        self._run.clocks.acquire(threads, vector)

    def require_wait(self, threads: Threads, conditions: Array | None, low: Array, high: Array) -> None:
        """Of an access to global memory at these addresses."""
        run, site = self._run, self._run.machine.site
        early = np.flatnonzero(~run.clocks.knows(threads.ids, self._slot, _ENDED))
        if not len(early):
            return
        zones = run.terms.apply(read(0) >> ZONE_SHIFT - 32, high[early])
        if run.path.taint(zones) & Taint.FREE:
            run.trusted.add(Rule.POINTERS)
            zones = run.path.model.values(zones.tolist())[:, 0]
        zones = run.path.choose(site, zones)
        if not self._zones.issuperset(zones.tolist()):
            text = f"{site} comes before the wait for the previous grid, and its buffer is not known"
            run.reporter.log.doubt(remark(text, site), Contract.RACES)
        rows = np.flatnonzero(np.isin(zones, [*self._written]))
        truths = np.ones(len(rows), np.int64) if conditions is None else conditions[early[rows]]
        if witness := run.reporter.witness(Contract.RACES, truths, site):
            row = rows[witness.row]
            address = witness.model.value(high[early[row]]) << 32 | witness.model.value(low[early[row]])
            text = (
                f"{who(run.machine, threads.ids[early[row]])} accesses {run.setting.word_at(address)} "
                f"at {site} before it has waited for the previous grid, which writes that buffer"
            )
            run.reporter.fault(Contract.RACES, text, site, witness=witness)

    def summarize(self, summary: Summary) -> None:
        summary.add_event(_ENDED, self._slot)
