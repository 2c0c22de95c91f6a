"""All that one execution keeps."""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias, TypeVar, cast

import numpy as np

from sass2mlir.contracts.concurrency.findings import FLOATS, Rule, Wish
from sass2mlir.contracts.concurrency.ledger import Ledger
from sass2mlir.contracts.concurrency.order.clocks import Clocks
from sass2mlir.contracts.concurrency.order.flights import Flights
from sass2mlir.contracts.concurrency.order.history import History
from sass2mlir.contracts.concurrency.order.lifetimes import Lifetimes
from sass2mlir.contracts.concurrency.reporting import Reporter
from sass2mlir.contracts.concurrency.running.values import Bank
from sass2mlir.contracts.concurrency.setting import Setting
from sass2mlir.contracts.concurrency.slices.plan import Plan
from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.contracts.concurrency.symbolic.inputs import Inputs
from sass2mlir.contracts.concurrency.symbolic.spans import Spans
from sass2mlir.contracts.concurrency.symbolic.stored import Stored
from sass2mlir.contracts.concurrency.symbolic.terms import Symbol, Taint
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.registers import File
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.site import Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads

if TYPE_CHECKING:
    from sass2mlir.contracts.concurrency.running.program import Program


class Unit(Protocol):
    def summarize(self, summary: Summary) -> None: ...


_Unit = TypeVar("_Unit", bound=Unit)


class Context(NamedTuple):
    """What the executions of one search share."""

    setting: Setting
    program: "Program"
    inputs: Inputs
    spans: Spans
    trusted: set[Rule]
    unaliased: range | None


class Region(NamedTuple):
    """Code under a branch that is not decided."""

    conditions: Array  # by thread of the machine
    remedy: Wish
    is_any_trip: bool = False  # of a loop in it


class Postponed(Exception):
    """From `at_a_choice`: the running threads come back to this instruction after the others' turn."""


class Run:
    def __init__(self, context: Context, reporter: Reporter) -> None:
        self.setting, self.program, self.inputs, self.spans, self.trusted, unaliased = context
        self.plan, self.reporter = self.program.plan, reporter
        reporter.ignores_checks = bool(self.plan.paths.checks) and not self.plan.follows_checks
        self.path, self.terms = reporter.path, reporter.terms
        self.machine = machine = Machine(self.setting.grid, next(self.setting.grid.clusters()))
        self.bank = Bank(machine.registers, self.plan.roles.slot_count, self.path, self._name_vague)
        self.clocks = Clocks(machine.registers.threads, len(machine.blocks))
        self.flights = Flights(self.clocks)
        self.history = History(machine, self.clocks, reporter, self.plan.has_async_proxy)
        self.lifetimes = Lifetimes(machine, self.clocks, reporter)
        self.ledger = Ledger(machine, reporter, unaliased)
        reporter.trail.follow(machine, lambda: self.clocks.now)
        self.shared = self._stored(len(machine.shared.data)) if self.plan.follows_shared else None
        self.local = self._stored(len(machine.local.data)) if self.plan.follows_local else None
        self.region: Region | None = None
        self.at_a_choice: Callable[[Run], None] = lambda _: None
        self.noticed = Taint.FREE | Taint.TRIPS  # the choices before which that is called
        self.steps = 0
        self._units: dict[object, Unit] = {}
        self._serials = itertools.count(1)

    def unit(self, kind: "Callable[[Run], _Unit]") -> _Unit:
        """The state that one family of instructions keeps, made on first use."""
        if kind not in self._units:
            self._units[kind] = kind(self)
        return cast(_Unit, self._units[kind])

    def conditions(self, threads: Threads, when: Array | None) -> Array | None:
        """Under which each of them executes an instruction with this guard. None if they all do."""
        if self.region is None:
            return when
        truths = self.region.conditions[threads.index]
        truths = self.path.known(truths if when is None else self.terms.both(truths, when))
        return None if (truths == 1).all() else truths.copy()

    def fresh(self, is_loose: bool = True, remedies: frozenset[Wish] = frozenset()) -> int:
        """A symbol for a value that the instruction at work gets. Each replay makes the same ones."""
        taint, name = (
            Taint.FREE | Taint.FRESH | Taint.LOOSE * is_loose,
            f"a result of {self.machine.site.offset:#06x}",
        )
        return self.terms.symbol(Symbol(name, next(self._serials), taint, remedies=remedies))

    def forget_symbols(self) -> None:
        """The state holds none of those that `fresh` has made, so it may make the same ones again."""
        self._serials = itertools.count(1)

    def unfollowed(self, register: int, threads: Threads, *remedies: Wish) -> Array:
        """For each thread, any value that the register can hold."""
        symbols = np.array([self.fresh(True, frozenset(remedies)) for _ in range(threads.count)])
        return self.terms.lowest_bits(symbols) if File.P.first <= register < File.B.first else symbols

    def summary(self) -> Summary:
        machine, summary = self.machine, Summary(self._observers(), self.clocks.sources)
        for bits, address, waits in sorted(machine.scheduler.places()):
            index, threads = (address - machine.grid.entry) // WORD_BYTES, Threads.of(bits)
            barriers = machine.registers.values[File.B.first :, threads.index]
            summary.add(bits, index, waits, barriers.tobytes())
            live = self.plan.slice.live[index] | self.plan.slice.live[index + waits]
            self.bank.summarize(summary, live & ~File.B.mask, threads)
        self.clocks.summarize(summary, machine.scheduler.live)
        parts: tuple[Unit, ...] = (self.flights, self.history, self.lifetimes, self.ledger)
        for part in (*parts, *filter(None, (self.shared, self.local)), *self._units.values()):
            part.summarize(summary)
        return summary

    def is_spent(self, address: int) -> bool:
        """Whether threads there only wait to exit, as the other lanes of a producer's warp do."""
        paths = self.plan.paths
        return paths.is_spent(paths.outline.block_of[(address - self.machine.grid.entry) // WORD_BYTES])

    def _observers(self) -> Threads:
        places = self.machine.scheduler.places()
        return Threads.of(sum({threads for threads, address, _ in places if not self.is_spent(address)}))

    def _name_vague(self, register: int, threads: Threads) -> Array:
        return self.unfollowed(register, threads, FLOATS)

    def _stored(self, size: int) -> Stored:
        return Stored(size, self.terms, self.fresh)


# Runs an instruction for the threads whose guard may hold. The array is that guard, unless it is decided.
Act: TypeAlias = Callable[[Run, Threads, Array | None], None]
Preparer: TypeAlias = Callable[[Site, Plan], Act]
