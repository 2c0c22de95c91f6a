"""What stands in the way of reusing, dropping or moving an access. A pass asks, and so does its checker.

Shared memory always needs a proof about the other threads, since `volatile` leaves no mark on it. Global
memory needs one where threads synchronize: elsewhere, a weak access need not see what another thread does.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from sass2mlir.graphs import reach
from sass2mlir.isa.meaning.formula import TRUE, Expr
from sass2mlir.kernel.draft import Merge, Part
from sass2mlir.machine.memory import Space
from sass2mlir.traffic.accesses import Access, Role
from sass2mlir.traffic.addresses import Addresses
from sass2mlir.traffic.phases import Phases
from sass2mlir.traffic.symbols import THREAD, differs, in_another_thread
from sass2mlir.traffic.trace import Trace

# These may touch memory long after they have issued.
_ASYNCHRONOUS = ("LDGSTS", "REDAS", "STAS", "SYNCS", "UBLK", "UCGABAR", "UTMA", "WARPGROUP")
_SYNCHRONIZING = (Role.BARRIER, Role.MEETING)


class Obstacle(NamedTuple):
    reason: str
    indices: tuple[int, ...] = ()


class Stretch(NamedTuple):
    """From an access on, what must keep off some bytes."""

    start: int
    bytes: Access  # their address, and when they matter
    between: set[int]
    is_about_reads: bool
    gone: Collection[int] = ()  # the loads that no longer happen
    is_endless: bool = False  # it lasts until the block ends, which may be after the thread has


class Interference:
    def __init__(self, trace: Trace, premise: Expr = TRUE) -> None:
        self._trace, self._graph, self._accesses = trace, trace.graph, trace.accesses
        self.prover = trace.prover.assuming(premise)
        self.addresses = Addresses(self.prover)
        self._phases, self._other = Phases(trace), in_another_thread(of_this_block=True)

    def supplies(self, giver: int, load: int, part: range) -> int | None:
        """Where in the giver's bytes these of the load lie, if it has always come first."""
        source, target = self._accesses[giver], self._accesses[load]
        if not (source.is_weak and target.is_weak and self._graph.rank[giver] < self._graph.rank[load]):
            return None
        within = range(-part.start, source.size - part.stop + 1)
        distance = self.addresses.distance(source, target, target.guard, within)
        if distance is None:
            return None
        if self._graph.dominates(giver, load):
            has_run = self.prover.proves(source.predicate, target.guard)
        else:
            has_run = not self._is_looped(giver, load) and self.prover.proves(source.guard, target.guard)
        return part.start + distance if has_run else None

    def covers(self, store: int, later: int) -> bool:
        """Whether the later store always writes over all of the first."""
        first, second = self._accesses[store], self._accesses[later]
        is_next = self._graph.rank[store] < self._graph.rank[later] and second.writes and second.is_weak
        in_one_block = len({self._graph.outline.block_of[index] for index in (store, later)}) == 1
        if not is_next or not first.is_weak or (self._is_looped(store, later) and not in_one_block):
            return False
        within = range(second.size - first.size + 1)
        is_inside = self.addresses.distance(second, first, first.guard, within) is not None
        return is_inside and self.prover.proves(second.guard, first.guard)

    def until_reused(self, load: int, part: Part, start: int) -> Stretch:
        """`start`: where the part lies in the load."""
        between = self._graph.between(part.giver, load)
        # The load's guard says more, but after a loop it speaks of the last trip, and would hide the others.
        is_looped = self._is_looped(part.giver, load, *between)
        access, skipped = (part.giver, part.start) if is_looped else (load, start)
        whole = self._accesses[access]
        taken = whole._replace(address=whole.address + skipped, size=part.size)
        return Stretch(part.giver, taken, between, False)

    def until_dropped(self, store: int, later: int | None, gone: Collection[int]) -> Stretch:
        between = self._graph.after(store) if later is None else self._graph.between(store, later)
        return Stretch(store, self._accesses[store], between, True, gone, is_endless=later is None)

    def may_go_unread(self, store: int) -> bool:
        """Whether its memory is of no use once the kernel has ended."""
        access = self._accesses[store]
        is_dead = self.addresses.location(access).pointer in self._trace.setting.dead
        # In a loop, the trace cannot tell the store's trip from that of a later load.
        return (
            access.is_weak and not self._graph.is_in_loop(store) and (access.space is Space.SHARED or is_dead)
        )

    def in_this_thread(self, stretch: Stretch) -> Obstacle | None:
        if obstacle := self._unmodelled(stretch.between, stretch.bytes.space):
            return obstacle
        pairs = (
            (each, self.addresses.collision(stretch.bytes, each))
            for each in self._rivals(stretch, stretch.between)
        )
        if culprit := self.addresses.culprit(pairs):
            return Obstacle(f"this thread may {_verb(stretch)} those bytes in between", (culprit.at,))
        return None

    def needs_other_threads(self, stretch: Stretch) -> bool:
        """An exit counts as an arrival at the barriers that a thread never comes to."""
        indices = self._trace.roles if stretch.is_endless else stretch.between
        roles = map(self._trace.roles.__getitem__, indices)
        return stretch.bytes.space is Space.SHARED or any(role in _SYNCHRONIZING for role in roles)

    def in_other_threads(self, stretch: Stretch) -> Obstacle | None:
        if not self.needs_other_threads(stretch):
            return None
        window, other = self._phases.window(stretch.start, stretch.between), self._other
        if stretch.is_endless:
            window = reach(window, self._graph.following)
        if obstacle := self._unmodelled(window, stretch.bytes.space):
            return obstacle
        pairs = (
            (each, self.addresses.collision(stretch.bytes, each, other))
            for each in self._rivals(stretch, window)
        )
        if not (culprit := self.addresses.culprit(pairs, other(self.prover.facts) & differs(THREAD, other))):
            return None
        is_sized = self._trace.setting.blocks or all(size.value for size in self._trace.evaluator.block)
        hint = "" if is_sized else ", for all that is known of the block: give --launch"
        return Obstacle(f"another thread may {_verb(stretch)} those bytes in between{hint}", (culprit.at,))

    def against_merging(self, members: Sequence[int]) -> Obstacle | None:
        """Apart from their addresses, and from the accesses that they would pass."""
        if not all(self.always_runs(index) and self._accesses[index].is_weak for index in members):
            return Obstacle("not every thread makes these accesses once", tuple(members))
        first, *_, last = sorted(members, key=self._graph.rank.__getitem__)
        between = self._graph.between(first, last)
        for index in sorted(index for index in between if self._trace.roles[index] in _SYNCHRONIZING):
            return Obstacle("threads synchronize between these accesses", (index,))
        return self._unmodelled(between, Space.GLOBAL)

    def always_runs(self, index: int) -> bool:
        return not self._graph.is_in_loop(index) and self.prover.proves(self._accesses[index].guard)

    def reordered(self, merges: Iterable[Merge]) -> Iterator[tuple[Access, Access]]:
        """The pairs with a store that change places, if loads merge at the first and stores at the last."""
        places = {index: self._graph.rank[index] for index in self._accesses}
        for members in (merge.members for merge in merges):
            ranks = [self._graph.rank[index] for index in members]
            places |= dict.fromkeys(members, max(ranks) if self._accesses[members[0]].writes else min(ranks))
        accesses = [each for each in self._accesses.values() if each.space is Space.GLOBAL]
        for number, first in enumerate(accesses):
            for second in accesses[number + 1 :]:
                if places[first.at] > places[second.at] and (first.writes or second.writes):
                    yield first, second

    def _is_looped(self, *indices: int) -> bool:
        return any(map(self._graph.is_in_loop, indices))

    def _rivals(self, stretch: Stretch, indices: set[int]) -> Iterator[Access]:
        for index in sorted(indices & self._accesses.keys()):
            access = self._accesses[index]
            if (access.reads and index not in stretch.gone) if stretch.is_about_reads else access.writes:
                yield access

    def _unmodelled(self, indices: set[int], space: Space) -> Obstacle | None:
        for index, operation in enumerate(self._trace.operations):
            opcode, role = operation.opcode, self._trace.roles.get(index)
            is_ordered = (
                space is Space.GLOBAL and index in self._accesses and not self._accesses[index].is_weak
            )
            if opcode.startswith(_ASYNCHRONOUS) or (index in indices and (role is Role.OTHER or is_ordered)):
                return Obstacle(f"what a {opcode} means for those bytes is not followed", (index,))
        return None


def _verb(stretch: Stretch) -> str:
    return "read" if stretch.is_about_reads else "write"
