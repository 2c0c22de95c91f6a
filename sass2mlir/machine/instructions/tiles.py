"""LDSM, STSM and MOVM: tiles of 8 x 8 halves. In registers, each four lanes hold a row, a word to a lane."""

from collections.abc import Callable

import numpy as np

from sass2mlir.isa.registers import RZ, Register
from sass2mlir.machine.instructions.operands import (
    address_reader,
    modifiers_of,
    register_of,
    require_whole_warps,
)
from sass2mlir.machine.memory import WORD, Cells
from sass2mlir.machine.site import Handler, Preparer, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import WARP, Threads

_SIDE, _HALF = 8, 2
_QUAD, _PLACE = np.divmod(np.arange(WARP), 4)
# By lane and part: the row that a part comes from, its byte in that row, and its byte in the register.
_STRAIGHT = _QUAD[:, None], _PLACE[:, None] * WORD, np.array([0])
_TRANSPOSED = _PLACE[:, None] * 2 + np.arange(2), _QUAD[:, None] * _HALF, np.array([0, _HALF])


def _tile_cells(
    site: Site, position: int, first: Register
) -> Callable[[Machine, Threads], tuple[Cells, Cells]]:
    """In shared memory and in registers, by thread, tile and part. The first lanes point at the rows."""
    layout, *several = modifiers_of(site.operation, "M88 MT88 2 4", "16")
    tiles, address = int(several[0]) if several else 1, address_reader(site.operation, position)
    (rows, columns, parts), size = (_TRANSPOSED, _HALF) if layout == "MT88" else (_STRAIGHT, WORD)
    pointing_lanes = np.arange(tiles)[:, None] * _SIDE + rows[:, None]

    def cells(machine: Machine, threads: Threads) -> tuple[Cells, Cells]:
        require_whole_warps(threads)
        pointing = threads.where(threads.ids % WARP < tiles * _SIDE)
        starts = machine.shared.locate(pointing, address(machine, pointing), _SIDE * _HALF)
        offsets = starts.reshape(-1, tiles * _SIDE)[:, pointing_lanes] + columns[:, None]
        words = machine.registers.cells(first, threads, tiles).offsets
        in_memory = Cells(machine.shared, offsets.reshape(threads.count, tiles, -1), size)
        return in_memory, Cells(machine.registers, words[..., None] + parts, size)

    return cells


def _load(site: Site) -> Handler:
    target = register_of(site.operation.operands[0])
    cells = _tile_cells(site, 1, target)

    def load(machine: Machine, threads: Threads) -> None:
        in_memory, in_registers = cells(machine, threads)
        if target != RZ:
            machine.move(threads, in_memory, in_registers)

    return load


def _store(site: Site) -> Handler:
    cells = _tile_cells(site, 0, register_of(site.operation.operands[1]))

    def store(machine: Machine, threads: Threads) -> None:
        in_memory, in_registers = cells(machine, threads)
        machine.move(threads, in_registers, in_memory)

    return store


def _transpose(site: Site) -> Handler:
    modifiers_of(site.operation, "MT88", "16")
    target, source = map(register_of, site.operation.operands)
    rows, columns, parts = _TRANSPOSED

    def transpose(machine: Machine, threads: Threads) -> None:
        require_whole_warps(threads)
        registers = machine.registers
        warps = registers.cells(source, threads).offsets[::WARP, None]
        offsets = (warps + rows * _SIDE * _HALF + columns).reshape(threads.count, -1)
        if target != RZ:
            halves = Cells(registers, registers.cells(target, threads).offsets + parts, _HALF)
            machine.move(threads, Cells(registers, offsets, _HALF), halves)

    return transpose


PREPARERS: dict[str, Preparer] = {"LDSM": _load, "STSM": _store, "MOVM": _transpose}
