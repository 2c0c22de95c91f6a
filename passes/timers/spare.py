"""Registers that the kernel never names, and scoreboards on which it has nothing in flight."""

from itertools import chain
from typing import NamedTuple

from sass2mlir.errors import RefusalError
from sass2mlir.graphs import reach
from sass2mlir.isa.control import SCOREBOARDS
from sass2mlir.isa.operation import Kind
from sass2mlir.isa.registers import URZ, File, Register
from sass2mlir.kernel.budget import MAX_REGISTERS, RESERVED_REGISTERS
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.transfers import Way, goes_on

_FIRST_UNIFORM = 4  # ptxas leaves the lower ones alone


class Spare(NamedTuple):
    """All but the reading are the first of a pair."""

    address: Register  # of the thread's counts in the buffer
    counts: tuple[Register, ...]  # for each region, its cycles and its passes
    reading: Register  # of the clock
    descriptor: Register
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
    free = _unnamed(named, range(File.R.first + lowest, File.R.first + ceiling - RESERVED_REGISTERS))
    pairs = _pairs(free)[: regions + 1]
    singles = [each for each in free if each - each % 2 not in pairs]
    if len(pairs) <= regions or not singles:
        cause = f"under USETMAXREG a thread may have only {ceiling}" if limits else f"it has {count}"
        raise RefusalError(_shortage(regions, free, cause, can_shrink=not (limits or outside)))
    if not (uniform := _pairs(_unnamed(named, range(File.UR(_FIRST_UNIFORM), URZ)))):
        raise RefusalError("a pair of uniform registers is needed that it never names, and it leaves none")
    needed = max(pairs[-1] + 1, singles[0]) - File.R.first + 1 + RESERVED_REGISTERS
    return Spare(pairs[0], tuple(pairs[1:]), singles[0], uniform[-1], max(count, needed))


def board_at(kernel: Kernel, exit: int) -> int | None:
    """A scoreboard on which the kernel has nothing in flight, or else one that it is about to wait on."""
    flow, controls = kernel.analysis(control_flow), [each.control for each in kernel.instructions]

    def is_idle(board: int) -> bool:
        def unawaited(at: int) -> list[int]:
            return [] if controls[at].wait >> board & 1 else flow.before(at)

        return all(board not in controls[at][2:4] for at in reach(unawaited(exit), unawaited))

    if not goes_on(kernel.instructions[exit].operation):  # nothing is left to delay
        return 0
    due = (board for board in range(SCOREBOARDS) if controls[exit + 1].wait >> board & 1)
    return next(chain(filter(is_idle, range(SCOREBOARDS)), due), None)


def _unnamed(named: int, registers: range) -> list[Register]:
    return [each for each in registers if not named >> each & 1]


def _pairs(free: list[Register]) -> list[Register]:
    return [each for each in free if each % 2 == 0 and each + 1 in free]


def _shortage(regions: int, free: list[Register], cause: str, can_shrink: bool) -> str:
    needed, fitting = 2 * regions + 3, min(len(_pairs(free)), (len(free) - 1) // 2) - 1
    remedies = [f"time at most {fitting} of the regions"] * (fitting > 0)
    if can_shrink and needed < MAX_REGISTERS // 2:
        remedies.append(f"try regalloc{{max={MAX_REGISTERS - needed}}} before timers")
    shortage = (
        f"{needed} registers are needed that it never names, all but one in pairs, "
        f"and it leaves {len(free)}, since {cause}"
    )
    return f"{shortage}: {', or '.join(remedies)}" if remedies else shortage
