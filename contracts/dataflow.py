"""Forward analyses over one thread's control flow, for the checkers alone. No state is changed in place."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from sass2mlir.isa.operation import Operation
from sass2mlir.kernel.flow import Block, Flow, control_flow
from sass2mlir.kernel.model import Kernel

_State = TypeVar("_State")


def settle(
    flow: Flow,
    starts: dict[int, _State],
    through: Callable[[Block, _State], _State],
    join: Callable[[_State, _State], _State],
) -> dict[int, _State]:
    """The state that enters each reachable block, from those that enter `flow.entries`."""
    arriving, stale = starts.copy(), set(starts)
    while stale:
        for number in flow.order:
            if number not in stale:
                continue
            stale.remove(number)
            state = through(flow.blocks[number], arriving[number])
            for successor in flow.blocks[number].successors:
                joined = join(arriving.get(successor, state), state)
                if joined != arriving.get(successor):
                    arriving[successor] = joined
                    stale.add(successor)
    return arriving


def forward(
    kernel: Kernel,
    start: _State,
    after: Callable[[Operation, _State], _State],
    join: Callable[[_State, _State], _State],
) -> Iterator[tuple[int, Operation, _State]]:
    """Each reachable instruction, with the state before it."""
    flow = kernel.analysis(control_flow)

    def through(block: Block, state: _State) -> _State:
        for instruction in kernel.instructions[block.start : block.end]:
            state = after(instruction.operation, state)
        return state

    for number, state in sorted(settle(flow, dict.fromkeys(flow.entries, start), through, join).items()):
        for index in range(flow.blocks[number].start, flow.blocks[number].end):
            operation = kernel.instructions[index].operation
            yield index, operation, state
            state = after(operation, state)
