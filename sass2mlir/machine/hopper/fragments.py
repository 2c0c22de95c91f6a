"""The operands of a wgmma as matrices of cells, from registers or from shared memory."""

import numpy as np

from sass2mlir.isa.registers import Register
from sass2mlir.machine.hopper.descriptors import Descriptor, chunk_addresses
from sass2mlir.machine.hopper.swizzles import CHUNK
from sass2mlir.machine.memory import WORD, Cells
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import WARP, Threads

WARP_ROWS = 16


def in_registers(machine: Machine, warps: Threads, first: Register, count: int, size: int, run: int) -> Cells:
    """By row and column, for elements of `size` bytes.

    Four neighbouring lanes share rows r and r + 8. Each lane holds `run` neighbouring elements of the one,
    then those below them in the other, and so on to the right.
    """
    words = machine.registers.cells(first, warps, count).offsets
    elements = (words[..., None] + np.arange(0, WORD, size)).reshape(warps.count // WARP, 8, 4, -1, 2, run)
    matrix = elements.transpose(0, 4, 1, 3, 2, 5).reshape(warps.count // WARP * WARP_ROWS, -1)
    return Cells(machine.registers, matrix, size)


def in_shared(
    machine: Machine, warps: Threads, word: int, rows: int, size: int, is_transposed: bool
) -> Cells:
    """By row of M or N, and then along K."""
    addresses = chunk_addresses(Descriptor.of(word), rows, is_transposed)
    chunks = machine.shared.locate(Threads.span(warps.first, 1), addresses[None], CHUNK)[0]
    lines = (chunks[..., None] + np.arange(0, CHUNK, size)).reshape(len(chunks), -1)
    return Cells(machine.shared, lines.T if is_transposed else lines, size)
