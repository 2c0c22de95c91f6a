"""The addresses that a memory instruction is about to use, read from the machine just before it runs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np

from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.instructions import atomics, transfers
from sass2mlir.machine.instructions.operands import address_reader, satisfying, spaces_of
from sass2mlir.machine.memory import Space
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import WARP, Threads
from sass2mlir.profile.model import Traffic
from sass2mlir.profile.transactions import ABSENT, copy_wavefronts, sectors, wavefronts

# For the threads whose guard holds: wavefronts in shared memory, and sectors in global memory.
Meter: TypeAlias = Callable[[Machine, Threads], Iterator[tuple[Space, Traffic]]]

_LOADS, _STORES, _ATOMICS = ("LD", "LDG", "LDS"), ("ST", "STG", "STS"), ("ATOM", "ATOMG", "ATOMS", "REDG")
_SPACES = {"G": Space.GLOBAL, "S": Space.SHARED}  # by the opcode's last letter. The others are generic
_TILE_ROWS, _TILE_ROW_BYTES = 8, 16
_SHARED_BITS = 0xFFFFFFFF


def meter_of(operation: Operation) -> Meter | None:
    """Raises NoMeaningError for some of what the emulator cannot run."""
    if operation.opcode in ("LDSM", "STSM"):
        return _tiles(operation)
    if operation.opcode == "LDGSTS":
        return _copy(operation)
    return _plain(operation) if operation.opcode in _LOADS + _STORES + _ATOMICS else None


def _plain(operation: Operation) -> Meter:
    is_atomic, space = operation.opcode in _ATOMICS, _SPACES.get(operation.opcode[-1])
    size = atomics.size_of(operation) if is_atomic else transfers.size_of(operation)[0]
    address = address_reader(operation, _address_position(operation))
    in_shared = partial(
        wavefronts,
        pairs=operation.opcode in _LOADS,
        broadcasts=not is_atomic or "POPC" in operation.modifiers,
    )

    def meter(machine: Machine, threads: Threads) -> Iterator[tuple[Space, Traffic]]:
        addresses = address(machine, threads)
        parts = {space: np.ones(threads.count, bool)} if space else spaces_of(addresses)
        for where, inside in parts.items():
            part = threads.where(inside)
            if part and where is Space.SHARED:
                yield where, in_shared(_by_lane(part, addresses[inside] & _SHARED_BITS), size)
            elif part and where is Space.GLOBAL:
                yield where, sectors(_by_lane(part, addresses[inside]), size)

    return meter


def _tiles(operation: Operation) -> Meter:
    """The first lanes point at the rows, and each tile is a phase."""
    tiles = next((int(modifier) for modifier in operation.modifiers if modifier in ("2", "4")), 1)
    address = address_reader(operation, _address_position(operation))

    def meter(machine: Machine, threads: Threads) -> Iterator[tuple[Space, Traffic]]:
        rows = _by_lane(threads, address(machine, threads) & _SHARED_BITS)
        rows[:, tiles * _TILE_ROWS :] = ABSENT
        yield Space.SHARED, wavefronts(rows, _TILE_ROW_BYTES)

    return meter


def _copy(operation: Operation) -> Meter:
    """A thread that reads nothing still writes its zeros."""
    size, _ = transfers.size_of(operation)
    target, source = (address_reader(operation, index) for index in (0, 1))

    def meter(machine: Machine, threads: Threads) -> Iterator[tuple[Space, Traffic]]:
        targets, sources = target(machine, threads) & _SHARED_BITS, np.full(threads.count, ABSENT)
        if readers := satisfying(machine, threads, operation.operands[2]):
            sources[readers.rows_in(threads)] = read = source(machine, readers) & -size
            yield Space.GLOBAL, sectors(_by_lane(readers, read), size)
        yield Space.SHARED, copy_wavefronts(_by_lane(threads, targets), _by_lane(threads, sources), size)

    return meter


def _address_position(operation: Operation) -> int:
    return next(at for at, operand in enumerate(operation.operands) if operand.kind is not Kind.REGISTER)


def _by_lane(threads: Threads, addresses: Array) -> Array:
    spread = np.full((len(threads.warp_starts), WARP), ABSENT)
    spread[threads.warp_ranks, threads.ids % WARP] = addresses
    return spread
