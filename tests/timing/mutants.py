"""Faults seeded into real kernels. The oracles know nothing of the contract's tables: each picks only cases
that are plain to see in one run of unguarded, straight-line code."""

import dataclasses

from sass2mlir.isa import codec
from sass2mlir.isa.operation import GUARD
from sass2mlir.isa.registers import File
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.load import decode_kernel

PIPES = {
    **dict.fromkeys(("FADD", "FMUL", "FFMA"), "fma"),
    **dict.fromkeys(("IADD3", "LOP3", "SHF", "LEA", "ISETP", "FSETP", "SEL", "PRMT", "MOV"), "alu"),
    **dict.fromkeys(("DADD", "DMUL", "DFMA"), "double"),
    **dict.fromkeys(("STG", "STS", "LDG", "LDS"), "memory"),
}
CYCLES = {
    ("fma", "fma"): 4,
    ("alu", "alu"): 4,
    ("fma", "alu"): 5,
    ("alu", "fma"): 5,
    ("alu", "memory"): 5,
    ("fma", "memory"): 5,
    ("double", "double"): 8,
    ("double", "alu"): 10,
}
GUARD_CYCLES = 13


def mutate(kernel, index, **fields):
    operation, control, _ = kernel.instructions[index]
    word = codec.encode(operation, control._replace(**fields)).to_bytes(16, "little")
    text = kernel.function.text
    return decode_kernel(
        dataclasses.replace(kernel.function, text=text[: 16 * index] + word + text[16 * index + 16 :])
    )


def runs(kernel):
    """Each reachable unguarded instruction, with the rest of its block."""
    flow = kernel.analysis(control_flow)
    for block in map(flow.blocks.__getitem__, flow.order):
        for first in range(block.start, block.end):
            if not kernel.instructions[first].operation.guarded:
                yield first, kernel.instructions[first], range(first + 1, block.end)


def short_stalls(kernel):
    """Yield (the index to change, its new fields, producer, consumer), as do the others."""
    code = kernel.instructions
    for first, (producer, _, _), rest in runs(kernel):
        written = producer.effects.write_mask
        second = next((i for i in rest[:13] if written & touched(code[i].operation)), None)
        if second is None or not written & code[second].operation.effects.read_mask:
            continue
        consumer, pipe = code[second].operation, PIPES.get(producer.opcode)
        if pipe == "alu" and any(
            use.operand == GUARD and written >> use.first & 1 for use in consumer.effects.uses
        ):
            need = GUARD_CYCLES
        else:
            need = CYCLES.get((pipe, PIPES.get(consumer.opcode))) if written & File.R.mask else None
        stalls = [code[i].control.stall for i in range(first, second)]
        if sum(stalls) == need and stalls[-1] > 1:
            yield second - 1, {"stall": stalls[-1] - 1}, first, second


def dropped_waits(kernel):
    code = kernel.instructions
    for first, (producer, control, _), rest in runs(kernel):
        results, sources = producer.effects.write_mask, producer.effects.read_mask & File.R.mask
        for board in {control.write_scoreboard, control.read_scoreboard} - {None}:
            second = next(
                (i for i in rest if code[i].control.wait or "BAR" in code[i].operation.opcode), None
            )
            if second is None or code[second].control.wait != 1 << board:
                continue
            consumer = code[second].operation
            reads_result = board == control.write_scoreboard and consumer.effects.read_mask & results
            overwrites = (
                consumer.opcode in ("MOV", "IADD3", "IMAD", "FFMA") and consumer.effects.write_mask & sources
            )
            if reads_result or overwrites:
                yield second, {"wait": 0}, first, second


def stale_reuse(kernel):
    """`FFMA R2, R2.reuse, ...` before an instruction that reads the new R2 as its first source."""
    code = kernel.instructions
    for first, (producer, control, _), rest in runs(kernel):
        if not rest or control.stall > 11:
            continue
        consumer = code[first + 1].operation
        pipes = {PIPES.get(producer.opcode), PIPES.get(consumer.opcode)}
        if pipes <= {"alu", "fma"} or pipes == {"double"}:
            cached = first_source(producer)
            if cached in producer.effects.writes and cached == first_source(consumer):
                yield first, {"yields": False, "reuse": 1}, first, first + 1


def first_source(operation):
    slots = codec.reuse_slots(operation)
    return operation.operands[slots.index(0)].registers[0] if 0 in slots else None


def touched(operation):
    return operation.effects.read_mask | operation.effects.write_mask
