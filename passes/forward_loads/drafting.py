"""The draft in which each giver leaves its words in carriers, and each reload takes them from there."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import RZ, Register
from sass2mlir.kernel.draft import Draft, Drop, Group, Listing, Reuse
from sass2mlir.kernel.model import Kernel
from sass2mlir.machine.instructions.transfers import size_of
from sass2mlir.passes.carrying import Carriers, move, unpacked, words_in
from sass2mlir.traffic.accesses import data_registers
from sass2mlir.traffic.trace import Trace


@dataclass
class _Slot:
    """A carrier. Givers on paths that exclude each other share one, which the allocator could not know."""

    register: Register
    givers: list[int] = field(default_factory=list)
    loads: list[int] = field(default_factory=list)


def draft_of(kernel: Kernel, trace: Trace, reuses: Sequence[Reuse], drops: Sequence[Drop]) -> Draft:
    slots = _Slots(kernel, trace)
    before, after = defaultdict[int, list[Operation]](list), defaultdict[int, list[Operation]](list)
    for reuse in sorted(reuses, key=lambda each: trace.graph.rank[each.load]):
        before[reuse.load] += _taking(trace.operations[reuse.load], reuse, slots)
    for (giver, word), slot in slots.by_word.items():
        after[giver].append(move(slot.register, data_registers(trace.operations[giver])[word]))
    for slot in slots.all:
        # Else it would seem to be live from the entry on, and could not be given another register.
        if not all(trace.graph.dominates(giver, load) for giver in slot.givers for load in slot.loads):
            end = trace.graph.outline.last(trace.graph.common_dominator(slot.givers + slot.loads))
            before[end].insert(0, move(slot.register, RZ))
    before[0][:0] = slots.carriers.cleared()
    gone, listing = {*(reuse.load for reuse in reuses), *(drop.store for drop in drops)}, Listing()
    for index, operation in enumerate(trace.operations):
        group = Group(None if index in gone else operation, tuple(before[index]), tuple(after[index]))
        listing.copy(kernel, index, group)
    return Draft(listing.lines(), listing.starts(kernel), reuses=tuple(reuses), drops=tuple(drops))


def _taking(load: Operation, reuse: Reuse, slots: "_Slots") -> Iterator[Operation]:
    pieces = ((part.giver, *each) for part in reuse.parts for each in words_in(part.start, part.size))
    for target, (giver, word, part) in zip(data_registers(load), pieces, strict=True):
        yield unpacked(target, slots.carrier(giver, word, reuse.load), part, size_of(load)[1], load.guard)


class _Slots:
    def __init__(self, kernel: Kernel, trace: Trace) -> None:
        self.carriers, self._trace = Carriers(kernel), trace
        self.all: list[_Slot] = []
        self.by_word: dict[tuple[int, int], _Slot] = {}

    def carrier(self, giver: int, word: int, load: int) -> Register:
        if (giver, word) not in self.by_word:
            free = (slot for slot in self.all if all(self._exclude(giver, other) for other in slot.givers))
            if (slot := next(free, None)) is None:
                self.all.append(slot := _Slot(self.carriers.take()))
            slot.givers.append(giver)
            self.by_word[giver, word] = slot
        self.by_word[giver, word].loads.append(load)
        return self.by_word[giver, word].register

    def _exclude(self, first: int, second: int) -> bool:
        trace = self._trace
        if any(map(trace.graph.is_in_loop, (first, second))) or trace.graph.dominates(second, first):
            return False
        return trace.prover.rules_out(trace.path(first), trace.path(second))
