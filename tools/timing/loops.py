"""The kernel that times a pattern of instructions: every warp repeats it until the SM's clock says stop.

A pattern is a listing in which `e` and `o` stand for an even and an odd source, `E` and `O` for such results,
and `3* ` repeats a line. Each letter takes the next register of its kind, so nothing depends on anything.
A fixed count of trips would not do: the scheduler starves some warps, which would then finish alone.
"""

import itertools
import re

from sass2mlir.isa.operation import Kind
from sass2mlir.isa.registers import CONSTANT_REGISTERS, File, mask_of
from sass2mlir.isa.traits import Trait, traits_of
from tools.timing.listing import Line, lines_of, link, parse
from tools.timing.template import register_count

# The same pattern is timed in a short loop and a long one. The difference is free of the loop's own cost.
_SHORT_LOOP, _LONG_LOOP = 120, 3
_POOLS = {"e": range(8, 20, 2), "o": range(9, 20, 2), "E": range(24, 30, 2), "O": range(25, 30, 2)}
_LETTER = re.compile(r"\b[eoEO](?=,| /|$)(?<!\.E)")
_FIRST_FREE = 8
# R4 and R6 are each lane's global and shared address, and R7 is zero.
_FRAME = mask_of([*map(File.R, range(_FIRST_FREE)), *map(File.UR, range(16)), File.P(6)])
_ADDRESSING = (Kind.ADDRESS, Kind.DESCRIBED, Kind.CONSTANT)

_BEFORE = """
    ULDC.64 UR4, c[0x0][0x208]; ULDC.64 UR6, c[0x0][0x218]; ULDC.64 UR8, c[0x0][0x210]
    ULDC UR10, c[0x0][0x220]; UMOV UR16, 0x3f803c00; UMOV UR17, 0x3f803c00
    S2R R3, SR_LANEID /2 w0
    MOV R7, {stride:#x} /6 [0]
    IMAD R6, R3, R7, 0x400 /2
    IMAD.WIDE.U32 R4, R3, R7, UR6 /6
    MOV R7, RZ /2; MOV R0, RZ /2; MOV R3, 0xffffffff /6
    BAR.SYNC.DEFER_BLOCKING 0x0, 0x0 /6
    CS2R.32 R1, SR_CLOCKLO /15y
    IADD3 R2, R1, UR10, RZ /6
    BAR.SYNC.DEFER_BLOCKING 0x0, 0x0 /6
    top:
    ISETP.LT.AND P6, PT, R3, RZ, PT /2
    IADD3 R3, R1, -R2, RZ /2
    CS2R.32 R1, SR_CLOCKLO /2
    VIADD R0, R0, 0x1
"""
# Each warp stores its trips, the time, its deadline and its SM. The STS waits out every read of R4 and R6.
_AFTER = """
    @P6 BRA top /5
    STS [R6], R7 /2 r5
    CS2R.32 R1, SR_CLOCKLO /15y [012345]
    S2R R3, SR_VIRTUALSMID /2 w5; S2R R4, SR_TID.X /2 w5; S2R R5, SR_CTAID.X /2 w5
    MOV R6, 0x10 /6 [5]
    IMAD R4, R5, 0x400, R4 /6
    SHF.R.U32.HI R4, RZ, 0x5, R4 /6
    IMAD.WIDE.U32 R4, R4, R6, UR8 /6
    STG.E.128 desc[UR4][R4.64], R0
    EXIT /5
"""


def steps_of(pattern: str) -> list[str]:
    counted = (line.rpartition("* ") for line in lines_of(pattern))
    return [line for count, _, line in counted for _ in range(int(count or 1))]


def expand(pattern: str, repeats: int) -> list[str]:
    pools = {letter: itertools.cycle(numbers) for letter, numbers in _POOLS.items()}
    steps = steps_of(pattern) * repeats
    return [_LETTER.sub(lambda letter: f"R{next(pools[letter[0]])}", step) for step in steps]


def loops_of(pattern: str, stride: int) -> dict[int, list[Line]]:
    """The two kernels, by how often a trip repeats the pattern. Lanes' addresses are `stride` bytes apart."""
    repeats = max(round(_SHORT_LOOP / len(steps_of(pattern))), 1)
    body = expand(pattern, repeats)
    code = [parse(line) for line in body]
    for line in set(code):
        _require_harmless(line)
    filling = [f"MOV R{number}, 0x3f803c00 /2" for number in range(_FIRST_FREE, register_count(code) - 2)]
    before = filling + lines_of(_BEFORE.format(stride=stride))
    return {repeats * times: link(before + body * times + lines_of(_AFTER)) for times in (1, _LONG_LOOP)}


def _require_harmless(line: Line) -> None:
    """Patterns ignore latencies, so no value of theirs may steer anything."""
    operation = line.operation
    addresses = {
        r for operand in operation.operands if operand.kind in _ADDRESSING for r in operand.registers
    }
    steers = Trait.JUMPS in traits_of(operation) or mask_of(addresses - CONSTANT_REGISTERS) & ~_FRAME
    if steers or operation.effects.write_mask & _FRAME:
        raise ValueError(f"{operation.opcode} could make the probe hang or fault")
