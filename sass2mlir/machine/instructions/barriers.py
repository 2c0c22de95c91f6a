"""A block's sixteen named barriers. They count warps, and a warp arrives once all its live threads have."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from sass2mlir.isa.operation import Kind
from sass2mlir.machine.errors import FaultError, NoMeaningError
from sass2mlir.machine.instructions.operands import modifiers_of, register_of
from sass2mlir.machine.observer import Signal
from sass2mlir.machine.site import Handler, Preparer, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import ALL_LANES, NOBODY, WARP, Threads, whole_warps

_NUMBER_MASK, _COUNT_MASK = 0xF, 0xFFF
_REDUCTIONS = ("POPC", "AND", "OR")


@dataclass(slots=True)
class _Barrier:
    count: int = 0  # of threads; 0 stands for all that are left
    gathering: int = 0  # threads that have come, and whose warp has not
    warps: int = 0  # how many have arrived
    members: int = 0  # their threads
    waiting: int = 0
    agreeing: int = 0  # the threads whose predicate holds


@dataclass
class _Barriers:
    machine: Machine
    by_name: defaultdict[tuple[int, int], _Barrier] = field(default_factory=lambda: defaultdict(_Barrier))

    def __post_init__(self) -> None:
        self.machine.scheduler.exit_watchers.append(self._review)
        # Of each thread's latest barrier: the ayes and the voters, and what B2R is to make of them.
        self.votes = np.zeros((2, self.machine.registers.threads), np.uint32)
        self.reductions = np.zeros(self.machine.registers.threads, np.uint8)

    def arrive(
        self, threads: Threads, numbers: list[int], counts: list[int], waits: bool, ayes: Threads
    ) -> None:
        """With a number and a count for each warp."""
        machine, released = self.machine, 0
        if waits:
            machine.scheduler.block(threads, self._reason)
        for warp, number, count in zip(
            (threads.ids[threads.warp_starts] // WARP).tolist(), numbers, counts, strict=True
        ):
            name, bits = (
                (warp * WARP // machine.block_threads, number),
                threads.bits & ALL_LANES << warp * WARP,
            )
            if count % WARP:
                raise FaultError(
                    f"barrier {number} is given the count {count}, which is no multiple of {WARP}",
                    warp * WARP,
                )
            barrier = self.by_name[name]
            barrier.count = count
            barrier.gathering |= bits
            barrier.waiting |= bits * waits
            barrier.agreeing |= bits & ayes.bits
            if machine.observer:
                for signal in (Signal.ARRIVE, Signal.WAIT)[: 1 + waits]:
                    machine.signal(Threads.of(bits), signal, "named", *name)
            released |= self._count(name, barrier)
        machine.scheduler.wake(Threads.of(released))

    def _count(self, name: tuple[int, int], barrier: _Barrier) -> int:
        """The threads that may go on."""
        machine = self.machine
        live = (
            machine.scheduler.live.bits & (1 << machine.block_threads) - 1 << name[0] * machine.block_threads
        )
        arrived = barrier.gathering & ~whole_warps(live & ~barrier.gathering)
        barrier.gathering ^= arrived
        barrier.members |= arrived
        barrier.warps += whole_warps(arrived).bit_count() // WARP
        if arrived:
            machine.signal(Threads.of(arrived), Signal.COUNT, "named", *name, barrier.count)
        if not barrier.warps or barrier.warps * WARP < (barrier.count or whole_warps(live).bit_count()):
            return 0
        released = Threads.of(barrier.waiting & barrier.members)
        self.votes[0, released.index] = (barrier.agreeing & barrier.members).bit_count()
        self.votes[1, released.index] = barrier.members.bit_count()
        machine.signal(released, Signal.PASS, "named", *name)
        barrier.waiting ^= released.bits
        barrier.agreeing &= barrier.gathering
        barrier.members = barrier.warps = 0
        return released.bits

    def _review(self) -> None:
        for name, barrier in self.by_name.items():
            if (barrier.gathering or barrier.members) and (released := self._count(name, barrier)):
                self.machine.scheduler.wake(Threads.of(released))

    def _reason(self, threads: Threads) -> str:
        def state(name: tuple[int, int], barrier: _Barrier) -> str:
            come = barrier.warps * WARP + barrier.gathering.bit_count()
            return f"barrier {name[1]}, which has {come} of {barrier.count or 'all the'} threads"

        return " and ".join(state(*item) for item in self.by_name.items() if item[1].waiting & threads.bits)


def _barrier(site: Site) -> Handler:
    kind, *reduction = modifiers_of(site.operation, "SYNC ARV RED POPC AND OR", "DEFER_BLOCKING")
    number, count, *predicate = site.operation.operands
    shift = 16 if number.kind is count.kind is Kind.REGISTER else 0  # one register then holds both

    def arrive(machine: Machine, threads: Threads) -> None:
        barriers = machine.unit(_Barriers)
        threads = machine.scheduler.running & threads.whole_warps
        numbers = machine.operand(number, threads)[threads.warp_starts] & _NUMBER_MASK
        counts = machine.operand(count, threads)[threads.warp_starts] >> shift & _COUNT_MASK
        ayes = threads.where(machine.operand(predicate[0], threads)) if predicate else NOBODY
        if reduction:
            barriers.reductions[threads.index] = _REDUCTIONS.index(reduction[0])
        barriers.arrive(threads, numbers.tolist(), counts.tolist(), kind != "ARV", ayes)

    return arrive


def _read_result(site: Site) -> Handler:
    if site.operation.modifiers != ("RESULT",):
        raise NoMeaningError
    register, predicate = map(register_of, site.operation.operands)

    def read(machine: Machine, threads: Threads) -> None:
        barriers = machine.unit(_Barriers)
        ayes, voters = barriers.votes[:, threads.index]
        reductions = barriers.reductions[threads.index]
        truths = np.where(reductions == _REDUCTIONS.index("AND"), ayes == voters, ayes > 0)
        counted = reductions == _REDUCTIONS.index("POPC")
        machine.assign(register, threads, np.where(counted, ayes, truths * np.uint32(ALL_LANES)))
        machine.assign(predicate, threads, truths)

    return read


PREPARERS: dict[str, Preparer] = {"BAR": _barrier, "B2R": _read_result}
