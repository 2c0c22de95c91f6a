"""The steps of a plan. What lies outside its slice is jumped over."""

import functools
from typing import NamedTuple

from sass2mlir.contracts.concurrency.findings import GiveUpError, Rule, Wish, index_of
from sass2mlir.contracts.concurrency.running import (
    blurring,
    collectives,
    copies,
    formulas,
    ordering,
    phases,
    products,
    transfers,
)
from sass2mlir.contracts.concurrency.running.branches import pass_check
from sass2mlir.contracts.concurrency.running.regions import Walk
from sass2mlir.contracts.concurrency.running.state import Act, Postponed, Preparer, Run
from sass2mlir.contracts.concurrency.running.timing import Timing
from sass2mlir.contracts.concurrency.slices.frames import Move
from sass2mlir.contracts.concurrency.slices.plan import Plan
from sass2mlir.contracts.concurrency.slices.roles import Role, calls_out, is_test
from sass2mlir.contracts.concurrency.symbolic.terms import Taint, is_open
from sass2mlir.contracts.concurrency.symbolic.vague import is_vague
from sass2mlir.isa.control import SCOREBOARDS
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.registers import registers_in
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.grid import Grid
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import Threads

MAX_STEPS = 1_000_000
_FAMILIES = (collectives, copies, ordering, phases, products, transfers)
_PREPARERS: dict[str, Preparer] = {
    opcode: each for family in _FAMILIES for opcode, each in family.PREPARERS.items()
}


class _Skip(NamedTuple):
    target: int | None  # None if the threads have nothing left to do
    awaited: int  # a mask of scoreboards


class Program:
    def __init__(self, plan: Plan, grid: Grid) -> None:
        self.plan, self._grid = plan, grid
        self.site, self._act = functools.cache(self._site), functools.cache(self._act_of)
        self._skip = functools.cache(self._skip_from)

    def step(self, run: Run) -> None:
        """For the threads that the scheduler has chosen."""
        scheduler, plan = run.machine.scheduler, self.plan
        index, threads = (scheduler.address - self._grid.entry) // WORD_BYTES, scheduler.running
        run.machine.site = site = self.site(index)
        if not plan.slice.runs(index):
            self._go(run, threads, self._skip(index))
            return
        _await(run, threads, site.control.wait)
        try:
            self.perform(run, index, threads)
        except Postponed:
            scheduler.jump(threads, scheduler.address)

    def perform(self, run: Run, index: int, threads: Threads) -> None:
        run.machine.site = site = self.site(index)
        run.clocks.now += 1
        run.steps += 1
        if run.steps > MAX_STEPS:
            raise GiveUpError(f"it is still running after {MAX_STEPS:,} steps", site)
        untimely = run.unit(Timing).before(index, threads) if run.bank.untimely else 0
        (self._jump if self.plan.paths.is_jump(index) else self._operate)(run, index, threads)
        if untimely:
            run.unit(Timing).after(index, untimely)

    def _operate(self, run: Run, index: int, threads: Threads) -> None:
        site, role, when = self.site(index), self.plan.roles.of[index], None
        is_blurred = blurring.is_blurred(run, index, threads)
        if is_blurred and run.bank.is_open(site.operation.guard.registers, threads):
            blurring.blur(run, index, threads, is_sure=False)
            return
        if site.operation.guarded:
            truths = run.path.known(run.bank.operand(site.operation.guard, threads))
            if is_open(truths) and self._must_decide(run, index, truths):
                if role is Role.PROTOCOL and run.path.taint(truths) & run.noticed & ~Taint.TRIPS:
                    run.at_a_choice(run)
                truths = run.path.choose(site, run.bank.operand(site.operation.guard, threads))
            threads, when = threads.where(truths), truths[truths != 0] if is_open(truths) else None
        if not threads:
            return
        is_met = index in self.plan.roles.collective and site.operation.opcode not in ordering.PREPARERS
        if role in (Role.CONVERGENCE, Role.ORDER) and (run.region or when is not None):
            if role is Role.ORDER:
                run.reporter.skipped.add(run.region.remedy if run.region else Wish(index))
            if not is_met:
                return
        elif is_met:
            ordering.meet(run, threads)
        if is_blurred:
            blurring.blur(run, index, threads, is_sure=True)
        elif not is_met or index in self.plan.slice.fruitful:
            self._act(index)(run, threads, when)
        if role >= Role.ACCESS and "SYNCS" in self.plan.roles.opcodes and not is_test(site.operation):
            run.unit(phases.Phases).move_on(threads)
        if role is Role.PROTOCOL:
            run.clocks.stir()

    def _must_decide(self, run: Run, index: int, truths: Array) -> bool:
        plan, role = self.plan, self.plan.roles.of[index]
        if (
            plan.decides_all
            or role is Role.PROTOCOL
            or plan.roles.operations[index].opcode in collectives.PREPARERS
        ):
            return True
        is_wished = role is Role.ORDER or plan.roles.operations[index].opcode.endswith("SM")
        return not run.path.taint(truths) & Taint.FREE or (is_wished and Wish(index) in plan.granted)

    def _jump(self, run: Run, index: int, threads: Threads) -> None:
        site, paths = self.site(index), self.plan.paths
        if self.plan.is_check(index):
            pass_check(run, index, threads)
            self._go(run, threads, self._past(paths.outline.block_of[index]))
            return
        if run.bank.is_open(site.operation.effects.reads, threads):
            taint = 0
            for register in site.operation.effects.reads:
                values = run.bank.peek(register, threads)
                taint |= run.path.taint(values) | Taint.FREE * is_vague(values)
            if taint & Taint.FREE and self.plan.may_go_both_ways(index):
                Walk(run).through(index, threads)
                self._go(run, threads, self._past(paths.outline.block_of[index]))
                return
            if taint & run.noticed:
                run.at_a_choice(run)
        if site.operation.guarded:
            run.bank.settle(site, site.operation.guard.registers, threads)
            threads = threads.where(run.bank.operand(site.operation.guard, threads))
        if threads:
            self._act(index)(run, threads, None)

    def _go(self, run: Run, threads: Threads, skip: _Skip) -> None:
        run.trusted.add(Rule.SKIPPED_CODE)
        _await(run, threads, skip.awaited)
        if skip.target is None:
            run.machine.scheduler.exit(threads)
        else:
            run.machine.scheduler.jump(threads, self._grid.entry + skip.target * WORD_BYTES)

    def _site(self, index: int) -> Site:
        module = self._grid.module
        return module.linked(module.site_at(self._grid.entry + index * WORD_BYTES))

    def _act_of(self, index: int) -> Act:
        site, plan = self.site(index), self.plan
        if calls_out(site.operation):
            return _serve
        if index in plan.roles.spills:
            return functools.partial(_move, plan.roles.spills[index])
        if site.operation.opcode in _PREPARERS:
            return _PREPARERS[site.operation.opcode](site, plan)
        is_emulated = plan.paths.is_jump(index) or site.operation.opcode in ("LEPC", "ULEPC")
        if is_emulated or plan.roles.converges(index):
            return collectives.emulated(site, plan)
        return formulas.prepare(site, plan)

    def _past(self, block: int) -> _Skip:
        paths = self.plan.paths
        join = paths.join[block]
        return _Skip(None if join == paths.end else paths.outline.spans[join][0], paths.awaited(block))

    def _skip_from(self, index: int) -> _Skip:
        """Within its block, or to the join of that: where threads part, the scheduler sees them in order."""
        plan, awaited = self.plan, 0
        block = plan.paths.outline.block_of[index]
        for each in range(index, plan.paths.indices(block).stop):
            if plan.slice.runs(each):
                return _Skip(each, awaited)
            awaited |= plan.paths.waits[each]
        onward = self._past(block)
        return _Skip(onward.target, awaited | onward.awaited)


def _move(move: Move, run: Run, threads: Threads, when: Array | None) -> None:
    for target, source in zip(*move, strict=True):
        run.bank.set(target, threads, run.bank.peek(source, threads), when)


def _serve(run: Run, threads: Threads, _when: Array | None) -> None:
    """printf, malloc and their like. Only their results can matter."""
    for register in registers_in(run.plan.roles.writes(index_of(run.machine.site))):
        run.bank.set(register, threads, run.unfollowed(register, threads))


def _await(run: Run, threads: Threads, mask: int) -> None:
    for board in range(SCOREBOARDS) if mask and run.flights.boards else ():
        if mask >> board & 1:
            run.flights.wait(threads, board)
