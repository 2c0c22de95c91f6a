"""Copies and reductions of a run of bytes, and stores from registers into a peer's shared memory."""

from functools import partial

import numpy as np

from sass2mlir.isa.registers import URZ
from sass2mlir.machine.errors import NoMeaningError
from sass2mlir.machine.hopper.reductions import OPERATORS, reduction
from sass2mlir.machine.hopper.swizzles import CHUNK
from sass2mlir.machine.hopper.transfers import STORES, deliver_later, once_a_warp, receivers, uniform
from sass2mlir.machine.instructions.operands import CACHE_HINTS, modifiers_of, register_of
from sass2mlir.machine.memory import WORD, Cells, Memory, Space
from sass2mlir.machine.site import Handler, Preparer, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads

_TYPES = "S32 U64 S64 F16 BF16 F32 F64 FTZ RN"
_IGNORED = f"SEQUENCED {CACHE_HINTS}"


def _copy_or_reduce(site: Site) -> Handler:
    """The last register has the number of chunks in its low half, and a multicast's ranks in its high one."""
    to, source_space, *options = modifiers_of(site.operation, f"G S MULTICAST {OPERATORS} {_TYPES}", _IGNORED)
    target, source, extent = map(register_of, site.operation.operands[:3])
    multicasts = "MULTICAST" in options
    if to == "G" and (source_space == "G" or multicasts):
        raise NoMeaningError
    transfer, size = reduction(*options) if site.operation.opcode == "UBLKRED" else (Machine.move, WORD)

    def issue(machine: Machine, thread: Threads) -> None:
        ranks, chunks = divmod(uniform(machine, thread, extent), 1 << 16)

        def cells(space: str, address: int) -> Cells:
            memory, addresses = machine.memory if space == "G" else machine.shared, np.array([address])
            locate = machine.memory.locate if space == "G" else machine.shared.locate_in_cluster
            start = locate(thread, addresses, chunks * CHUNK, CHUNK)
            return Cells.run(memory, start[:, None] + np.arange(0, chunks * CHUNK, size), size)

        origin = cells(source_space, uniform(machine, thread, source, 2 if source_space == "G" else 1))
        if to == "G":
            destination = cells(to, uniform(machine, thread, target, 2))
            machine.backlog.defer(thread, lambda _: transfer(machine, thread, origin, destination), STORES)
            return
        place, signal = (uniform(machine, thread, target + index) for index in (0, 1))
        for address, barrier in receivers(machine, thread, place, signal, ranks if multicasts else None):
            work = partial(transfer, machine, thread, origin, cells(to, address))
            deliver_later(machine, thread, barrier, chunks * CHUNK, work)

    return once_a_warp(issue)


def _store_to_peer(site: Site) -> Handler:
    """The address is a pair: where the value goes, and the mbarrier that counts it."""
    operation = site.operation
    options = modifiers_of(operation, f"64 128 S32 {OPERATORS}")
    address, value = operation.operands[0], register_of(operation.operands[1])
    if address.value or address.registers[1] != URZ or ".64" not in address.marks:
        raise NoMeaningError(f"{operation.opcode} with an offset")
    if operation.opcode == "REDAS":
        transfer, size = reduction(*options)
    else:
        transfer, size = Machine.move, int(options[0]) // 8 if options else WORD

    def issue(machine: Machine, threads: Threads) -> None:
        targets, barriers = (machine.steering(register_of(address) + index, threads) for index in (0, 1))
        # The registers are free again at once, so the values travel in a memory of their own.
        packet = Memory(Space.REGISTERS, np.zeros(threads.count * size // WORD, np.uint32))
        values = Cells.run(packet, np.arange(threads.count) * size, size)
        machine.move(threads, machine.registers.cells(value, threads, size // WORD), values)
        places = Cells.run(machine.shared, machine.shared.locate_in_cluster(threads, targets, size), size)
        for row, (_, thread) in enumerate(threads.split(1)):
            ((_, barrier),) = receivers(machine, thread, int(targets[row]), int(barriers[row]), None)
            own = np.s_[row : row + 1]
            work = partial(transfer, machine, thread, values.at(own), places.at(own))
            deliver_later(machine, thread, barrier, size, work)

    return issue


def _commit(site: Site) -> Handler:
    return lambda machine, threads: machine.backlog.commit(threads, STORES, site.control.read_scoreboard)


def _no_effect(_site: Site) -> Handler:
    """Prefetches, and the upkeep of caches and proxies. Here all of them see one memory."""
    return lambda *_: None


PREPARERS: dict[str, Preparer] = {
    **dict.fromkeys(("UBLKCP", "UBLKRED"), _copy_or_reduce),
    **dict.fromkeys(("STAS", "REDAS"), _store_to_peer),
    "UTMACMDFLUSH": _commit,
    **dict.fromkeys(("UBLKPF", "UTMAPF", "UTMACCTL", "FENCE"), _no_effect),
}
