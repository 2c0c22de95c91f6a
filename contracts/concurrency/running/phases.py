"""The instructions that set, arrive on and test mbarriers.

A test may come too early in some execution, so it says no unless its lanes already know better. Lanes that
come back to the same test in the same state spin on it, and sleep until the phase ends.
"""

from collections.abc import Hashable, Iterator

import numpy as np

from sass2mlir.contracts.concurrency.findings import Contract, GiveUpError, index_of
from sass2mlir.contracts.concurrency.naming import mbarrier_at, who
from sass2mlir.contracts.concurrency.order.accesses import Access, Effect, Engine
from sass2mlir.contracts.concurrency.order.clocks import Plane
from sass2mlir.contracts.concurrency.order.events import Event
from sass2mlir.contracts.concurrency.order.mbarriers import Mbarrier
from sass2mlir.contracts.concurrency.running.addresses import half_of, touch
from sass2mlir.contracts.concurrency.running.formulas import leaders, unfollowed
from sass2mlir.contracts.concurrency.running.state import Act, Preparer, Run
from sass2mlir.contracts.concurrency.slices.plan import Plan
from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.contracts.concurrency.symbolic.stored import UNTRACEABLE
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.contracts.verdict import Action
from sass2mlir.isa.registers import RZ, Register, registers_in
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.hopper.mbarrier import SIZE, by_value, leader
from sass2mlir.machine.hopper.syncs import arrival_of
from sass2mlir.machine.instructions.operands import modifiers_of, register_of
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import WARP, Threads

_MOST_TRIES = 64


class Phases:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._barriers: dict[int, Mbarrier] = {}
        self._uses: dict[tuple[int, int, int], Access] = {}  # by instruction, thread and address
        self._refused: dict[tuple[int, int, int], int] = {}  # by test, barrier and parity: the lanes
        self._tries: dict[tuple[int, int], tuple[Hashable, int]] = {}  # by test and lanes: state and count

    def initialize(self, thread: Threads, address: int, word: int) -> None:
        run = self._run
        offset, self._uses = self._touch(thread, address, Effect.WRITE, in_cluster=False).low, {}
        self._barriers[offset] = Mbarrier(run.machine, run.clocks, run.reporter, offset, word)
        if run.shared:
            run.shared.lose(offset + np.arange(SIZE), UNTRACEABLE)

    def at(self, lanes: Threads, address: int, in_cluster: bool = False) -> Mbarrier:
        run, site = self._run, self._run.machine.site
        if access := self._uses.get(key := (site.offset, lanes.first, address)):
            access.time = run.clocks.now  # its first time was ordered after the barrier's making
            run.history.keep(access)
            run.lifetimes.add(access)
        else:
            access = self._uses[key] = self._touch(lanes, address, Effect.UPDATE, in_cluster)
        if access.low not in self._barriers or not run.ledger.holds_a_barrier(access.low):
            barrier = mbarrier_at(run.machine, access.low)
            text = f"at {site}, {who(run.machine, lanes)} may use {barrier} while it is not initialized"
            run.reporter.fault(Contract.BARRIERS, text, site)
            raise GiveUpError(text, site)
        return self._barriers[access.low]

    def named(
        self, threads: Threads, addresses: Array, in_cluster: bool = False
    ) -> Iterator[tuple[Mbarrier, Threads]]:
        """Warp by warp: the lanes of one that name the same barrier act as one."""
        addresses = self._run.path.choose(self._run.machine.site, addresses)
        for _, warp in threads.split(WARP):
            for address, lanes in by_value(warp, addresses[warp.rows_in(threads)]):
                yield self.at(lanes, address, in_cluster), lanes

    def test(self, barrier: Mbarrier, lanes: Threads, parity: int, answer: Register) -> None:
        run, site = self._run, self._run.machine.site
        key, scheduler = (site.offset, barrier.offset, parity), run.machine.scheduler

        def succeed() -> None:
            barrier.passed(Event(site, lanes, run.clocks.now))
            run.bank.set(answer, lanes, 1)
            self.move_on(lanes)

        def wake() -> None:
            succeed()
            scheduler.wake(fragment)

        is_over = barrier.is_known_over(lanes, parity)
        spins = not is_over and self._spins(key, lanes)
        run.bank.set(answer, lanes, 0)
        if is_over or (spins and barrier.word.phase != parity):
            succeed()
        elif not spins:
            self._refused[key] = self._refused.get(key, 0) | lanes.bits
            run.bank.untimely[answer] = run.bank.untimely.get(answer, 0) | lanes.bits
        elif fragment := scheduler.fragments(lanes):  # unless other lanes have put it to sleep
            barrier.note(lanes, Action.WAITS)
            barrier.sleepers.append(wake)
            scheduler.block(lanes, lambda _: barrier.state())

    def invalidate(self, thread: Threads, address: int) -> None:
        offset, self._uses = self._touch(thread, address, Effect.WRITE, in_cluster=False).low, {}
        self._barriers.pop(offset, None)

    def move_on(self, threads: Threads) -> None:
        """They have done something, so their next test is no repetition."""
        self._refused = {key: left for key, lanes in self._refused.items() if (left := lanes & ~threads.bits)}

    def summarize(self, summary: Summary) -> None:
        summary.add(*sorted(self._refused.items()))
        for _, barrier in sorted(self._barriers.items()):
            barrier.summarize(summary)

    def _spins(self, key: tuple[int, int, int], lanes: Threads) -> bool:
        """A loop that counts its tries may give up, so it is no wait."""
        run, site = self._run, self._run.machine.site
        live = registers_in(run.plan.slice.live[index_of(site)])
        stack = run.local and run.local.contents
        state = stack, *(run.bank.peek(register, lanes).tobytes() for register in live)
        is_repeated = self._refused.get(key, 0) & lanes.bits == lanes.bits
        before, tries = self._tries.get((site.offset, lanes.bits), (None, 0)) if is_repeated else (None, 0)
        if tries == _MOST_TRIES:
            raise GiveUpError(f"the loop round {site} counts its tries, and may end before the phase", site)
        self._tries[site.offset, lanes.bits] = state, tries + 1
        return state == before

    def _touch(self, lanes: Threads, address: int, effect: Effect, in_cluster: bool) -> Access:
        run, site = self._run, self._run.machine.site
        access = touch(
            run, effect, Engine.BARRIER, leader(lanes), np.array([address]), SIZE, in_cluster=in_cluster
        )
        if access is None or address % SIZE:
            raise GiveUpError(f"{site} names {address:#x}, where no mbarrier can be", site)
        return access


def _arrive(site: Site, _plan: Plan) -> Act:
    operation = site.operation
    options, counts = arrival_of(operation)
    token, address = register_of(operation.operands[0]), half_of(operation, 1)

    def arrive(run: Run, threads: Threads, _when: Array | None) -> None:
        given = run.path.choose(site, run.bank.operand(operation.operands[2], threads))
        arrivals, announced = (constant + factor * given for constant, factor in counts)
        for barrier, lanes in run.unit(Phases).named(threads, address(run, threads, None), "RED" in options):
            rows, before = lanes.rows_in(threads), barrier.word
            count, size = int(arrivals[rows].sum()), int(announced[rows].sum())
            if size < 0:
                barrier.deliver(lanes, -size, run.clocks.release(lanes))
            else:
                barrier.arrive(lanes, count, size, "OPTOUT" in options)
            if token != RZ and "RED" not in options:
                run.bank.set(token, lanes, lanes.lanes_beside(lanes).astype(np.int64) * ("TMASK" in options))
                run.bank.set(token + 1, lanes, int(before) >> 32)

    return arrive


def _test(site: Site, _plan: Plan) -> Act:
    """The register's top bit is the parity."""
    operation = site.operation
    answer, address = register_of(operation.operands[0]), half_of(operation, 1)

    def test(run: Run, threads: Threads, _when: Array | None) -> None:
        tops = run.terms.apply(read(0) >> 31, run.bank.operand(operation.operands[2], threads))
        phases, parities = run.unit(Phases), run.path.choose(site, tops)
        for barrier, lanes in phases.named(threads, address(run, threads, None)):
            for parity, askers in by_value(lanes, parities[lanes.rows_in(threads)]):
                phases.test(barrier, askers, parity, answer)

    return test


def _initialize(site: Site, plan: Plan) -> Act:
    address, word = half_of(site.operation, 1), register_of(site.operation.operands[2])
    forget = unfollowed(site, plan)

    def initialize(run: Run, threads: Threads, _when: Array | None) -> None:
        for _, thread in leaders(threads).split(1):
            place, low, high = run.path.choose(
                site, np.append(address(run, thread, None), run.bank.words(word, 2, thread))
            ).tolist()
            run.unit(Phases).initialize(thread, place, high << 32 | low)
        forget(run, threads, None)

    return initialize


def _invalidate(site: Site, _plan: Plan) -> Act:
    address = half_of(site.operation, 0)

    def invalidate(run: Run, threads: Threads, _when: Array | None) -> None:
        for _, warp in threads.split(WARP):
            for place, lanes in by_value(warp, run.path.choose(site, address(run, warp, None))):
                run.unit(Phases).invalidate(lanes, place)

    return invalidate


def _syncs(site: Site, plan: Plan) -> Act:
    if site.operation.modifiers[:2] == ("CCTL", "IV"):
        return _invalidate(site, plan)
    preparers: dict[str, Preparer] = {"ARRIVE": _arrive, "PHASECHK": _test, "EXCH": _initialize}
    return preparers.get(site.operation.modifiers[0], unfollowed)(site, plan)


def _arrive_after_copies(site: Site, _plan: Plan) -> Act:
    """Once its cp.async copies have landed, each thread arrives or delivers the byte that it announced."""
    arrives = modifiers_of(site.operation, "ARVCNT TRANSCNT", "LDGSTSBAR 64") == ("ARVCNT",)
    address = half_of(site.operation, 0)

    def issue(run: Run, threads: Threads, _when: Array | None) -> None:
        for barrier, lanes in run.unit(Phases).named(threads, address(run, threads, None)):
            vector = run.clocks.release(lanes)
            run.clocks.plane(vector, Plane.COPIED)[lanes.index] = run.clocks.now
            if arrives:
                barrier.arrive(lanes, lanes.count, 0, later=vector)
            else:
                barrier.deliver(lanes, lanes.count, vector)

    return issue


PREPARERS: dict[str, Preparer] = {"SYNCS": _syncs, "ARRIVES": _arrive_after_copies}
