"""Which threads run next.

A warp runs one fragment at a time, and parks the others. It changes fragments only where the running one
forks, waits, yields or exits, since they share its uniform registers. Warps that stand at one instruction run
it together. The scheduler sweeps the code upwards, and whoever jumps back or yields goes on in the next
sweep: that is fair, and it brings the warps of a loop together again.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import NOBODY, Threads, whole_warps

if TYPE_CHECKING:
    from sass2mlir.machine.state import Machine

_PATIENCE = 32  # yields by the rest of its warp after which a wait times out
_FUTILE_TIME_OUTS = 500  # in a row, which make a deadlock
_SWEEPS_TO_COMPLETION = 200  # so that asynchronous work ends even if threads spin without yielding


@dataclass(slots=True)
class Wait:
    threads: int
    site: Site
    reason: str | Callable[[Threads], str]
    until: Callable[[], bool] | None
    then: Callable[[Threads], None] | None
    may_time_out: bool
    patience: int = _PATIENCE


class Scheduler:
    def __init__(self, machine: "Machine", threads: Threads, entry: int) -> None:
        self._machine = machine
        self.live = threads
        self.running = threads  # those at this step, whatever their guards
        self.address = entry
        self.waits: list[Wait] = []
        self.exit_watchers: list[Callable[[], None]] = []
        self._staying = threads.bits
        self._moves: list[tuple[int, int]] = []  # addresses and threads, as below
        self._yielding = 0
        self._this_sweep: dict[int, int] = {}
        self._next_sweep: dict[int, int] = {}
        self._parked: list[tuple[int, int]] = []
        self._busy = whole_warps(threads.bits)  # the warps that have a fragment running or in a sweep
        self._yielded = self._sweeps = self._time_outs = 0

    def jump(self, threads: Threads, address: int) -> None:
        self._staying &= ~threads.bits
        self._moves.append((address, threads.bits))

    def exit(self, threads: Threads) -> None:
        self._staying &= ~threads.bits
        self.live -= threads
        for watcher in self.exit_watchers:
            watcher()

    def give_way(self, threads: Threads) -> None:
        """Their fragments let everybody else have a turn, and asynchronous work too."""
        self._yielding |= self.fragments(threads).bits
        self._staying &= ~self._yielding

    def block(
        self,
        threads: Threads,
        reason: str | Callable[[Threads], str],
        until: Callable[[], bool] | None = None,
        then: Callable[[Threads], None] | None = None,
        may_time_out: bool = False,
    ) -> None:
        """Stop their fragments until `wake`, or until the condition holds. `reason` follows "wait for".

        A wait that may time out also ends if nothing else can happen. `then` runs however a wait ends.
        """
        fragments = self.fragments(threads).bits
        self._staying &= ~fragments
        self.waits.append(Wait(fragments, self._machine.site, reason, until, then, may_time_out))

    def wake(self, threads: Threads, address: int | None = None) -> None:
        """Those of a warp that go on at one address become one fragment."""
        onward: dict[int, int] = {}
        for wait in self.waits:
            if woken := wait.threads & threads.bits:
                wait.threads ^= woken
                target = address or wait.site.next
                onward[target] = onward.get(target, 0) | woken
                if wait.then:
                    self._follow_up(wait.site, wait.then, Threads.of(woken))
        self.waits = [wait for wait in self.waits if wait.threads]
        self._moves += onward.items()

    def advance(self) -> bool:
        """After a step, choose `running` and `address` for the next. False if nobody can run."""
        self.address += WORD_BYTES
        if self._staying != self.running.bits or self._moves:
            return self._regroup()
        if self.address in self._this_sweep:
            self._staying |= self._this_sweep.pop(self.address)
            self.running = Threads.of(self._staying)
        return True

    def places(self) -> Iterator[tuple[int, int, bool]]:
        """During a step, each fragment's threads and address, and whether it waits there."""
        yield self.running.bits, self.address, False
        for address, bits in (*self._this_sweep.items(), *self._next_sweep.items(), *self._parked):
            yield bits, address, False
        for wait in self.waits:
            yield wait.threads, wait.site.address, True

    def fragments(self, threads: Threads) -> Threads:
        """All in their warps who are at this step, and are to go on from it."""
        return Threads.of(self._staying & threads.whole_warps.bits)

    def _follow_up(self, site: Site, then: Callable[[Threads], None], threads: Threads) -> None:
        interrupted, self._machine.site = self._machine.site, site
        then(threads)
        self._machine.site = interrupted

    def _regroup(self) -> bool:
        # What has just run goes first, so that a warp does not change sides at a branch that all take.
        self._busy &= ~self.running.whole_warps.bits
        self._moves, self._parked = [(self.address, self._staying), *self._moves, *self._parked], []
        self._place_moves()
        self._yielded |= self._yielding
        if self._yielding:
            self._admit(self._next_sweep, self.address, self._yielding)
        self._yielding = 0
        if not self._this_sweep and not self._begin_sweep():
            self.running = NOBODY
            return False
        self.address = min(self._this_sweep)
        self._staying = self._this_sweep.pop(self.address)
        self.running = Threads.of(self._staying)
        return True

    def _place_moves(self) -> None:
        for address, bits in self._moves:
            self._admit(self._this_sweep if address >= self.address else self._next_sweep, address, bits)
        self._moves = []

    def _admit(self, sweep: dict[int, int], address: int, bits: int) -> None:
        if parked := bits & self._busy:
            self._parked.append((address, parked))
        if free := bits ^ parked:
            sweep[address] = sweep.get(address, 0) | free
            self._busy |= whole_warps(free)

    def _begin_sweep(self) -> bool:
        self._this_sweep, self._next_sweep, self.address = self._next_sweep, {}, 0
        self._sweeps += 1
        if self._yielded or self._sweeps % _SWEEPS_TO_COMPLETION == 0:
            self._machine.backlog.advance()
            self._lose_patience()
        self._poll()
        while not self._this_sweep:
            if not self._machine.backlog.advance() and not self._time_out():
                return False
            self._poll()
        return True

    def _poll(self) -> None:
        for wait in self.waits:
            if wait.until and wait.threads and wait.until():
                self._time_outs = 0
                self.wake(Threads.of(wait.threads))
        self._place_moves()

    def _lose_patience(self) -> None:
        """Threads that spin may be waiting for those of their own warp that wait to rejoin them."""
        spinning, self._yielded = whole_warps(self._yielded), 0
        for wait in self.waits:
            if wait.may_time_out and wait.threads & spinning:
                wait.patience -= 1
                if wait.patience <= 0:
                    self.wake(Threads.of(wait.threads & spinning))

    def _time_out(self) -> bool:
        wait = next((wait for wait in self.waits if wait.may_time_out), None)
        if wait is None or self._time_outs == _FUTILE_TIME_OUTS:
            return False
        self._time_outs += wait.until is not None
        self.wake(Threads.of(wait.threads))
        return True
