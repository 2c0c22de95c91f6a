"""Readers of modifiers, predicates and addresses, for preparers."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from sass2mlir.isa.operation import Kind, Operand, Operation
from sass2mlir.isa.registers import FILE_OF, PT, UPT, File, Register
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.errors import FaultError, NoMeaningError
from sass2mlir.machine.memory import Cells, Memory, Space
from sass2mlir.machine.spaces import LOCAL_WINDOW, SHARED_WINDOW
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads

# Scopes, orders and cache policies. They change nothing where every access is seen by all at once.
CACHE_HINTS = "E EF EL EU LU NA LTC64B LTC128B LTC256B CONSTANT STRONG MMIO PRIVATE CTA SM GPU SYS VC"
_SCALES = {".X4": 4, ".X8": 8, ".X16": 16}

Reader: TypeAlias = Callable[[Machine, Threads], Array]


def modifiers_of(operation: Operation, known: str, ignored: str = "") -> tuple[str, ...]:
    """Those among `known`. Any that is in neither list leaves the instruction without a meaning."""
    kept = tuple(modifier for modifier in operation.modifiers if modifier not in ignored.split())
    if strange := [modifier for modifier in kept if modifier not in known.split()]:
        raise NoMeaningError(f"{operation.opcode} with .{strange[0]}")
    return kept


def register_of(operand: Operand) -> Register:
    return operand.registers[0]


def is_predicate(operand: Operand) -> bool:
    return operand.kind is Kind.REGISTER and FILE_OF[operand.registers[0]] in (File.P, File.UP)


def is_true(operand: Operand) -> bool:
    return operand.registers[0] in (PT, UPT) and not operand.marks


def satisfying(machine: Machine, threads: Threads, *predicates: Operand) -> Threads:
    """The threads for which all the predicates hold."""
    for predicate in predicates:
        if threads and not is_true(predicate):
            threads = threads.where(machine.operand(predicate, threads))
    return threads


def require_whole_warps(threads: Threads) -> None:
    if absent := threads.whole_warps - threads:
        raise FaultError("only part of the warp is at an instruction that needs all of it", absent.first)


def address_terms(operation: Operation, index: int) -> list[tuple[Register, int, int]]:
    """What an address operand adds to its offset: each a register, its width in words, and a factor."""
    operand = operation.operands[index]
    summed = operand.registers[1:] if operand.kind is Kind.DESCRIBED else operand.registers
    scale = next((_SCALES[mark] for mark in operand.marks if mark in _SCALES), 1)
    return [
        (first, width, scale if FILE_OF[first] is File.R else 1)
        for first, width, position in operation.effects.uses
        if position == index and first in summed
    ]


def address_reader(operation: Operation, index: int) -> Reader:
    """The sum of an address operand's registers and offset, as int64."""
    operand, terms = operation.operands[index], address_terms(operation, index)

    def read(machine: Machine, threads: Threads) -> Array:
        addresses = np.full(threads.count, operand.value)
        for first, width, factor in terms:
            value = machine.steering(first, threads, width)
            addresses += value if factor == 1 else value * factor
        return addresses

    return read


def spaces_of(addresses: Array) -> dict[Space, Array]:
    """Which generic addresses lie in each space."""
    shared, local = (addresses >> 32 == window for window in (SHARED_WINDOW, LOCAL_WINDOW))
    return {Space.GLOBAL: ~(shared | local), Space.SHARED: shared, Space.LOCAL: local}


def accesses(
    machine: Machine, threads: Threads, space: Space | None, addresses: Array, size: int
) -> Iterator[tuple[Threads, Cells]]:
    """The cells, by thread and then by word. With no space the addresses are generic, and may part."""
    if space is not None:
        yield threads, _cells(machine, threads, space, addresses, size, in_cluster=False)
        return
    for space, inside in spaces_of(addresses).items():
        if part := threads.where(inside):
            yield part, _cells(machine, part, space, addresses[inside], size, in_cluster=True)


def _cells(
    machine: Machine, threads: Threads, space: Space, addresses: Array, size: int, in_cluster: bool
) -> Cells:
    memory: Memory
    if space is Space.SHARED:
        memory = machine.shared
        locate = memory.locate_in_cluster if in_cluster else memory.locate
    else:
        memory = machine.memory if space is Space.GLOBAL else machine.local
        locate = memory.locate
    return Cells.run(memory, locate(threads, addresses, size), size)
