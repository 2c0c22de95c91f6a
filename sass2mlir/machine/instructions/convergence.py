"""Where the fragments of a warp meet again: convergence barriers, and WARPSYNC.

Each thread holds its own copy of a convergence barrier: the mask of the lanes that set it up together.
"""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from sass2mlir.isa.operation import Kind
from sass2mlir.isa.registers import FILE_OF, RZ, File, Register
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.errors import NoMeaningError
from sass2mlir.machine.instructions.branches import scatter
from sass2mlir.machine.instructions.operands import modifiers_of, register_of, satisfying
from sass2mlir.machine.observer import Signal
from sass2mlir.machine.site import Handler, Preparer, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import ALL_LANES, NOBODY, WARP, Threads

_Kind: TypeAlias = Register | str  # a convergence barrier, or the modifier of a WARPSYNC
_HALVES = ("Rpc.LO", "Rpc.HI")


@dataclass
class _Meeting:
    """Threads that wait for the other lanes of a mask, at a convergence barrier or one kind of WARPSYNC."""

    masks: Array  # by thread
    waiting: Threads = NOBODY


@dataclass
class _Meetings:
    machine: Machine
    by_kind: dict[_Kind, _Meeting] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.machine.scheduler.exit_watchers.append(self.review)
        self.onward = np.zeros(self.machine.registers.threads, np.int64)  # where a collective returns to

    def is_complete(self, threads: Threads, masks: Array) -> bool:
        """Whether nobody that they would wait for is missing."""
        absent = self.machine.scheduler.live - threads
        return not absent or not (absent.lanes_beside(threads) & masks).any()

    def join(self, kind: _Kind, threads: Threads, masks: Array) -> None:
        if kind not in self.by_kind:
            self.by_kind[kind] = _Meeting(np.zeros(self.machine.registers.threads, np.uint32))
        meeting = self.by_kind[kind]
        meeting.masks[threads.index] = masks
        meeting.waiting |= threads

        def leave(leaving: Threads) -> None:
            stragglers = leaving & meeting.waiting
            meeting.waiting -= leaving
            if stragglers and isinstance(kind, Register):  # after a time-out nobody waits for them
                self.withdraw(kind, stragglers)

        def reason(waiting: Threads) -> str:
            absent = (self.machine.scheduler.live - meeting.waiting).lanes_beside(waiting)[0]
            if missing := meeting.masks[waiting.first] & absent:
                return f"the lanes {missing:#010x} of their warp"
            return "the other lanes of their warp, which wait apart from them"

        self.machine.scheduler.block(threads, reason, then=leave, may_time_out=isinstance(kind, Register))
        self._open(kind, threads.whole_warps)

    def withdraw(self, barrier: Register, threads: Threads) -> None:
        """Take these threads out of the barrier that they share with others."""
        machine = self.machine
        others = threads.whole_warps & machine.scheduler.live
        masks = machine.registers.read(barrier, others) & ~threads.lanes_beside(others)
        masks[(threads & others).rows_in(others)] = 0
        machine.assign(barrier, others, masks)
        if barrier in self.by_kind:
            self.by_kind[barrier].masks[others.index] = masks
            self._open(barrier, others)

    def review(self) -> None:
        for kind, meeting in self.by_kind.items():
            self._open(kind, meeting.waiting)

    def _open(self, kind: _Kind, among: Threads) -> None:
        """Those go on whose lanes all wait under the same mask. Masks tell a recursion's depths apart."""
        meeting, scheduler = self.by_kind[kind], self.machine.scheduler
        if not (waiting := meeting.waiting & among):
            return
        masks, lanes = meeting.masks[waiting.index], waiting.ids % WARP
        _, groups = np.unique(waiting.ids // WARP << WARP | masks, return_inverse=True)
        present = np.bincount(groups, 1 << lanes).astype(np.uint32)[groups]
        complete = masks & scheduler.live.lanes_beside(waiting) & ~present == 0
        ready = waiting.where(complete)
        meeting.waiting -= ready
        if kind in ("COLLECTIVE", "EXCLUSIVE"):
            for group in np.unique(groups[complete]):
                self._release(kind, waiting.where(groups == group))
        elif ready:
            self._release(kind, ready)

    def _release(self, kind: _Kind, threads: Threads) -> None:
        """Threads may come from several copies of a collective. As on the H100, they all run one copy."""
        scheduler = self.machine.scheduler
        latest = next(wait for wait in reversed(scheduler.waits) if wait.threads & threads.bits)
        if not isinstance(kind, Register):
            self.machine.signal(threads, Signal.PASS, "warp")
        scheduler.wake(threads, latest.site.next if kind == "COLLECTIVE" else None)


def _set_up(site: Site) -> Handler:
    predicate, barrier, _ = site.operation.operands

    def set_up(machine: Machine, threads: Threads) -> None:
        if threads := satisfying(machine, threads, predicate):
            machine.assign(register_of(barrier), threads, threads.lanes_beside(threads))

    return set_up


def _reconverge(site: Site) -> Handler:
    predicate, barrier = site.operation.operands

    def reconverge(machine: Machine, threads: Threads) -> None:
        if threads := satisfying(machine, threads, predicate):
            masks, meetings = machine.steering(register_of(barrier), threads), machine.unit(_Meetings)
            if not meetings.is_complete(threads, masks):
                meetings.join(register_of(barrier), threads, masks)

    return reconverge


def _break(site: Site) -> Handler:
    predicate, barrier = site.operation.operands

    def leave(machine: Machine, threads: Threads) -> None:
        if threads := satisfying(machine, threads, predicate):
            machine.unit(_Meetings).withdraw(register_of(barrier), threads)

    return leave


def _move_barrier(site: Site) -> Handler:
    clears = "CLEAR" in modifiers_of(site.operation, "CLEAR", "32")
    if any(o.kind is not Kind.REGISTER for o in site.operation.operands):
        raise NoMeaningError
    target, source = map(register_of, site.operation.operands)
    if {FILE_OF[target], FILE_OF[source]} != {File.R, File.B}:
        raise NoMeaningError

    def move(machine: Machine, threads: Threads) -> None:
        if target != RZ:
            cells = machine.registers.cells
            machine.move(threads, cells(source, threads), cells(target, threads))
        if clears:
            machine.assign(source, threads, 0)

    return move


def _synchronize_warp(site: Site) -> Handler:
    kind = "".join(modifiers_of(site.operation, "COLLECTIVE EXCLUSIVE", "ALL"))
    predicate, *rest = site.operation.operands
    mask = next((operand for operand in rest if operand.kind is Kind.REGISTER), None)

    def synchronize(machine: Machine, threads: Threads) -> None:
        if not (threads := satisfying(machine, threads, predicate)):
            return
        masks = machine.operand(mask, threads) if mask else np.full(threads.count, ALL_LANES)
        meetings = machine.unit(_Meetings)
        machine.signal(threads, Signal.ARRIVE, "warp")
        if kind == "COLLECTIVE":
            meetings.onward[threads.index] = site.next + rest[-1].value
        if kind or not meetings.is_complete(threads, masks):
            machine.signal(threads, Signal.WAIT, "warp")
            meetings.join(kind, threads, masks)
        else:
            machine.signal(threads, Signal.PASS, "warp")

    return synchronize


def _end_collective(site: Site) -> Handler:
    def end(machine: Machine, threads: Threads) -> None:
        threads = satisfying(machine, threads, *site.operation.operands)
        scatter(machine, threads, machine.unit(_Meetings).onward[threads.index])

    return end


def _move_return_address(site: Site) -> Handler:
    """A call inside a collective saves and restores the place that the collective returns to."""
    target, source = site.operation.operands
    name, register = (target, source) if target.kind is Kind.NAME else (source, target)
    if name.marks[0] not in _HALVES or register.kind not in (Kind.REGISTER, Kind.INTEGER):
        raise NoMeaningError

    def move(machine: Machine, threads: Threads) -> None:
        half = machine.unit(_Meetings).onward.view(np.uint32)[_HALVES.index(name.marks[0]) :: 2]
        if name is target:
            half[threads.index] = machine.operand(source, threads)
        else:
            machine.assign(register_of(target), threads, half[threads.index])

    return move


def _give_way(site: Site) -> Handler:
    def give_way(machine: Machine, threads: Threads) -> None:
        machine.scheduler.give_way(satisfying(machine, threads, site.operation.operands[0]))

    return give_way


PREPARERS: dict[str, Preparer] = {
    "BSSY": _set_up,
    "BSYNC": _reconverge,
    "BREAK": _break,
    "BMOV": _move_barrier,
    "WARPSYNC": _synchronize_warp,
    "ENDCOLLECTIVE": _end_collective,
    "RPCMOV": _move_return_address,
    "YIELD": _give_way,
    "NANOSLEEP": _give_way,
}
