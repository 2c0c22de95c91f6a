"""How many general registers hold a value that may still be read, before each instruction."""

from sass2mlir.isa.registers import File
from sass2mlir.kernel.flow import Flow, control_flow
from sass2mlir.kernel.liveness import live_before, liveness
from sass2mlir.kernel.model import Kernel


def live_registers(kernel: Kernel) -> list[int]:
    """A guarded write kills nothing, so a register counts only once something may have written it."""
    flow, effects = kernel.analysis(control_flow), [each.operation.effects for each in kernel.instructions]
    owned = File.R.mask & ((1 << kernel.function.register_count) - 1)
    counts = []
    for block, live, written in zip(
        flow.blocks, kernel.analysis(liveness).live_out, _written_before(kernel, flow), strict=True
    ):
        own, needed = effects[block.start : block.end], []
        for each in reversed(own):
            live = live_before(each, live)
            needed.append(live & owned)
        for each, mask in zip(own, reversed(needed), strict=True):
            counts.append((mask & written).bit_count())
            written |= each.write_mask
    return counts


def _written_before(kernel: Kernel, flow: Flow) -> list[int]:
    writes, before = [0] * len(flow.blocks), [0] * len(flow.blocks)
    for number, instruction in zip(flow.block_of, kernel.instructions, strict=True):
        writes[number] |= instruction.operation.effects.write_mask
    for entry in flow.entries[kernel.function.is_entry :]:  # a function is given its arguments
        before[entry] = File.R.mask
    is_stale = True
    while is_stale:
        is_stale = False
        for number in flow.order:
            after = before[number] | writes[number]
            for successor in flow.blocks[number].successors:
                is_stale |= bool(after & ~before[successor])
                before[successor] |= after
    return before
