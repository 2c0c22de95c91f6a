"""The writes that matter although no SSA value of this thread shows it."""

from sass2mlir.isa.registers import STACK_POINTER
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.gatherings import gathered_registers
from sass2mlir.kernel.liveness import liveness
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.named import named_lifetimes
from sass2mlir.kernel.warp import parked_uniforms


def observed_writes(kernel: Kernel) -> frozenset[int]:
    """Use as `kernel.analysis(observed_writes)`: the instructions that write such a register.

    The machine may use R1 at any time, threads that wait on another side of a branch share the uniform
    registers, an attribute may name one, and a caller outside the section may read whatever is live at a
    return to it. A collective's stretch also runs for threads that arrived at another.
    """
    flow = kernel.analysis(control_flow)
    parked = kernel.analysis(parked_uniforms)
    returned = kernel.analysis(liveness).live_out if flow.escapes else [0] * len(flow.blocks)
    named = kernel.analysis(named_lifetimes)
    observed = list(kernel.analysis(gathered_registers))
    for block, always, at_end in zip(flow.blocks, parked, returned, strict=True):
        for index in reversed(range(block.start, block.end)):
            effects = kernel.instructions[index].operation.effects
            if effects.write_mask & (always | at_end | named.get(index, 0) | 1 << STACK_POINTER):
                observed.append(index)
            if not effects.keeps_old:
                at_end &= ~effects.write_mask
    return frozenset(observed)
