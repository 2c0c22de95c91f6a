"""LDGSTS, the asynchronous copy from global to shared memory, and the groups in which warps wait for it."""

from functools import partial

import numpy as np

from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.errors import NoMeaningError
from sass2mlir.machine.instructions.operands import CACHE_HINTS, address_reader, modifiers_of, satisfying
from sass2mlir.machine.memory import WORD, Cells
from sass2mlir.machine.site import Handler, Preparer, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads

STREAM = "LDGSTS"


def _copy(site: Site) -> Handler:
    """What is not read becomes zero: all, if the predicate fails.

    Under ZFILL, the low bits of the source address say how many of the last bytes are not read.
    """
    modifiers = modifiers_of(site.operation, "64 128 ZFILL", f"BYPASS {CACHE_HINTS}")
    size = 16 if "128" in modifiers else 8 if "64" in modifiers else WORD
    target, source = (address_reader(site.operation, index) for index in (0, 1))

    def copy(machine: Machine, threads: Threads) -> None:
        starts = machine.shared.locate(threads, target(machine, threads), size)
        lengths, origins = np.zeros((2, threads.count), np.int64)
        if readers := satisfying(machine, threads, site.operation.operands[2]):
            addresses = source(machine, readers)
            unread = addresses % size * ("ZFILL" in modifiers)
            lengths[readers.rows_in(threads)] = size - unread
            origins[readers.rows_in(threads)] = addresses - unread
        for length in np.unique(lengths).tolist():
            rows = lengths == length
            part = threads.where(rows)
            found = machine.memory.locate(part, origins[rows], length, size) if length else origins[rows]
            work = partial(_land, machine, part, found, starts[rows], length, size)
            machine.backlog.defer(part, work, STREAM)

    return copy


def _land(
    machine: Machine,
    issuers: Threads,
    origins: Array,
    starts: Array,
    length: int,
    size: int,
    threads: Threads,
) -> None:
    rows, step = threads.rows_in(issuers), 1 if length % WORD else WORD
    places = np.arange(0, size, step)
    read, cleared = places[: length // step], places[length // step :]
    if read.size:
        source = Cells(machine.memory, origins[rows, None] + read, step)
        machine.move(threads, source, Cells(machine.shared, starts[rows, None] + read, step))
    if cleared.size:
        machine.fill(threads, Cells(machine.shared, starts[rows, None] + cleared, step), 0)


def _commit(site: Site) -> Handler:
    return lambda machine, threads: machine.backlog.commit(threads, STREAM, site.control.write_scoreboard)


def kept_groups(operation: Operation) -> dict[int, int]:
    """By scoreboard. `DEPBAR.LE SB0, 0x1, {3,2}` lets one group stay on the first, and none on the others."""
    operands = operation.operands
    if any(operand.kind is Kind.REGISTER for operand in operands):
        raise NoMeaningError
    keeps = {}
    if operands and operands[0].marks[0].startswith("SB"):
        keeps[int(operands[0].marks[0].removeprefix("SB"))], operands = operands[1].value, operands[2:]
    return keeps | {int(board): 0 for operand in operands for board in operand.marks[0] if board.isdigit()}


def _wait(site: Site) -> Handler:
    keeps = kept_groups(site.operation)

    def wait(machine: Machine, threads: Threads) -> None:
        for board, keep in keeps.items():
            machine.backlog.drain(threads, board, keep)

    return wait


PREPARERS: dict[str, Preparer] = {"LDGSTS": _copy, "LDGDEPBAR": _commit, "DEPBAR": _wait}
