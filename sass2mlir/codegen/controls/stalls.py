"""The cycles between issues: enough for every fixed latency on every path, at the pace of each pipe."""

from sass2mlir.codegen.controls.listing import Listing, Style
from sass2mlir.isa.control import MAX_STALL, MAX_STALL_WITHOUT_YIELD
from sass2mlir.isa.timing.counters import signals
from sass2mlir.isa.timing.distances import (
    MATRIX_HORIZON,
    cycles_of,
    distance_of,
    horizon_of,
    least_distance,
    least_stall,
)
from sass2mlir.isa.timing.gaps import kept_gaps
from sass2mlir.isa.timing.links import SCOREBOARD_LINK

_NEARBY = 4  # instructions


class Stalls:
    """A delay here has no upper limit: what a stall cannot hold becomes a NOP."""

    def __init__(self, listing: Listing, style: Style) -> None:
        self._listing, self._paces = listing, style.paces
        self._reusing = {
            index
            for first, readers in enumerate(listing.next_readers)
            for reader in readers.values()
            for index in range(first, min(reader, first + _NEARBY))
        }
        least = MAX_STALL if style.is_serial else 1
        self.after = list(map(cycles_of, listing.inherited))  # by instruction
        self.before = [0] * len(listing.spans)  # by block
        self._horizon = max(horizon_of(profile.unit) for profile in listing.profiles)
        for index in listing.indices():
            kept = self.after[index] if listing.is_unmodelled[index] else 0
            self.after[index] = max(kept, least, least_stall(listing.profiles[index]))
        for number in listing.order:
            self._cover_block(number)
        self._keep_gaps()
        for number in listing.order:
            for last in self._last_before(number) if listing.spans[number] else ():
                self._cover_edge(last, number)

    def is_free(self, index: int) -> bool:
        """False where the source's stall stays: in unreachable code, and where it drains the pipelines."""
        listing = self._listing
        drains = listing.is_unmodelled[index] and not listing.inherited[index].stall
        return bool(listing.frequencies[listing.block_of[index]]) and not drains

    def _need(self, first: int, second: int, among: int) -> int:
        listing = self._listing
        earlier, later = listing.profiles[first], listing.profiles[second]
        cycles = 0
        if (earlier.timed_writes & (later.reads | later.writes) | earlier.timed_reads & later.writes) & among:
            cycles = least_distance(earlier, later, among)
        wait = listing.controls[second].wait
        if wait and wait & signals(listing.operations[first], listing.controls[first])[0]:
            rise = distance_of(SCOREBOARD_LINK)
            cycles = max(cycles, rise.cycles if rise else MAX_STALL)
        return cycles

    def _cover_block(self, number: int) -> None:
        listing, after = self._listing, self.after
        span, profiles = listing.spans[number], listing.profiles
        paces = self._paces and not listing.has_matrices(number)
        for index in span[1:]:
            later, distance = profiles[index], 0
            among, is_paced = later.reads | later.writes, paces or later.unit.matrix or later.unit.variable
            for first in range(index - 1, span.start - 1, -1):
                earlier, distance = profiles[first], distance + after[first]
                if distance >= self._horizon:
                    break
                need = earlier.unit.interval if is_paced and earlier.unit == later.unit else 0
                if first == index - 1 or (earlier.timed_writes | earlier.timed_reads) & among:
                    need = max(need, self._need(first, index, among))
                if need > distance:
                    after[self._cheapest_gap(first, index)] += need - distance
                    distance = need
                if not earlier.guarded:
                    among &= ~earlier.writes

    def _cheapest_gap(self, first: int, second: int) -> int:
        """A stall lets other warps empty the reuse cache, so it goes where that loses nothing, if it can."""
        for index in range(second - 1, max(first, second - _NEARBY) - 1, -1):
            if self.after[index] > 1 or index not in self._reusing:
                return index
        return second - 1

    def _keep_gaps(self) -> None:
        listing = self._listing
        origins = [step.origin for step in listing.intent.steps]
        source = [instruction.control for instruction in listing.source.instructions]
        for first, second, cycles in kept_gaps(listing.profiles, origins, source):
            free = [index for index in range(first, min(second, first + MAX_STALL)) if self.is_free(index)]
            if free and (missing := cycles - sum(self.after[first : min(second, first + MAX_STALL)])) > 0:
                self.after[free[-1]] += missing

    def _last_before(self, number: int) -> list[int]:
        """The instructions that can issue just before a block's first."""
        listing, found = self._listing, []
        blocks = list(listing.predecessors[number])
        for block in blocks:
            if listing.spans[block]:
                found.append(listing.spans[block][-1])
            else:
                blocks += [other for other in listing.predecessors[block] if other not in blocks]
        return found

    def _approach(self, last: int) -> dict[int, int]:
        """The instructions that may have issued shortly before the one after `last`, and how shortly."""
        listing, nearest = self._listing, dict[int, int]()
        pending = [(last, 0)]
        while pending:
            index, distance = pending.pop()
            distance += self.after[index]
            if distance < nearest.get(index, self._horizon):
                nearest[index], number = distance, listing.block_of[index]
                if index > listing.spans[number].start:
                    pending.append((index - 1, distance))
                else:
                    pending += [
                        (other, distance + self.before[number]) for other in self._last_before(number)
                    ]
        return nearest

    def _cover_edge(self, last: int, number: int) -> None:
        """The block that runs less often pays."""
        listing, approach = self._listing, self._approach(last)
        is_colder = listing.frequencies[listing.block_of[last]] <= listing.frequencies[number]
        span, elapsed, among = listing.spans[number], self.before[number], -1
        for index in span[:MATRIX_HORIZON]:
            near = {first: distance + elapsed for first, distance in approach.items()}
            needs = (
                self._need(first, index, among) - gap for first, gap in near.items() if gap < self._horizon
            )
            if (missing := max(needs, default=None)) is None:
                return
            if missing > 0:
                elapsed += missing
                limit = MAX_STALL_WITHOUT_YIELD if index > span.start else MAX_STALL
                if (is_colder or index == span.start) and self.after[last] + missing <= limit:
                    self.after[last] += missing
                elif index == span.start:
                    self.before[number] += missing
                else:
                    self.after[index - 1] += missing
            elapsed += self.after[index]
            if not listing.profiles[index].guarded:
                among &= ~listing.profiles[index].writes
