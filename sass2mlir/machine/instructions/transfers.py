"""Loads and stores."""

from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import RZ
from sass2mlir.machine.errors import NoMeaningError
from sass2mlir.machine.instructions.operands import (
    CACHE_HINTS,
    accesses,
    address_reader,
    is_predicate,
    is_true,
    modifiers_of,
    register_of,
    spaces_of,
)
from sass2mlir.machine.memory import WORD, Space
from sass2mlir.machine.site import Handler, Preparer, Site
from sass2mlir.machine.spaces import RANK_SHIFT
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads

_SPACES = {"": None, "G": Space.GLOBAL, "S": Space.SHARED, "L": Space.LOCAL}  # by the opcode's last letter
_SIZES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "": 4, "64": 8, "128": 16}


def _kind(operation: Operation) -> str:
    if not all(map(is_true, filter(is_predicate, operation.operands))):
        raise NoMeaningError(f"{operation.opcode} with a predicate among its operands")
    return "".join(modifiers_of(operation, " ".join(_SIZES), CACHE_HINTS))


def size_of(operation: Operation) -> tuple[int, bool]:
    """The bytes that a load, a store or an LDGSTS moves for each thread, and whether they are signed."""
    kind = next((modifier for modifier in operation.modifiers if modifier in _SIZES), "")
    return _SIZES[kind], kind.startswith("S")


def _load(site: Site) -> Handler:
    operation = site.operation
    kind, space = _kind(operation), _SPACES[operation.opcode[2:]]
    position = int(is_predicate(operation.operands[0]))  # of the target
    target, address = register_of(operation.operands[position]), address_reader(operation, position + 1)
    size, signed = _SIZES[kind], kind.startswith("S")

    def load(machine: Machine, threads: Threads) -> None:
        for part, cells in accesses(machine, threads, space, address(machine, threads), size):
            if target != RZ:
                machine.move(part, cells, machine.registers.cells(target, part, -(-size // WORD)), signed)

    return load


def _store(site: Site) -> Handler:
    operation = site.operation
    size, space = _SIZES[_kind(operation)], _SPACES[operation.opcode[2:]]
    address, source = address_reader(operation, 0), register_of(operation.operands[1])

    def store(machine: Machine, threads: Threads) -> None:
        for part, cells in accesses(machine, threads, space, address(machine, threads), size):
            words = machine.registers.cells(source, part, -(-size // WORD))
            machine.move(part, words._replace(size=cells.size), cells)

    return store


def _query_space(site: Site) -> Handler:
    """`.S` is the block's own shared memory, and `.D` that of its whole cluster."""
    (letter,) = modifiers_of(site.operation, "G L S D", "E")
    answer, unused, _ = map(register_of, site.operation.operands)
    if unused != RZ:
        raise NoMeaningError("QSPC into a register")
    address, space = address_reader(site.operation, 2), _SPACES.get(letter) or Space.SHARED

    def query(machine: Machine, threads: Threads) -> None:
        addresses = address(machine, threads)
        inside = spaces_of(addresses)[space]
        if letter == "S":
            ranks = threads.ids // machine.block_threads % machine.cluster_blocks
            inside &= addresses >> RANK_SHIFT & 0xFF == ranks
        machine.assign(answer, threads, inside)

    return query


PREPARERS: dict[str, Preparer] = {
    **{f"LD{letter}": _load for letter in _SPACES},
    **{f"ST{letter}": _store for letter in _SPACES},
    "QSPC": _query_space,
}
