"""Both sides of a branch that data decides, each under its condition. Their registers merge at the join.

A loop runs as it is for a trip, or for many if it is unrolled. Then all that it writes becomes unknown, and
one more trip stands for all the others.
"""

from collections import Counter

import numpy as np

from sass2mlir.contracts.concurrency.findings import GiveUpError, Wish
from sass2mlir.contracts.concurrency.running.branches import pass_check, taken
from sass2mlir.contracts.concurrency.running.state import Region, Run
from sass2mlir.contracts.concurrency.symbolic.vague import VAGUE
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.registers import registers_in
from sass2mlir.kernel.transfers import Way
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.threads import NOBODY, Threads

_UNROLLED_TRIPS = 40
_MAX_DEPTH = 200


class Walk:
    def __init__(self, run: Run) -> None:
        self._run, self._plan, self._paths = run, run.plan, run.plan.paths
        self._outline = self._paths.outline
        self._forks: Counter[int] = Counter()  # by block, those under way

    def through(self, index: int, threads: Threads) -> None:
        """From a branch to its join."""
        run, site = self._run, self._run.machine.site
        run.region = Region(np.ones(run.machine.registers.threads, np.int64), Wish(index))
        try:
            self._fork(self._outline.block_of[index], threads)
        finally:
            run.region, run.machine.site = None, site

    def _walk(self, block: int, stop: int, threads: Threads) -> Threads:
        """Those that arrive. For the others, an earlier trip stands."""
        run, members = self._run, self._plan.slice.members
        while threads and block not in (stop, self._paths.end):
            for index in self._paths.indices(block):
                if index in members and not self._paths.is_jump(index):
                    run.program.perform(run, index, threads)
            last = self._outline.last(block)
            if last in members and block in self._outline.callees:
                threads = self._walk(self._outline.callees[block][0], self._paths.end, threads)
            if self._plan.is_check(last):
                pass_check(run, last, threads)
            if last not in members or not self._paths.is_branch(last):
                block = self._paths.join[block]
            elif len(sides := self._sides(block, threads)) == 1:
                block = sides[0][0]
            else:
                threads, block = self._fork(block, threads), self._paths.join[block]
        return threads

    def _fork(self, block: int, threads: Threads) -> Threads:
        run, outer, branch = self._run, self._run.region, self._outline.last(block)
        assert outer
        run.machine.site = run.program.site(branch)
        if self._forks.total() == _MAX_DEPTH:
            raise GiveUpError(f"the branches round {run.machine.site} nest too deeply", run.machine.site)
        join, live = self._paths.join[block], self._plan.slice.live
        written = self._written(block)
        needed = live[self._outline.spans[join][0]] if join != self._paths.end else self._plan.slice.returned
        is_unrolled, is_any_trip = Wish(branch, unrolls=True) in self._plan.granted, outer.is_any_trip
        sides = self._sides(block, threads)
        is_undecided = any((truths >> 32).any() for _, truths in sides)
        trips, allowed = self._forks[block], _UNROLLED_TRIPS if is_unrolled else 1
        if is_undecided and trips > allowed:
            return NOBODY
        if is_undecided and trips == allowed:
            is_any_trip, remedy = True, outer.remedy if is_unrolled else Wish(branch, unrolls=True)
            for register in registers_in(written & live[branch]):
                run.bank.set(register, threads, run.unfollowed(register, threads, remedy))
            sides = self._sides(block, threads)
        before = {
            register: run.bank.peek(register, threads)
            for register in registers_in(written & (live[branch] | needed))
        }
        merged = {register: before[register].copy() for register in registers_in(written & needed)}
        arrived = NOBODY
        self._forks[block] += is_undecided
        for successor, truths in sides:
            conditions, part = outer.conditions.copy(), threads.where(truths)
            if VAGUE not in truths:  # or else nothing there asks for them
                conditions[threads.index] = run.terms.both(conditions[threads.index], truths)
            run.region = Region(conditions, outer.remedy, is_any_trip)
            if part := self._walk(successor, join, part):
                rows = part.rows_in(threads)
                choices = np.where(np.isin(part.ids, arrived.ids), truths[rows], 1)
                for register, values in merged.items():
                    values[rows] = run.bank.select(choices, run.bank.peek(register, part), values[rows])
                arrived |= part
            self._restore(before, threads)
        self._forks[block] -= is_undecided
        run.region = outer
        self._restore(merged, threads)
        return arrived

    def _restore(self, registers: dict[int, Array], threads: Threads) -> None:
        for register, values in registers.items():
            self._run.bank.set(register, threads, values)

    def _written(self, block: int) -> int:
        mask = 0
        for index in self._plan.inside(block):
            mask |= self._plan.roles.writes(index)
        return mask

    def _sides(self, block: int, threads: Threads) -> list[tuple[int, Array]]:
        """Each successor that some thread may take, with the truths that it does."""
        run, outline, index = self._run, self._outline, self._outline.last(block)
        operation, transfer = self._plan.roles.operations[index], outline.transfers[index]
        if self._plan.only_computes(block) and run.bank.is_vague(operation.effects.reads, threads):
            return [(each, np.full(threads.count, VAGUE)) for each in self._paths.successors[block]]
        truths = taken(run, operation, threads) * ("DIV" not in operation.modifiers)  # lanes stay together
        sides = [(block + 1, run.terms.negated(truths))]
        if transfer.way is Way.TABLE and transfer.register is not None:
            targets = run.bank.get(transfer.register, threads)
            for each in outline.jumps[block]:
                is_there = run.terms.apply(read(0).equals(outline.spans[each][0] * WORD_BYTES), targets)
                sides.append((each, run.terms.both(truths, is_there)))
        else:
            sides.append((self._paths.end if transfer.way is Way.END else outline.jumps[block][0], truths))
        possible = [
            (each, truths) for each, truths in sides if each in self._paths.successors[block] and truths.any()
        ]
        return possible or [(self._paths.end, np.ones(threads.count, np.int64))]
