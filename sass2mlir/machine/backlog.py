"""Asynchronous work. It takes effect as late as the kernel allows, so that a missing wait shows."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import Threads

if TYPE_CHECKING:
    from sass2mlir.machine.state import Machine

# Takes effect for some of the threads that started it: each warp may wait at a time of its own.
Work: TypeAlias = Callable[[Threads], None]


@dataclass(slots=True)
class _Pending:
    number: int
    site: Site
    threads: int
    work: Work


@dataclass(slots=True)
class _Group:
    warps: int
    stream: Hashable
    end: int  # it holds the stream's work whose number is lower


class Backlog:
    """Work in a stream is done in order, when its warp waits for it. Other work, when threads stall."""

    def __init__(self, machine: "Machine") -> None:
        self._machine = machine
        self._streams: dict[Hashable, list[_Pending]] = {None: []}
        self.groups: dict[Hashable, list[_Group]] = {}  # by counter, oldest first
        self.issued = 0

    def defer(self, threads: Threads, work: Work, stream: Hashable = None) -> None:
        pending = _Pending(self.issued, self._machine.site, threads.bits, work)
        self._streams.setdefault(stream, []).append(pending)
        self.issued += 1

    def commit(self, threads: Threads, stream: Hashable, counter: Hashable) -> None:
        """Close a group in each of their warps. A scoreboard's number is a counter, which DEPBAR drains."""
        self.groups.setdefault(counter, []).append(_Group(threads.whole_warps.bits, stream, self.issued))

    def drain(self, threads: Threads, counter: Hashable, keep: int = 0) -> None:
        """Complete all but the newest `keep` groups of each of their warps."""
        groups = self.groups.pop(counter, [])
        passed = [threads.whole_warps.bits] + [0] * keep  # the warps with at least so many newer groups
        due = []
        for group in reversed(groups):
            due.append(group.warps & passed[keep])
            for count in range(keep, 0, -1):
                passed[count] |= passed[count - 1] & group.warps
        for group, warps in zip(groups, reversed(due), strict=True):
            if warps:
                group.warps ^= warps
                self.complete(Threads.of(warps), group.stream, group.end)
        if groups := [group for group in groups if group.warps]:
            self.groups[counter] = groups

    def complete(self, threads: Threads, stream: Hashable, end: int) -> None:
        """Do what these threads put in a stream before `issued` was `end`."""
        for pending in list(self._streams.get(stream, ())):
            if pending.number < end and pending.threads & threads.bits:
                self._do(pending, pending.threads & threads.bits)
        self._streams[stream] = [pending for pending in self._streams.get(stream, ()) if pending.threads]

    def advance(self) -> bool:
        """Do the oldest work that is in no stream, if there is any."""
        if not self._streams[None]:
            return False
        pending = self._streams[None].pop(0)
        self._do(pending, pending.threads)
        return True

    def finish(self) -> None:
        while left := [each for stream in self._streams.values() for each in stream if each.threads]:
            for pending in sorted(left, key=lambda each: each.number):
                if pending.threads:
                    self._do(pending, pending.threads)

    def _do(self, pending: _Pending, bits: int) -> None:
        machine, threads = self._machine, Threads.of(bits)
        pending.threads ^= bits
        interrupted, machine.site = machine.site, pending.site
        if machine.observer:
            machine.observer.complete(pending.site, threads)
        pending.work(threads)
        machine.site = interrupted  # after a fault it stays with the instruction that is to blame
