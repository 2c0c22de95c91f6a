"""A kernel in the form that every rule of this contract reads."""

from typing import NamedTuple

from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import ALL_REGISTERS, NAME_OF, registers_in
from sass2mlir.isa.timing.profile import Profile, profiles_of
from sass2mlir.kernel.flow import Flow, control_flow
from sass2mlir.kernel.gatherings import gathered_registers, gatherings
from sass2mlir.kernel.model import Kernel


class Code(NamedTuple):
    operations: list[Operation]
    controls: list[Control]
    profiles: list[Profile]
    flow: Flow
    jumps: dict[int, tuple[int, ...]]  # for the last instruction of each block, those that can come next
    reachable: list[int]

    def after(self, index: int) -> tuple[int, ...]:
        return self.jumps.get(index, (index + 1,))


def code_of(kernel: Kernel) -> Code:
    """Use as `kernel.analysis(code_of)`."""
    operations = [instruction.operation for instruction in kernel.instructions]
    profiles = profiles_of(operations)
    flow = kernel.analysis(control_flow)
    blocks = flow.blocks
    for number in flow.escapes:
        # A caller that is out of view may use any register at once.
        last = blocks[number].end - 1
        profiles[last] = profiles[last]._replace(writes=ALL_REGISTERS)
    for opening in kernel.analysis(gatherings):
        # Another stretch may run in this one's place, and its waits are for its own threads' loads.
        reads = profiles[opening].reads | kernel.analysis(gathered_registers)[opening]
        profiles[opening] = profiles[opening]._replace(reads=reads)
    return Code(
        operations,
        [instruction.control for instruction in kernel.instructions],
        profiles,
        flow,
        {block.end - 1: tuple(blocks[next_].start for next_ in block.successors) for block in blocks},
        [index for block in sorted(flow.order) for index in range(blocks[block].start, blocks[block].end)],
    )


def names(registers: int) -> str:
    listed = [NAME_OF[register] for register in registers_in(registers & ALL_REGISTERS)]
    return ", ".join(listed) if len(listed) <= 4 else f"{listed[0]} to {listed[-1]}"
