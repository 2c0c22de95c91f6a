"""Global memory. A load gives the name of what lies there, and a store is written down."""

import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import RZ
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.machine.instructions.copies import kept_groups
from sass2mlir.machine.instructions.operands import (
    address_reader,
    address_terms,
    is_predicate,
    register_of,
    satisfying,
)
from sass2mlir.machine.instructions.transfers import size_of
from sass2mlir.machine.memory import WORD, Cells
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import WARP, Threads
from sass2mlir.tiles.recovery.data.terms import ATOM, Atom, Role, Term, Value, kind_of
from sass2mlir.tiles.recovery.positions.cohort import OpaqueError, TripError
from sass2mlir.tiles.recovery.positions.forms import (
    TRIP,
    WORD_BITS,
    Base,
    Integer,
    of_symbols,
    parts,
    wrapped,
)
from sass2mlir.tiles.recovery.running.machine import SymbolicMachine
from sass2mlir.tiles.recovery.running.state import Store
from sass2mlir.tiles.recovery.running.storage import boxed

Handler: TypeAlias = Callable[[SymbolicMachine, Threads], None]
_ASTRAY = "a global address is no pointer among the parameters plus a position"


def _addresses(
    machine: SymbolicMachine, operation: Operation, index: int, threads: Threads
) -> list[tuple[Place, Integer]]:
    """Each thread's pointer, and its distance from that."""
    sums: list[Integer] = [operation.operands[index].value] * threads.count
    try:
        for first, width, factor in address_terms(operation, index):
            for word in range(width * (first != RZ)):
                values = [
                    machine.integer(value, "an address") for value in machine.values(first + word, threads)
                ]
                if not word:
                    values = [machine.cohort.unsigned(value, WORD_BITS) for value in values]
                sums = [a + b * (factor << WORD_BITS * word) for a, b in zip(sums, values, strict=True)]
    except OpaqueError:
        machine.refuse(_ASTRAY)
    addresses = []
    for address in (wrapped(each, 2 * WORD_BITS) for each in sums):
        match [item for item in parts(address)[1].symbols.items() if item[0] != TRIP]:
            case [(Base(place, alignment) as base, factor)] if factor == alignment:
                addresses.append((place, address - _pointer(base)))
            case _:
                machine.refuse(_ASTRAY)
    return addresses


@functools.lru_cache(maxsize=1 << 6)
def _pointer(base: Base) -> Integer:
    return of_symbols({base: base.alignment})


def _excess(machine: SymbolicMachine, place: Integer, size: int) -> int:
    """Over a multiple of the size."""
    return machine.cohort.settle(machine.cohort.unsigned(place, size.bit_length() - 1))


def _loaded(
    machine: SymbolicMachine, pointer: Place, place: Integer, size: int, may_stop: bool
) -> list[Value]:
    """If it may stop early, the low bits of its address count the last bytes, which become zeros."""
    unread = _excess(machine, place, size)
    if unread % WORD or (unread and not may_stop):
        machine.refuse("a load is misaligned, or ends within a word")
    machine.trace.pointers[machine.site.offset].add(pointer)
    kind = kind_of(Role.LOADED, (pointer,))
    words = [Term(ATOM, (Atom(kind, 0, place + (byte - unread)),)) for byte in range(0, size - unread, WORD)]
    return [*words, *[0] * (unread // WORD)]


def _load(site: Site) -> Handler:
    operation = site.operation
    (size, signed), position = size_of(operation), is_predicate(operation.operands[0])
    target = register_of(operation.operands[position])

    def load(machine: SymbolicMachine, threads: Threads) -> None:
        addresses = _addresses(machine, operation, position + 1, threads)
        words = boxed([word for each in addresses for word in _loaded(machine, *each, size, False)])
        if size < WORD:
            words = machine.widened(words, np.zeros(words.shape, int), size, signed)
        if target != RZ:
            cells = machine.registers.cells(target, threads, -(-size // WORD))
            machine.store(threads, cells, words.reshape(threads.count, -1))

    return load


def _store(site: Site) -> Handler:
    (size, _), source = size_of(site.operation), register_of(site.operation.operands[1])

    def store(machine: SymbolicMachine, threads: Threads) -> None:
        if machine.state.is_general:
            raise TripError
        addresses = _addresses(machine, site.operation, 0, threads)
        if any(_excess(machine, place, size) for _, place in addresses):
            machine.refuse("a store is misaligned")
        words = machine.load(threads, machine.registers.cells(source, threads, -(-size // WORD))).tolist()
        machine.state.stores += tuple(
            Store(pointer, place + WORD * index, min(size, WORD), value, site.offset)
            for (pointer, place), values in zip(addresses, words, strict=True)
            for index, value in enumerate(values)
        )

    return store


def _copy(site: Site) -> Handler:
    """It lands at once, and `Ordering` sees to it that nobody looks before the wait."""
    operation, target = site.operation, address_reader(site.operation, 0)
    size, _ = size_of(operation)

    def copy(machine: SymbolicMachine, threads: Threads) -> None:
        cells = Cells.run(
            machine.shared, machine.shared.locate(threads, target(machine, threads), size), size
        )
        words = np.zeros(cells.offsets.shape, object)
        if readers := satisfying(machine, threads, operation.operands[2]):
            addresses, may_stop = _addresses(machine, operation, 1, readers), "ZFILL" in operation.modifiers
            found = [word for each in addresses for word in _loaded(machine, *each, size, may_stop)]
            words[readers.rows_in(threads)] = boxed(found).reshape(readers.count, -1)
        machine.store(threads, cells, words, is_copy=True)

    return copy


def _commit(site: Site) -> Handler:
    def commit(machine: SymbolicMachine, threads: Threads) -> None:
        machine.state.ordering.commit(warps_of(threads), site.control.write_scoreboard)

    return commit


def _wait(site: Site) -> Handler:
    def wait(machine: SymbolicMachine, threads: Threads) -> None:
        for board, kept in kept_groups(site.operation).items():
            machine.state.ordering.wait(warps_of(threads), board, kept)

    return wait


def warps_of(threads: Threads) -> int:
    return sum(1 << warp for warp, _ in threads.split(WARP))


PREPARERS: dict[str, Callable[[Site], Handler]] = {
    **dict.fromkeys(("LDG", "LD"), _load),
    **dict.fromkeys(("STG", "ST"), _store),
    "LDGSTS": _copy,
    "LDGDEPBAR": _commit,
    "DEPBAR": _wait,
}
