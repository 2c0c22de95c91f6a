"""`setmaxnreg`. This execution got its registers, and so does any other unless a rival may come first."""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from sass2mlir.contracts.concurrency.findings import Contract, Log, remark
from sass2mlir.contracts.concurrency.order.clocks import Clocks
from sass2mlir.contracts.concurrency.order.events import Event, first_unknown
from sass2mlir.contracts.concurrency.summary import Summary


class _Change(NamedTuple):
    event: Event
    growth: int
    follows: frozenset[int]  # the earlier requests that it is ordered after, by their places


class Pools:
    def __init__(self, clocks: Clocks, log: Log) -> None:
        self._clocks, self._log = clocks, log
        self._changes: defaultdict[Hashable, list[_Change]] = defaultdict(list)

    def resize(self, event: Event, pool: Hashable, growth: int) -> None:
        changes, known = self._changes[pool], self._clocks.release(event.threads)
        follows = (at for at, c in enumerate(changes) if c.growth > 0 and not first_unknown(known, [c.event]))
        changes.append(_Change(event, growth, frozenset(follows)))

    def finish(self) -> None:
        """What is given up whatever becomes of a request must cover it, and all that may come before it."""
        for changes in self._changes.values():
            for place, (event, growth, follows) in enumerate(changes):
                demand = sum(each.growth for each in changes if each.growth > 0 and place not in each.follows)
                supply = sum(-each.growth for each in changes if each.growth < 0 and each.follows <= follows)
                if growth > 0 and demand > supply:
                    text = f"another warp may take the registers that {event.site} waits for"
                    self._log.doubt(remark(text, event.site), Contract.BARRIERS)

    def summarize(self, summary: Summary) -> None:
        for pool, changes in self._changes.items():
            for event, growth, follows in changes:
                summary.add(pool, growth, follows)
                summary.add_event(event.time, event.threads)
