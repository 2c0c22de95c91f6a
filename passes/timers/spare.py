"""Registers that the kernel never names, and the scoreboard that it needs least."""

from collections import Counter
from typing import NamedTuple

from sass2mlir.errors import RefusalError
from sass2mlir.isa.control import SCOREBOARDS
from sass2mlir.isa.operation import Kind
from sass2mlir.isa.registers import URZ, File, Register
from sass2mlir.kernel.budget import MAX_REGISTERS, RESERVED_REGISTERS
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.transfers import Way

_FIRST_UNIFORM = 4  # ptxas leaves the lower ones alone


class Spare(NamedTuple):
    """Each register is the first of a pair."""

    scratch: Register  # a clock reading, and the thread's number; at the end, the address of its counts
    counts: tuple[Register, ...]  # for each region, its cycles and its passes
    descriptor: Register
    buffer: Register
    board: int
    register_count: int  # what the kernel must now declare


def spare_in(kernel: Kernel, regions: int) -> Spare:
    count, outside = kernel.function.register_count, set(kernel.analysis(Outline).indices(Way.OUTSIDE))
    named = 0
    for index, (operation, _, _) in enumerate(kernel.instructions):
        if index not in outside:
            named |= operation.effects.read_mask | operation.effects.write_mask
    limits = [
        operand.value
        for operation, _, _ in kernel.instructions
        if operation.opcode == "USETMAXREG"
        for operand in operation.operands
        if operand.kind is Kind.INTEGER
    ]
    # A callee elsewhere may use all that the kernel declares, and a pool that roles share cannot grow.
    lowest, ceiling = count if outside else 0, min(count, *limits) if limits else MAX_REGISTERS
    pairs = _pairs(named, File.R(lowest), File.R(0) + ceiling - RESERVED_REGISTERS)
    if len(pairs) <= regions:
        remedy = (
            f"under USETMAXREG, a thread may have only {ceiling} registers"
            if limits
            else f"it has {count} registers of {MAX_REGISTERS}, so put regalloc{{max=N}} first to free some"
        )
        fewer = f" (enough for {len(pairs) - 1} of them)" * (len(pairs) > 1)
        raise RefusalError(
            f"the regions need {regions + 1} pairs of registers that it never names, "
            f"and it leaves {len(pairs)}{fewer}: {remedy}"
        )
    uniform = _pairs(named, File.UR(_FIRST_UNIFORM), URZ)
    if len(uniform) < 2:
        raise RefusalError(
            f"2 pairs of uniform registers are needed that it never names, and it leaves {len(uniform)}"
        )
    scratch, *counts = pairs[: regions + 1]
    needed = counts[-1] - File.R(0) + 2 + RESERVED_REGISTERS
    return Spare(scratch, tuple(counts), uniform[-2], uniform[-1], _least_used(kernel), max(count, needed))


def _pairs(named: int, start: Register, stop: Register) -> list[Register]:
    return [first for first in range(start + start % 2, stop - 1, 2) if not named >> first & 0b11]


def _least_used(kernel: Kernel) -> int:
    raises = Counter(board for _, control, _ in kernel.instructions for board in control[2:4])
    return min(range(SCOREBOARDS), key=raises.__getitem__)
