"""Branches, calls and exits."""

import numpy as np

from sass2mlir.isa.operation import Kind, Operand, Operation
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.errors import FaultError, NoMeaningError
from sass2mlir.machine.instructions import services
from sass2mlir.machine.instructions.operands import is_predicate, modifiers_of, register_of, satisfying
from sass2mlir.machine.site import Handler, Preparer, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import ALL_LANES, Threads

_CALL_DEPTH = "INC DEC NOINC NODEC"  # a count that only debuggers read


def _branch(site: Site) -> Handler:
    """To the sum of a field and perhaps a register pair. It counts from the next instruction, or from 0."""
    operation = site.operation
    ways = modifiers_of(operation, "U ANY DIV CONV ABS REL", _CALL_DEPTH)
    predicates, register = list(filter(is_predicate, operation.operands)), _other_register(operation)
    field = next((o.value for o in operation.operands if o.kind in (Kind.OFFSET, Kind.INTEGER)), 0)
    base = field if "ABS" in ways else site.next + field
    mask, pointer = (register, None) if operation.opcode == "BRA" else (None, register)

    def branch(machine: Machine, threads: Threads) -> None:
        threads = satisfying(machine, threads, *predicates)
        if threads and ways:
            threads = _decide_by_warp(machine, threads, ways, mask)
        if threads and pointer:
            scatter(machine, threads, base + machine.steering(register_of(pointer), threads, 2))
        elif threads:
            _go(machine, threads, base)

    return branch


def _other_register(operation: Operation) -> Operand | None:
    return next((o for o in operation.operands if o.kind is Kind.REGISTER and not is_predicate(o)), None)


def _decide_by_warp(
    machine: Machine, willing: Threads, ways: tuple[str, ...], mask: Operand | None
) -> Threads:
    present = machine.scheduler.running
    if "ANY" in ways:
        return present & willing.whole_warps
    if "U" in ways:
        return willing - (present - willing).whole_warps
    if "DIV" in ways or "CONV" in ways:
        expected = machine.operand(mask, willing) if mask else ALL_LANES
        missing = (machine.scheduler.live - present).lanes_beside(willing) & expected
        return willing.where((missing != 0) == ("DIV" in ways))
    return willing


def scatter(machine: Machine, threads: Threads, targets: Array) -> None:
    for target in np.unique(targets).tolist():
        _go(machine, threads.where(targets == target), target)


def _go(machine: Machine, threads: Threads, target: int) -> None:
    if machine.site.operation.opcode == "CALL" and (name := machine.grid.module.external_at(target)):
        services.serve(name, machine, threads)
        scatter(machine, threads, machine.steering(services.RETURN_ADDRESS, threads, 2))
    else:
        machine.grid.module.require_instruction(target, threads.first)
        machine.scheduler.jump(threads, target)


def _exit(site: Site) -> Handler:
    modifiers_of(site.operation, "", "KEEPREFCOUNT NO_ATEXIT")

    def leave(machine: Machine, threads: Threads) -> None:
        if threads := satisfying(machine, threads, *site.operation.operands):
            machine.scheduler.exit(threads)

    return leave


def _trap(site: Site) -> Handler:
    if site.operation.modifiers != ("TRAP",):
        raise NoMeaningError

    def trap(_machine: Machine, threads: Threads) -> None:
        raise FaultError("the kernel traps", threads.first)

    return trap


def _load_counter(site: Site) -> Handler:
    _, *offset = site.operation.operands
    if not offset:
        raise NoMeaningError
    address = site.next + offset[0].value

    def load(machine: Machine, threads: Threads) -> None:
        for register, word in zip(site.operation.effects.writes, (address, address >> 32), strict=False):
            machine.assign(register, threads, word & 0xFFFFFFFF)

    return load


PREPARERS: dict[str, Preparer] = {
    **dict.fromkeys(("BRA", "BRX", "BRXU", "CALL", "RET"), _branch),
    **dict.fromkeys(("LEPC", "ULEPC"), _load_counter),
    "EXIT": _exit,
    "BPT": _trap,
}
