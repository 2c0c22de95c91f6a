"""The loads whose bytes a thread has had already, and the stores whose bytes no one gets."""

from collections.abc import Iterator

from sass2mlir.ir.passes import Declined
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.registers import RZ
from sass2mlir.kernel.draft import Drop, Part, Reuse
from sass2mlir.machine.memory import WORD
from sass2mlir.traffic.accesses import data_registers
from sass2mlir.traffic.interference import Interference, Obstacle, Stretch
from sass2mlir.traffic.trace import Trace

_CROWDED = "there is no register to keep the value in"


class Search:
    def __init__(self, trace: Trace) -> None:
        self._trace, self._facts = trace, Interference(trace)
        weak = [each for each in trace.accesses.values() if each.is_weak]
        self._stores = [each.at for each in weak if each.writes]
        self._loads = [e.at for e in weak if e.reads and RZ not in data_registers(trace.operations[e.at])]
        self._givers = sorted(self._stores + self._loads, key=trace.graph.rank.__getitem__, reverse=True)
        self._declined: dict[int, str] = {}

    def choices(self) -> Iterator[tuple[tuple[Reuse, ...], tuple[Drop, ...], tuple[Declined, ...]]]:
        """Each has half the reuses of the last: those that hold a register for the shortest time."""
        reuses = sorted(filter(None, map(self._reuse, self._loads)), key=self._length)
        while True:
            gone = {reuse.load for reuse in reuses}
            drops = tuple(drop for store in self._stores if (drop := self._drop(store, gone)))
            declined = (Declined(index * WORD_BYTES, why) for index, why in sorted(self._declined.items()))
            yield tuple(reuses), drops, tuple(declined)
            if not reuses:
                return
            self._declined |= dict.fromkeys((reuse.load for reuse in reuses[len(reuses) // 2 :]), _CROWDED)
            del reuses[len(reuses) // 2 :]

    def _length(self, reuse: Reuse) -> int:
        rank = self._trace.graph.rank
        return rank[reuse.load] - min(rank[part.giver] for part in reuse.parts)

    def _reuse(self, load: int) -> Reuse | None:
        size = self._trace.accesses[load].size
        for step in dict.fromkeys((size, min(size, WORD))):
            parts: list[Part] = []
            while len(parts) * step < size and (part := self._part(load, len(parts) * step, step)):
                parts.append(part)
            if len(parts) * step == size:
                self._declined.pop(load, None)
                return Reuse(load, tuple(parts))
        return None

    def _part(self, load: int, start: int, size: int) -> Part | None:
        """From the latest access that has those bytes. What spoils that one would spoil the earlier ones."""
        for giver in self._givers:
            if (place := self._facts.supplies(giver, load, range(start, start + size))) is not None:
                if place % min(size, WORD):
                    return None
                part = Part(giver, place, size)
                return part if self._is_clear(load, self._facts.until_reused(load, part, start)) else None
        return None

    def _drop(self, store: int, gone: set[int]) -> Drop | None:
        later = next((each for each in self._stores if self._facts.covers(store, each)), None)
        if later is None and not self._facts.may_go_unread(store):
            return None
        stretch = self._facts.until_dropped(store, later, gone)
        # That a store is read is worth a word in the report only if a later one writes over it.
        is_clear = not self._obstacle(stretch) if later is None else self._is_clear(store, stretch)
        return Drop(store, later) if is_clear else None

    def _is_clear(self, index: int, stretch: Stretch) -> bool:
        if obstacle := self._obstacle(stretch):
            self._declined[index] = obstacle.reason
        return obstacle is None

    def _obstacle(self, stretch: Stretch) -> Obstacle | None:
        return self._facts.in_this_thread(stretch) or self._facts.in_other_threads(stretch)
