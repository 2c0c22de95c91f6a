"""Two accesses that nothing orders. Whether they race depends on their conditions, places and values."""

from dataclasses import dataclass

import numpy as np

from sass2mlir.contracts.concurrency.findings import Contract, Wish, index_of
from sass2mlir.contracts.concurrency.naming import where, who
from sass2mlir.contracts.concurrency.order.accesses import Access, Effect, Engine
from sass2mlir.contracts.concurrency.reporting import Reporter
from sass2mlir.contracts.concurrency.symbolic.inquiry import Witness
from sass2mlir.contracts.concurrency.trail import Entry
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.contracts.verdict import Action
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.memory import WORD
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads

_MOST_PAIRS, _FEW = 1 << 15, 64
_OVERLAP = read(0).below(read(2) + read(3)) & read(2).below(read(0) + read(1))  # two starts, each with a size
_DIFFER = ~read(0).equals(read(1))
_WITH_VALUES = (Engine.THREAD, Engine.COPY)


@dataclass(frozen=True)
class Conflict:
    machine: Machine
    reporter: Reporter
    old: Access
    new: Access

    def report(self, rows: Array, others: Array, lack: str) -> None:
        """For these pairs of rows."""
        old, new, reporter = self.old, self.new, self.reporter
        sites, wishes, differences = (old.site, new.site), list[Wish](), np.ones(len(rows), np.int64)
        may_agree = old.effect is new.effect is Effect.WRITE and old.engine is new.engine in _WITH_VALUES
        if may_agree and (old.values is None or new.values is None):
            wishes = [Wish(index_of(site)) for site in sites]
        elif may_agree:
            differences = self._differences(rows, others)
        pairs = np.flatnonzero(differences)
        if witness := self._witness(rows, others, pairs, differences):
            culprits = self._culprits(rows[pairs], others[pairs], witness)
            text = f"{self._described(*culprits)}, and {lack}"
            is_on_a_barrier = Engine.BARRIER in (old.engine, new.engine)
            for contract in [Contract.RACES, *[Contract.BARRIERS] * is_on_a_barrier]:
                reporter.fault(contract, text, *sites, witness=witness, wishes=wishes, culprits=culprits)
        elif len(pairs) > _MOST_PAIRS:
            reporter.undecided(Contract.RACES, *sites)
        elif may_agree and (witness := reporter.example(self._truths(rows[:_FEW], others[:_FEW]))):
            text = self._described(*self._culprits(rows, others, witness))
            reporter.log.warn(Contract.RACES, f"{text}, with the same value and in no order", *sites)

    def _witness(self, rows: Array, others: Array, pairs: Array, differences: Array) -> Witness | None:
        """A few pairs are tried first, since one race is enough."""
        for count in sorted({min(len(pairs), most) for most in (1, _MOST_PAIRS)} - {0}):
            tried = pairs[:count]
            truths = self.reporter.terms.both(self._truths(rows[tried], others[tried]), differences[tried])
            if witness := self.reporter.witness(Contract.RACES, truths, self.old.site, self.new.site):
                return witness
        return None

    def _truths(self, rows: Array, others: Array) -> Array:
        old, new, terms = self.old, self.new, self.reporter.terms
        truths = terms.both(old.truths(rows), new.truths(others))
        if old.scatter or new.scatter:
            return terms.both(truths, terms.apply(_OVERLAP, *old.extents(rows), *new.extents(others)))
        return truths

    def _differences(self, rows: Array, others: Array) -> Array:
        """The conditions under which they store different values."""
        old, new, terms = self.old, self.new, self.reporter.terms
        assert old.values is not None and new.values is not None
        sizes = {int(access.extents(np.array([0]))[1][0]) for access in (old, new)}
        if len(sizes) > 1 and (min(sizes) < WORD or old.scatter or new.scatter):
            return np.ones(len(rows), np.int64)
        # Each is aligned to its size, so the smaller lies within the larger.
        ahead = (new.starts[others] - old.starts[rows]) // WORD * (len(sizes) > 1)
        differences = np.zeros(len(rows), np.int64)
        for word in range(-(-min(sizes) // WORD)):
            a, b = old.values[rows, ahead.clip(0) + word], new.values[others, (-ahead).clip(0) + word]
            apart = np.flatnonzero(a != b)
            differences[apart[_MOST_PAIRS:]], apart = 1, apart[:_MOST_PAIRS]
            if len(apart):
                differences[apart] = terms.either(
                    differences[apart], terms.apply(_DIFFER, a[apart], b[apart])
                )
        return differences

    def _culprits(self, rows: Array, others: Array, witness: Witness) -> list[Entry]:
        """One thread of each access, with the bytes that the two share."""
        sides = (self.old, rows[witness.row]), (self.new, others[witness.row])
        starts, ends = zip(*(access.run(row, witness.model) for access, row in sides), strict=True)
        shared = where(self.machine, max(starts), min(ends))
        return [
            Entry(each.time, Threads.span(int(each.owners[row]), 1), each.site, Action(each.effect), shared)
            for each, row in sides
        ]

    def _described(self, old: Entry, new: Entry) -> str:
        first = f"{who(self.machine, old.threads)} {old.action} {old.subject} at {old.site}"
        return f"{first}, {who(self.machine, new.threads)} {new.action} there at {new.site}"
