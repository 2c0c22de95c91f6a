"""The synchronization that the emulator carries out, and whose signals build the order of events."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from sass2mlir.contracts.concurrency.findings import Contract, Rule, index_of
from sass2mlir.contracts.concurrency.naming import who
from sass2mlir.contracts.concurrency.order.clocks import Plane
from sass2mlir.contracts.concurrency.order.events import Event
from sass2mlir.contracts.concurrency.order.named import NamedBarriers
from sass2mlir.contracts.concurrency.order.pools import Pools
from sass2mlir.contracts.concurrency.order.rounds import Rounds
from sass2mlir.contracts.concurrency.running.state import Run
from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.contracts.verdict import Action
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.hopper.mbarrier import by_value
from sass2mlir.machine.hopper.wgmma import WARPGROUP
from sass2mlir.machine.observer import Observer, Signal
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import ALL_LANES, WARP, Threads

_ACTIONS = {Signal.ARRIVE: Action.ARRIVES, Signal.WAIT: Action.WAITS, Signal.PASS: Action.PASSES}
_SUBJECTS = {"named": "barrier {1}", "cluster": "the cluster's barrier", "wgmma": "wgmma group {1}"}


class Barriers(Observer):
    def __init__(self, run: Run) -> None:
        self._run, self._machine, self._clocks = run, run.machine, run.clocks
        self._named = NamedBarriers(run.machine, run.clocks, run.lifetimes, run.reporter)
        self._rounds: dict[Hashable, Rounds] = {}
        self._gathering: dict[int, Event] = {}  # by warp, the first of its lanes at a named barrier
        self.pools = Pools(run.clocks, run.reporter.log)
        self.lane_masks = np.full(run.clocks.threads, ALL_LANES)  # of each thread's latest WARPSYNC
        self.votes = np.zeros(run.clocks.threads, np.int64)  # of its latest barrier, if B2R matters

    def synchronize(self, threads: Threads, signal: Signal, barrier: Any) -> None:
        kind, *name = barrier
        if signal in _ACTIONS and kind in _SUBJECTS:
            self._note(threads, _ACTIONS[signal], _SUBJECTS[kind].format(*name))
        if kind == "named":
            self._on_named(threads, signal, *name)
        elif kind == "warp" and signal is Signal.PASS:
            self.join(threads, self.lane_masks[threads.index])
        elif kind == "cluster":
            self._on_cluster(threads, signal)
        elif kind == "wgmma":
            self._on_group(threads, signal, *name)
        elif kind == "pool":
            self.pools.resize(Event(self._machine.site, threads, self._clocks.now), *name)

    def join(self, threads: Threads, masks: Array) -> None:
        """The lanes of each warp that name one mask."""
        for _, lanes in by_value(threads, masks):
            self._clocks.join(lanes)

    def summarize(self, summary: Summary) -> None:
        self._named.summarize(summary)
        self.pools.summarize(summary)
        for name, rounds in self._rounds.items():
            summary.add(name)
            rounds.summarize(summary, self._machine.scheduler.live)
        summary.add(
            *((warp, each.site.offset, each.threads) for warp, each in sorted(self._gathering.items()))
        )
        summary.hold(self.votes)

    def _note(self, threads: Threads, action: Action, subject: str) -> None:
        """Those that wait pass at their own instruction, and not at the one that lets them."""
        trail = self._run.reporter.trail
        for wait in self._machine.scheduler.waits if action is Action.PASSES else ():
            if woken := threads & Threads.of(wait.threads):
                trail.note(woken, action, subject, wait.site)
                threads -= woken
        if threads:
            trail.note(threads, action, subject)

    def _on_named(self, threads: Threads, signal: Signal, block: int, number: int, count: int = 0) -> None:
        if signal is Signal.ARRIVE:
            self._gather(threads, number)
        elif signal is Signal.COUNT:
            for warp, lanes in threads.split(WARP):
                self._named.count(lanes, self._gathered(warp, lanes), block, number, count)
        elif signal is Signal.PASS:
            for wait in self._machine.scheduler.waits:
                self._run.ledger.passed(threads & Threads.of(wait.threads), wait.site, self._clocks.now)
            self._named.open(threads, block, number, self._run.plan.roles.may_wait_for(number))
            if self._run.plan.follows_votes:
                self.votes[threads.index] = self._run.fresh()

    def _gather(self, lanes: Threads, number: int) -> None:
        machine, site, gathered = self._machine, self._machine.site, self._run.plan.roles.gathered
        first = self._gathering.setdefault(lanes.first // WARP, Event(site, lanes, 0))
        if first.site.offset != site.offset and not {index_of(first.site), index_of(site)} <= gathered:
            text = (
                f"the lanes of one warp reach the aligned barrier {number} at two instructions: "
                f"{who(machine, first.threads)} at {first.site}, and {who(machine, lanes)} at {site}"
            )
            self._run.reporter.fault(Contract.BARRIERS, text, first.site, site)

    def _gathered(self, warp: int, lanes: Threads) -> Site:
        """Where the warp has arrived. Its other lanes have exited, and must not have gone round that."""
        plan, site = self._run.plan, self._gathering.pop(warp).site
        exits = self._run.lifetimes.exits.get(warp, ()) if index_of(site) not in plan.roles.gathered else ()
        if any(plan.paths.rejoins(each, index_of(site)) for each in exits):
            text = f"of their warp, only {who(self._machine, lanes)} reach the aligned barrier at {site}"
            self._run.reporter.fault(Contract.BARRIERS, f"{text}: the others go round it", site)
        return site

    def _on_cluster(self, warp: Threads, signal: Signal) -> None:
        everyone, live = Threads.span(0, self._machine.registers.threads), self._machine.scheduler.live
        rounds = self._rounds.setdefault("cluster", Rounds(self._clocks, everyone))
        if signal is Signal.ARRIVE:
            if rounds.arrivals[warp.first // WARP] > rounds.passes[warp.first // WARP]:
                site, threads = self._machine.site, who(self._machine, warp)
                text = f"at {site}, {threads} arrive at the cluster's barrier again with no wait"
                self._run.reporter.fault(Contract.BARRIERS, text, site)
            rounds.arrive(warp, self._clocks.release(warp))
        elif signal is Signal.PASS:
            self._run.ledger.passed(warp, self._machine.site, self._clocks.now)
            rounds.leave(warp, rounds.passes[warp.first // WARP] + 1, live)
            silent = (
                lanes
                for number, lanes in (everyone - live.whole_warps).split(WARP)
                if rounds.arrivals[number] < rounds.passes[warp.first // WARP]
            )
            if departed := Threads.of(sum(lanes.bits for lanes in silent)):
                self._clocks.acquire(warp, self._run.lifetimes.with_departed(self._clocks.blank(), departed))

    def _on_group(self, warp: Threads, signal: Signal, first: int, group: int) -> None:
        rounds = self._rounds.setdefault(
            first, Rounds(self._clocks, Threads.span(first * WARP, WARPGROUP * WARP))
        )
        if signal is Signal.ARRIVE:
            vector = self._clocks.release(warp)
            self._clocks.plane(vector, Plane.MULTIPLIED)[warp.index] = self._clocks.now
            rounds.arrive(warp, vector)
        elif signal is Signal.PASS:
            self._run.trusted.add(Rule.WARPGROUP)
            rounds.leave(warp, group, self._machine.scheduler.live)
