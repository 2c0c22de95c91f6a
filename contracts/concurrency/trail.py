"""The latest events of one execution, from which a violation gets its timeline. No verdict rests on it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from sass2mlir.contracts.concurrency.naming import who
from sass2mlir.contracts.verdict import Action, Moment, Timeline
from sass2mlir.machine.site import Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import WARP, Threads

_KEPT = 1 << 13  # entries
_BEFORE, _AFTER, _LAST = 10, 6, 16  # the steps that are shown round an event at fault, and at the end
_ACCESSES = (Action.READS, Action.WRITES, Action.UPDATES)


class Entry(NamedTuple):
    time: int
    threads: Threads
    site: Site
    action: Action
    subject: object  # its text is only made for a timeline


class Trail:
    def __init__(self) -> None:
        self._entries = deque[Entry](maxlen=_KEPT)

    def follow(self, machine: Machine, now: Callable[[], int]) -> None:
        self._machine, self._now, self._live = machine, now, machine.scheduler.live
        machine.scheduler.exit_watchers.insert(0, self._note_exits)

    def entry(self, threads: Threads, action: Action, subject: object, site: Site | None = None) -> Entry:
        return Entry(self._now(), threads, site or self._machine.site, action, subject)

    def note(self, threads: Threads, action: Action, subject: object, site: Site | None = None) -> None:
        self._entries.append(self.entry(threads, action, subject, site))

    def at(self, site: Site, threads: Threads, time: int, subject: object = "") -> Entry:
        """The entry of an event that the order of barriers remembers."""
        found = (
            e for e in self._entries if (e.time, e.site.offset) == (time, site.offset) and e.threads & threads
        )
        return next(found, Entry(time, threads, site, Action.RUNS, subject))._replace(threads=threads)

    def timeline(self, sites: Sequence[Site], culprits: Sequence[Entry]) -> Timeline:
        """Without `culprits`, the latest events at these sites are at fault."""
        culprits = culprits or [entry for site in sites for entry in self._latest(site)]
        moments = [
            *self._moments(_without(_thinned(self._entries), culprits), False),
            *self._moments(culprits, True),
        ]
        steps = sorted({moment.step for moment in moments})
        shown = set(steps[-_LAST:])
        for place in {steps.index(moment.step) for moment in moments if moment.is_at_fault}:
            shown.update(steps[max(place - _BEFORE, 0) : place + _AFTER + 1])
        forgotten = self._entries[0].time if len(self._entries) == _KEPT else 0
        gaps = (
            step
            for before, step in pairwise([0, *steps])
            if step in shown and (before < forgotten or (before and before not in shown))
        )
        kept = sorted((moment for moment in moments if moment.step in shown), key=lambda moment: moment.step)
        return Timeline(
            self._machine.block_threads // WARP, len(self._machine.blocks), tuple(kept), tuple(gaps)
        )

    def _latest(self, site: Site) -> list[Entry]:
        there = [entry for entry in self._entries if entry.site.offset == site.offset]
        latest = [entry for entry in there if entry.time == there[-1].time]
        if site.offset == self._machine.site.offset and not (latest and latest[0].time == self._now()):
            return [self.entry(self._machine.scheduler.running, Action.RUNS, "")]
        return latest

    def _moments(self, entries: Iterable[Entry], is_at_fault: bool) -> Iterator[Moment]:
        """Warps that do one thing in one step share a moment, within their block."""
        merged: dict[tuple[int, int, Action, str], int] = {}
        for time, threads, site, action, subject in entries:
            key = time, site.offset, action, str(subject)
            merged[key] = merged.get(key, 0) | threads.bits
        for (time, offset, action, text), bits in merged.items():
            for _, own in Threads.of(bits).split(self._machine.block_threads):
                warps = tuple(number for number, _ in own.split(WARP))
                yield Moment(time, warps, who(self._machine, own), offset, action, text, is_at_fault)

    def _note_exits(self) -> None:
        """Of whole warps. The checker drops threads as soon as nothing but their exit is left to them."""
        live = self._machine.scheduler.live
        if gone := self._live - live.whole_warps:
            self.note(gone, Action.ENDS, "")
        self._live = live


def _thinned(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Of the accesses that threads make between two barriers, only the first of each kind."""
    seen = dict.fromkeys(_ACCESSES, 0)
    for entry in entries:
        if entry.action not in seen:
            seen = {action: bits & ~entry.threads.whole_warps.bits for action, bits in seen.items()}
        elif entry.threads.bits & ~seen[entry.action]:
            seen[entry.action] |= entry.threads.bits
        else:
            continue
        yield entry


def _without(entries: Iterable[Entry], culprits: Sequence[Entry]) -> Iterator[Entry]:
    """A culprit takes the place of its warps' own entry."""
    for entry in entries:
        threads = entry.threads
        for time, faulty, site, action, _ in culprits:
            if (time, site.offset) == (entry.time, entry.site.offset) and action in (
                entry.action,
                Action.RUNS,
            ):
                threads -= faulty.whole_warps
        if threads:
            yield entry._replace(threads=threads)
