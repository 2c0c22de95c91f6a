"""A forward analysis over one thread's control flow."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from sass2mlir.isa.operation import Operation
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.model import Kernel

_State = TypeVar("_State")


def forward(
    kernel: Kernel,
    start: _State,
    after: Callable[[Operation, _State], _State],
    join: Callable[[_State, _State], _State],
) -> Iterator[tuple[int, Operation, _State]]:
    """Each reachable instruction, with the state before it. States are never changed in place."""
    flow = kernel.analysis(control_flow)
    arriving = dict.fromkeys(flow.entries, start)
    stale = set(arriving)
    while stale:
        for number in flow.order:
            if number not in stale:
                continue
            stale.remove(number)
            block, state = flow.blocks[number], arriving[number]
            for instruction in kernel.instructions[block.start : block.end]:
                state = after(instruction.operation, state)
            for successor in block.successors:
                joined = join(arriving.get(successor, state), state)
                if joined != arriving.get(successor):
                    arriving[successor] = joined
                    stale.add(successor)
    for number, state in sorted(arriving.items()):
        for index in range(flow.blocks[number].start, flow.blocks[number].end):
            operation = kernel.instructions[index].operation
            yield index, operation, state
            state = after(operation, state)
