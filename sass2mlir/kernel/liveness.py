"""The registers whose value one thread may still read, as masks by block."""

from collections.abc import Sequence
from typing import NamedTuple

from sass2mlir.isa.operation import Effects
from sass2mlir.isa.registers import ALL_REGISTERS
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.model import Instruction, Kernel


class Liveness(NamedTuple):
    live_in: tuple[int, ...]
    live_out: tuple[int, ...]


def liveness(kernel: Kernel) -> Liveness:
    """Use as `kernel.analysis(liveness)`. It covers unreachable blocks too. A possible write is no kill."""
    flow = kernel.analysis(control_flow)
    blocks = flow.blocks
    summaries = [_summary(kernel.instructions[block.start : block.end]) for block in blocks]
    live_in = [reads for reads, _ in summaries]
    live_out = [ALL_REGISTERS if block in flow.escapes else 0 for block in range(len(blocks))]
    if not kernel.function.is_entry:
        live_in[0] = ALL_REGISTERS
    # Sweeps in layout order, not a work list: code is laid out so that few edges run backwards.
    stale = [True] * len(blocks)
    while any(stale):
        for number in reversed(range(len(blocks))):
            if not stale[number]:
                continue
            stale[number] = False
            live = live_in[number] = live_in[number] | live_out[number] & summaries[number][1]
            for predecessor in blocks[number].predecessors:
                if live & ~live_out[predecessor]:
                    live_out[predecessor] |= live
                    stale[predecessor] = True
    return Liveness(tuple(live_in), tuple(live_out))


def live_before(effects: Effects, live: int) -> int:
    """One step back over an instruction, from what is live after it."""
    return (live if effects.keeps_old else live & ~effects.write_mask) | effects.read_mask


def _summary(instructions: Sequence[Instruction]) -> tuple[int, int]:
    """The registers that are read before they are written, and those that may pass through unwritten."""
    reads, unwritten = 0, ALL_REGISTERS
    for operation, _, _ in instructions:
        effects = operation.effects
        reads |= effects.read_mask & unwritten
        if not effects.keeps_old:
            unwritten &= ~effects.write_mask
    return reads, unwritten
