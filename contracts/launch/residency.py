"""Blocks that wait for one another must be resident together: one that has not started sets no flag."""

import math
from collections.abc import Iterator

from sass2mlir.contracts.verdict import Verdict, unknown, violated
from sass2mlir.isa.operation import Operation
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.model import Kernel
from sass2mlir.launch.fit import MULTIPROCESSORS, Demands
from sass2mlir.launch.model import Launch
from sass2mlir.launch.sidecar.model import NewLaunch

_WAITS = "the kernel polls global memory, as blocks do that wait for one another"


def new_launch_faults(kernel: Kernel, new: NewLaunch) -> Iterator[Verdict]:
    """Only under `cooperative` does the driver promise it, whatever else runs on the GPU."""
    if new.cooperative is False and new.grid != (1, 1, 1):
        yield from (
            violated(f"{_WAITS}, and its launch is not cooperative", each) for each in kernel.analysis(polls)
        )


def launch_faults(kernel: Kernel, demands: Demands, launch: Launch) -> Iterator[Verdict]:
    """Hosts often rely on an idle GPU instead. In a larger grid, blocks may wait just for earlier ones."""
    room = demands.resident_blocks(launch.block, launch.dynamic_shared) * MULTIPROCESSORS
    if (blocks := math.prod(launch.grid)) > room:
        yield from (
            unknown(f"{_WAITS}, and only {room} of its {blocks} are resident at once", each)
            for each in kernel.analysis(polls)
        )


def polls(kernel: Kernel) -> tuple[int, ...]:
    """The loads that see other blocks' stores, and whose result can make a thread repeat them in place."""
    operations = [instruction.operation for instruction in kernel.instructions]
    if not (loads := [index for index, each in enumerate(operations) if _sees_other_blocks(each)]):
        return ()
    blocks = kernel.analysis(control_flow).blocks
    onward = {each.end - 1: [blocks[number].start for number in each.successors] for each in blocks}
    return tuple(index for index in loads if _repeats(operations, onward, index))


def _sees_other_blocks(operation: Operation) -> bool:
    return operation.opcode in ("LD", "LDG") and not {"GPU", "SYS"}.isdisjoint(operation.modifiers)


def _repeats(operations: list[Operation], onward: dict[int, list[int]], load: int) -> bool:
    """Whether a way back to it keeps its address, and passes a branch that depends on what it read."""
    effects = operations[load].effects
    address = sum((1 << each.width) - 1 << each.first for each in effects.uses if each.operand > 0)
    known = {(load, False): effects.write_mask}
    pending = list(known)
    while pending:
        here, was_decided = key = pending.pop()
        for index in onward.get(here, [here + 1]):
            if index == load:
                if was_decided:
                    return True
                continue
            step, carriers = operations[index].effects, known[key]
            if step.write_mask & address:
                continue
            depends = bool(step.read_mask & carriers)
            carriers = (
                carriers | step.write_mask
                if depends
                else carriers & ~(0 if step.keeps_old else step.write_mask)
            )
            after = index, was_decided or (depends and len(onward.get(index, ())) > 1)
            if after not in known or carriers & ~known[after]:
                known[after] = known.get(after, 0) | carriers
                pending.append(after)
    return False
