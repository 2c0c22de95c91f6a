"""The instructions that set, arrive on and test mbarriers."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import RZ, URZ
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.backlog import Work
from sass2mlir.machine.errors import NoMeaningError
from sass2mlir.machine.hopper.mbarrier import SIZE, Mbarrier, by_value, leader
from sass2mlir.machine.instructions import copies
from sass2mlir.machine.instructions.operands import address_reader, modifiers_of, register_of
from sass2mlir.machine.memory import Cells, is_uniform
from sass2mlir.machine.observer import Signal
from sass2mlir.machine.site import Handler, Preparer, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import WARP, Threads

# The arrivals and the bytes announced, as a constant and a multiple of the register each.
_COUNTS = {
    "": ((1, 0), (0, 1)),
    "A1T0": ((1, 0), (0, 0)),
    "ART0": ((0, 1), (0, 0)),
    "A0T1": ((0, 0), (1, 0)),
    "A0TR": ((0, 0), (0, 1)),
    "A0TX": ((0, 0), (0, -1)),
}


def _barriers(machine: Machine, threads: Threads, offsets: Array) -> Iterator[tuple[Mbarrier, Threads]]:
    """Warp by warp: the lanes of one that name the same barrier act as one."""
    for _, warp in threads.split(WARP):
        for offset, lanes in by_value(warp, offsets[warp.rows_in(threads)]):
            yield Mbarrier(machine, offset), lanes


def arrival_of(operation: Operation) -> tuple[tuple[str, ...], tuple[tuple[int, int], ...]]:
    """Its options, and its row of the table of counts."""
    options = modifiers_of(operation, " ".join(("RED TMASK OPTOUT", *_COUNTS)), "ARRIVE TRANS64")
    return options, _COUNTS[next((each for each in options if each in _COUNTS), "")]


def _arrive(operation: Operation) -> Handler:
    options, terms = arrival_of(operation)
    token, address = register_of(operation.operands[0]), address_reader(operation, 1)
    drops, is_remote = "OPTOUT" in options, "RED" in options

    def arrive(machine: Machine, threads: Threads) -> None:
        locate = machine.shared.locate_in_cluster if is_remote else machine.shared.locate
        offsets = locate(threads, address(machine, threads), SIZE)
        counts = machine.operand(operation.operands[2], threads)
        arrivals, announced = (constant + factor * counts for constant, factor in terms)
        for barrier, lanes in _barriers(machine, threads, offsets):
            rows = lanes.rows_in(threads)
            before = barrier.arrive(lanes, arrivals[rows], announced[rows], drops)
            if token != RZ and not is_remote:
                machine.assign(token, lanes, lanes.lanes_beside(lanes) if "TMASK" in options else 0)
                machine.assign(token + 1, lanes, int(before) >> 32)

    return arrive


class _Question(NamedTuple):
    """Whether the barrier's phase of this parity has ended."""

    barrier: Mbarrier
    parity: int
    lanes: Threads

    @property
    def is_met(self) -> bool:
        return self.barrier.phase != self.parity


def _test(operation: Operation) -> Handler:
    """The register's top bit is the parity."""
    suspends = bool(modifiers_of(operation, "TRYWAIT", "PHASECHK TRANS64"))
    answer, address = register_of(operation.operands[0]), address_reader(operation, 1)

    def reply(machine: Machine, questions: list[_Question], _: Threads) -> None:
        for barrier, parity, lanes in questions:
            if has_ended := barrier.read(lanes).phase != parity:
                barrier.signal(lanes, Signal.PASS, parity)
            machine.assign(answer, lanes, has_ended)

    def test(machine: Machine, threads: Threads) -> None:
        offsets = machine.shared.locate(threads, address(machine, threads), SIZE)
        keys = 2 * offsets + (machine.operand(operation.operands[2], threads) >> 31)
        for _, warp in threads.split(WARP):
            asked = by_value(warp, keys[warp.rows_in(threads)])
            questions = [_Question(Mbarrier(machine, key >> 1), key & 1, lanes) for key, lanes in asked]
            unmet = [question for question in questions if not question.is_met]
            if unmet and suspends:
                _suspend(machine, warp, unmet, partial(reply, machine, questions))
                continue
            reply(machine, questions, warp)
            if unmet:
                machine.scheduler.give_way(warp)

    return test


def _suspend(machine: Machine, warp: Threads, unmet: list[_Question], then: Work) -> None:
    for barrier, parity, lanes in unmet:
        barrier.signal(lanes, Signal.WAIT, parity)
    first = unmet[0].barrier
    machine.scheduler.block(
        warp,
        reason=lambda _: f"{first}, which is {first.read(warp)}",
        until=lambda: any(question.is_met for question in unmet),
        then=then,
        may_time_out=True,
    )


def _load_or_exchange(operation: Operation) -> Handler:
    """An exchange is how a barrier is initialized: the kernel computes its word."""
    exchanges = bool(modifiers_of(operation, "EXCH", "LD 64"))
    target, address = register_of(operation.operands[0]), address_reader(operation, 1)

    def access(machine: Machine, threads: Threads) -> None:
        for _, warp in threads.split(WARP):
            lanes = warp.whole_warps if is_uniform(target) else warp
            offsets = machine.shared.locate(lanes, address(machine, lanes), SIZE)
            words = Cells.run(machine.shared, offsets, SIZE)
            old = None if target in (RZ, URZ) else machine.inspect(lanes, words)
            if exchanges:
                new = machine.registers.cells(register_of(operation.operands[2]), leader(warp), 2)
                machine.move(leader(warp), new, words.at(np.s_[:1]))
            if old is not None:
                machine.fill(lanes, machine.registers.cells(target, lanes, 2), old)

    return access


def _syncs(site: Site) -> Handler:
    operation = site.operation
    if operation.modifiers[0] == "CCTL":  # of the barriers' cache, which the emulator does without
        return lambda *_: None
    preparers = {"ARRIVE": _arrive, "PHASECHK": _test, "EXCH": _load_or_exchange, "LD": _load_or_exchange}
    return preparers[operation.modifiers[0]](operation)


def _arrive_after_copies(site: Site) -> Handler:
    """Each thread arrives, or delivers the byte that it has announced, once its LDGSTS are done."""
    kind = modifiers_of(site.operation, "ARVCNT TRANSCNT", "LDGSTSBAR 64")
    if not kind:
        raise NoMeaningError("ARRIVES with no count")
    address = address_reader(site.operation, 0)
    counts = (1, 0) if "ARVCNT" in kind else (0, -1)

    def issue(machine: Machine, threads: Threads) -> None:
        offsets, backlog = machine.shared.locate(threads, address(machine, threads), SIZE), machine.backlog

        def arrive(_: Threads) -> None:
            for barrier, lanes in _barriers(machine, threads, offsets):
                arrivals, announced = (np.full(lanes.count, count) for count in counts)
                barrier.arrive(lanes, arrivals, announced)

        backlog.defer(threads, partial(backlog.complete, stream=copies.STREAM, end=backlog.issued))
        backlog.defer(threads, arrive)

    return issue


PREPARERS: dict[str, Preparer] = {"SYNCS": _syncs, "ARRIVES": _arrive_after_copies}
