"""Warpgroup matrix products. Each reads and writes only when its group is waited for."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sass2mlir.isa.meaning.formula import F16, F32
from sass2mlir.isa.operation import Kind, Operand, Operation
from sass2mlir.isa.registers import RZ, Register
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.errors import FaultError, NoMeaningError
from sass2mlir.machine.hopper.descriptors import DEPTH_BYTES
from sass2mlir.machine.hopper.fragments import WARP_ROWS, in_registers, in_shared
from sass2mlir.machine.instructions.operands import modifiers_of, register_of
from sass2mlir.machine.memory import WORD
from sass2mlir.machine.observer import Product, Signal
from sass2mlir.machine.site import Handler, Preparer, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.tensor import ENCODINGS, FloatDot, IntegerDot, bit_dot
from sass2mlir.machine.threads import NOBODY, WARP, Threads

WARPGROUP = 4  # warps
_STREAM = "wgmma"  # in the backlog, where it also names the counter of groups
_FP8_KEPT_BITS = 13


class _Types(NamedTuple):
    arithmetic: Callable[[Array, Array, Array], Array]
    factor_size: int
    sum_size: int = WORD


class _Choices(NamedTuple):
    """What a warp's uniform registers held when it issued the product."""

    a: int  # a descriptor, unless A is in registers
    b: int
    accumulates: bool


def _types(operation: Operation, negated: bool) -> _Types:
    known = f"{operation.modifiers[0]} F16 F32 BF16 TF32 E4M3 E5M2 S8 U8 SAT AND POPC"
    if operation.modifiers[0] == "SP":
        raise NoMeaningError("a sparse wgmma")
    _, *names = modifiers_of(operation, known)
    if operation.opcode == "BGMMA":
        return _Types(bit_dot, WORD)
    if operation.opcode == "IGMMA":
        return _Types(IntegerDot(names[0] == "S8", names[1] == "S8", "SAT" in names), 1)
    total, factors = F32 if names[0] == "F32" else F16, [ENCODINGS[name] for name in names[1:] or ["F16"]]
    dot = partial(FloatDot, factors[0], factors[-1], total, negated)
    size = (factors[0].format.width + factors[0].padding) // 8
    if int(operation.modifiers[0].split("x")[2]) * size != DEPTH_BYTES:
        raise NoMeaningError("a wgmma whose depth does not fit its type")
    if total == F16 and {"BF16", "TF32"}.intersection(names):
        raise NoMeaningError("a wgmma whose sum is too narrow for its type")
    return _Types(dot(kept=_FP8_KEPT_BITS) if size == 1 else dot(), size, total.width // 8)


class Multiplication:
    def __init__(self, site: Site) -> None:
        operands: list[Operand] = list(site.operation.operands)
        held = operands.pop(1) if operands[1].kind is Kind.REGISTER else None
        self._marks = (*operands[1].marks, *(held.marks if held else ()))
        negations = sum(mark in ("-", ".negA", ".negB") for mark in self._marks)
        self._types = _types(site.operation, negations == 1)
        if self._types.factor_size != 2 and {".tnspA", ".tnspB"}.intersection(self._marks):
            raise NoMeaningError("a wgmma that transposes other elements than 16-bit ones")
        self._columns = int(site.operation.modifiers[0].split("x")[1])
        self._a = held and register_of(held)
        self._d, self._descriptors, self._c = map(register_of, operands[:3])
        self._accumulates, self.commits = operands[3], operands[-1].kind is Kind.NAME

    def __call__(self, machine: Machine, threads: Threads) -> None:
        if threads != threads.whole_warps:
            raise FaultError("only a part of a warp takes part in a wgmma", threads.first)
        if self._d != RZ:  # an empty group is committed by a product that goes nowhere
            for choices, warps in self._choose(machine, threads).items():
                machine.backlog.defer(warps, partial(self._multiply, machine, choices), _STREAM)
        if self.commits:
            machine.unit(Groups).commit(threads)

    @property
    def shared_operands(self) -> list[tuple[Register, int, bool]]:
        """Of each in shared memory: its descriptor's registers, its rows, and whether it is transposed."""
        a = [(self._descriptors, WARPGROUP * WARP_ROWS, ".tnspA" in self._marks)] * (self._a is None)
        return [*a, (self._descriptors + 2, self._columns, ".tnspB" in self._marks)] * (self._d != RZ)

    def _choose(self, machine: Machine, threads: Threads) -> dict[_Choices, Threads]:
        b = machine.steering(self._descriptors + 2, threads, 2).view(np.uint64)
        a = b if self._a is not None else machine.steering(self._descriptors, threads, 2).view(np.uint64)
        accumulates = machine.operand(self._accumulates, threads)
        alike: defaultdict[_Choices, Threads] = defaultdict(lambda: NOBODY)
        for row, (_, warp) in zip(threads.warp_starts, threads.split(WARP), strict=True):
            alike[_Choices(int(a[row]), int(b[row]), bool(accumulates[row]))] |= warp
        return alike

    def _multiply(self, machine: Machine, choices: _Choices, threads: Threads) -> None:
        arithmetic, size, sum_size = self._types
        for _, warps in threads.split(machine.block_threads):
            if self._a is None:
                rows = WARPGROUP * WARP_ROWS
                whole = in_shared(machine, warps, choices.a, rows, size, ".tnspA" in self._marks)
                places = warps.ids[::WARP] % machine.block_threads // WARP % WARPGROUP
                a = whole.at((places[:, None] * WARP_ROWS + np.arange(WARP_ROWS)).ravel())
            else:
                a = in_registers(machine, warps, self._a, 4, size, WORD // size)
            b = in_shared(machine, warps, choices.b, self._columns, size, ".tnspB" in self._marks)
            addend, count = self._c if choices.accumulates else RZ, self._columns * sum_size // 8
            c, d = (in_registers(machine, warps, first, count, sum_size, 2) for first in (addend, self._d))
            c, d = (sums.at(np.s_[:, :, None]) for sums in (c, d))
            machine.multiply(warps, Product(arithmetic, a.at(np.s_[:, None]), b.at(np.s_[None, :]), c, d))


class Groups:
    """A group is the whole warpgroup's, so one warp's wait also covers what the other three read."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._committed = [0] * (machine.registers.threads // WARP)
        self._retired = self._committed.copy()

    def commit(self, threads: Threads) -> None:
        self._machine.backlog.commit(threads, _STREAM, _STREAM)
        for number, warp in threads.split(WARP):
            self._committed[number] += 1
            self._signal(warp, Signal.ARRIVE, self._committed[number])

    def wait(self, threads: Threads, keep: int) -> None:
        for number, warp in threads.split(WARP):
            due = self._committed[number] - keep
            is_issued, retire = partial(self._is_issued, number, due), partial(self._retire, number, due)
            if is_issued():
                retire(warp)
            else:
                self._signal(warp, Signal.WAIT, due)
                self._machine.scheduler.block(warp, "the rest of their warpgroup's wgmma", is_issued, retire)

    def _is_issued(self, number: int, due: int) -> bool:
        return all(self._committed[peer] >= due for peer in self._peers(number))

    def _retire(self, number: int, due: int, warp: Threads) -> None:
        by_newer: defaultdict[int, Threads] = defaultdict(lambda: NOBODY)
        for peer in self._peers(number):
            if self._retired[peer] < due:
                self._retired[peer] = due
                by_newer[self._committed[peer] - due] |= Threads.span(peer * WARP, WARP)
        for newer, warps in by_newer.items():
            self._machine.backlog.drain(warps, _STREAM, newer)
        if due > 0:
            self._signal(warp, Signal.PASS, due)

    def _peers(self, number: int) -> range:
        block_warps = self._machine.block_threads // WARP
        first = number - number % block_warps % WARPGROUP
        if first % block_warps + WARPGROUP > block_warps:
            raise FaultError("the block ends before this warpgroup does", number * WARP)
        return range(first, first + WARPGROUP)

    def _signal(self, warp: Threads, signal: Signal, group: int) -> None:
        self._machine.signal(warp, signal, "wgmma", self._peers(warp.first // WARP).start, group)


def _warpgroup(site: Site) -> Handler:
    if modifiers_of(site.operation, "ARRIVE DEPBAR", "LE") == ("ARRIVE",):
        return lambda *_: None  # registers that were written before it are always ready here
    keep = site.operation.operands[1].value
    return lambda machine, threads: machine.unit(Groups).wait(threads, keep)


PREPARERS: dict[str, Preparer] = {
    **dict.fromkeys(("HGMMA", "QGMMA", "IGMMA", "BGMMA"), Multiplication),
    "WARPGROUP": _warpgroup,
}
