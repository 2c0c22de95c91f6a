"""The registers that metadata names in a way that the emitter cannot follow, so that they must stay."""

from collections import defaultdict

from sass2mlir.binary.attributes import Id
from sass2mlir.binary.frames import frame_registers
from sass2mlir.binary.mentions import hidden_mention, mentions
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.registers import ALL_REGISTERS, STACK_POINTER, File, mask_of
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.model import Kernel

_RENAMEABLE = ALL_REGISTERS & ~(1 << STACK_POINTER)


def named_registers(kernel: Kernel) -> dict[int, int]:
    """By instruction, a mask: a value that is live, read or written there in one of these stays in it."""
    function, count = kernel.function, len(kernel.instructions)
    if hidden_mention(function):
        return dict.fromkeys(range(count), _RENAMEABLE)
    named = defaultdict(int, kernel.analysis(named_lifetimes))
    for frame in function.frames:
        if mask := mask_of(map(File.R, frame_registers(frame) or ())) & _RENAMEABLE:
            for index in range(count)[frame.offset // WORD_BYTES : (frame.offset + frame.size) // WORD_BYTES]:
                named[index] |= mask
    return dict(named)


def named_reads(kernel: Kernel) -> dict[int, int]:
    """By instruction, the registers that an attribute looks at there, as if the instruction read them."""
    reads: dict[int, int] = defaultdict(int)
    for id, offset, general, uniform in () if hidden_mention(kernel.function) else mentions(kernel.function):
        index = offset // WORD_BYTES
        if index >= len(kernel.instructions):
            continue
        mask = mask_of((File.R(general), File.UR(uniform))) & _RENAMEABLE
        if id == Id.MBARRIER_INSTR_OFFSETS:  # the emitter follows the instruction's own address
            mask &= ~kernel.instructions[index].operation.effects.read_mask
        if mask:
            reads[index] |= mask
    return dict(reads)


def named_lifetimes(kernel: Kernel) -> dict[int, int]:
    """The masks of `named_reads`, at each instruction from a value's write to the one that looks at it."""
    reads = kernel.analysis(named_reads)
    if not reads:
        return {}
    flow = kernel.analysis(control_flow)
    held: dict[int, int] = defaultdict(int)
    at_end = [0] * len(flow.blocks)
    pending = {flow.block_of[index] for index in reads}
    while pending:
        number = pending.pop()
        block, live = flow.blocks[number], at_end[number]
        for index in reversed(range(block.start, block.end)):
            effects, read = kernel.instructions[index].operation.effects, reads.get(index, 0)
            if live | read:
                held[index] |= live | read
            live = read | (live if effects.keeps_old else live & ~effects.write_mask)
        for predecessor in block.predecessors:
            if live & ~at_end[predecessor]:
                at_end[predecessor] |= live
                pending.add(predecessor)
    return dict(held)
