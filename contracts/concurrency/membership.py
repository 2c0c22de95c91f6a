"""Each shared byte that is read must be a member of the written set, not just lie within its bounds."""

from collections.abc import Hashable

import numpy as np

from sass2mlir.contracts.concurrency.coverage import Grade, grade_of, is_strict
from sass2mlir.contracts.concurrency.findings import Contract
from sass2mlir.contracts.concurrency.naming import where, who
from sass2mlir.contracts.concurrency.order.accesses import Access, runs
from sass2mlir.contracts.concurrency.reporting import Reporter
from sass2mlir.contracts.concurrency.summary import Summary, fingerprint
from sass2mlir.contracts.concurrency.symbolic.inquiry import Witness
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.state import Machine

_GRADES = {
    Grade.SLACK: "it lies between written bytes, which is SLACK and not STRICT",
    Grade.CLAMP: "it lies outside the range of written bytes, which is CLAMP and not STRICT",
    Grade.NONE: "nothing has been written at all",
}
WITHIN = (read(0) - read(1)).below(read(2))  # a place, a start and a size
_MOST_TERMS = 1 << 17  # for one read


class Membership:
    def __init__(self, machine: Machine, reporter: Reporter) -> None:
        self._machine, self._reporter, self._terms = machine, reporter, reporter.terms
        self.written = np.zeros(len(machine.shared.data), bool)  # whatever the inputs
        self._possible: dict[Hashable, Access] = {}  # the writes that may have added to that

    def write(self, access: Access) -> None:
        if access.is_certain:
            self.written[access.places] = True
            return
        if not access.scatter:
            self.written[access.places[access.truths(access.rows) == 1]] = True
        if not self.holds(access.distinct_places):
            self._possible.setdefault(access.key, access)  # a loop that repeats it adds nothing

    def holds(self, places: Array) -> bool:
        return bool(is_strict(np.True_, self.written[places]))

    def read(self, access: Access) -> None:
        """Of some places that it does not hold for sure."""
        if not self._reporter.is_settled(Contract.FOOTPRINT):
            self._prune()
            self._examine(access)
        if not access.scatter:  # on this path they are written, or a finding is on record
            self.written[access.places[access.truths(access.rows) == 1]] = True

    def _examine(self, access: Access) -> None:
        rows, places, truths = self._scattered_probes(access) if access.scatter else self._probes(access)
        if truths is None or (truths := self._unwritten(access, rows, places, truths)) is None:
            self._reporter.undecided(Contract.FOOTPRINT, access.site)
        elif witness := self._reporter.witness(Contract.FOOTPRINT, truths, access.site):
            self._report(access, int(rows[witness.row]), witness.model.value(places[witness.row]), witness)

    def summarize(self, summary: Summary) -> None:
        self._prune()
        summary.add(fingerprint(self.written), len(self._possible))
        for access in self._possible.values():
            access.summarize(summary)

    def _prune(self) -> None:
        self._possible = {
            key: each for key, each in self._possible.items() if not self.holds(each.distinct_places)
        }

    def _probes(self, access: Access) -> tuple[Array, Array, Array | None]:
        """The row and the place of each byte that may not have been written, and when that matters."""
        missing = np.flatnonzero(~self.written[access.places])
        rows, places = access.rows[missing], access.places[missing]
        _, firsts = np.unique(np.column_stack([places, access.truths(rows)]), axis=0, return_index=True)
        firsts.sort()
        return rows[firsts], places[firsts], access.truths(rows[firsts])

    def _scattered_probes(self, access: Access) -> tuple[Array, Array, Array | None]:
        assert access.scatter
        terms, size = self._terms, access.scatter.size
        rows = np.unique(access.rows[~self.written[access.places]]).repeat(size)
        places = terms.apply(read(0) + read(1), access.scatter.starts[rows], np.arange(len(rows)) % size)
        starts, ends = runs(access.low + np.flatnonzero(~self.written[access.low : access.high]), 1)
        if len(starts) * len(rows) > _MOST_TERMS:
            return rows, places, None
        in_a_gap = np.zeros(len(rows), np.int64)
        for start, end in zip(starts, ends, strict=True):
            in_a_gap = terms.either(in_a_gap, terms.apply(WITHIN, places, start, end - start))
        return rows, places, terms.both(access.truths(rows), in_a_gap)

    def _unwritten(self, access: Access, rows: Array, places: Array, truths: Array) -> Array | None:
        """With the condition that no possible write holds the place. None if that is too large."""
        terms, spent = self._terms, 0
        bounds = (access.starts[rows], access.ends[rows]) if access.scatter else (places, places + 1)
        probes = Access(access.site, access.effect, access.engine, access.threads, rows, *bounds)
        for write in self._possible.values():
            own, others = write.overlaps(probes)
            if (spent := spent + len(own)) > _MOST_TERMS:
                return None
            while len(own):  # each probe once at a time
                chosen, firsts = np.unique(others, return_index=True)
                holds = terms.apply(WITHIN, places[chosen], *write.extents(own[firsts]))
                covers = terms.both(write.truths(own[firsts]), holds)
                truths[chosen] = terms.both(truths[chosen], terms.negated(covers))
                own, others = np.delete(own, firsts), np.delete(others, firsts)
        return truths

    def _report(self, access: Access, row: int, start: int, witness: Witness) -> None:
        machine, written = self._machine, self.written.copy()
        for write in self._possible.values():
            for each in np.flatnonzero(
                witness.model.values(write.truths(np.arange(len(write.starts))).tolist())
            ):
                written[slice(*write.run(int(each), witness.model))] = True
        rest = written[start : access.run(row, witness.model)[1]]
        end, first = start + (int(rest.argmax()) or len(rest)), start - start % machine.shared.pitch
        grade = grade_of([start - first], written[first : first + machine.shared.pitch])
        text = (
            f"{who(machine, access.owners[row])} {access.effect} {where(machine, start, end)} "
            f"at {access.site} before anything has written there: {_GRADES[grade]}"
        )
        if self._reporter.fault(Contract.FOOTPRINT, text, access.site, witness=witness):
            self._reporter.log.grade = grade
