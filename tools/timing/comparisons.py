"""The kernel that runs a few lines in up to 32 ways, and notes which of them change the result.

Each thread stores a mask with a bit for each trial. The lines may write R16 to R31, P0, P2, UR20 to UR23 and
UP0. R8 to R15 and P1 are random, UR16 to UR19 are constant, and R4 and R6 are the thread's own addresses.
"""

from collections.abc import Iterator, Mapping, Sequence

from sass2mlir.isa.registers import FILE_OF, NAME_OF, File, mask_of, registers_in
from tools.timing.listing import Line, lines_of, link, parse

# Two trials are controls. One must change the result, and the other, which is the reference again, must not.
CHANGED, REPEATED = 0, 31
_WORK = mask_of([*map(File.R, range(16, 32)), *map(File.UR, range(20, 24)), File.P(0), File.P(2), File.UP(0)])

_BEFORE = """
    ULDC.64 UR4, c[0x0][0x208]; ULDC.64 UR6, c[0x0][0x218]; ULDC.64 UR8, c[0x0][0x210]
    ULDC UR10, c[0x0][0x220]
    UMOV UR16, 0x3ff13d11; UMOV UR17, 0x3ff23e22; UMOV UR18, 0x3ff33f33; UMOV UR19, 0x3ff43c44
    S2R R0, SR_TID.X /2 w0; S2R R1, SR_CTAID.X /2 w0
    MOV R2, 0x40 /2; MOV R3, 0x10 /2; MOV R7, 0x8 /6 [0]
    IMAD.WIDE.U32 R24, R0, R2, UR6 /6
    LDG.E.128 R8, desc[UR4][R24.64] /2 w0; LDG.E.128 R12, desc[UR4][R24.64+0x10] /2 w0
    LDG.E.128 R32, desc[UR4][R24.64+0x20] /2 w0; LDG.E.128 R36, desc[UR4][R24.64+0x30] /2 w0
    IMAD R6, R0, R3, 0x400 /2
    IMAD R0, R1, 0x400, R0 /6
    IMAD.WIDE.U32 R4, R0, R7, UR8 /6
    MOV R2, RZ /2 [0]
    ISETP.LT.AND P1, PT, R15, RZ, PT /2
    STS [R6], R14 /2 r0
"""
# Later passes find the code in the instruction cache, where a miss cannot lengthen a distance.
_AFTER = """
    UIADD3 UR10, UR10, -0x1, URZ /15y
    ISETP.NE.AND P6, PT, RZ, UR10, PT /15y
    @P6 BRA top /5
    STG.E desc[UR4][R4.64], R2
    EXIT /5
"""
_SETTLE = ("NOP /15y", "NOP /15y [0]", "NOP /15y")
_READ_BACK = {"STS": "LDS R1, [R6] /2 w0", "STG": "LDG.E.STRONG.SYS R1, desc[UR4][R4.64+0x4] /2 w0"}


def comparison_of(reference: Sequence[str], trials: Mapping[int, Sequence[str]], observed: int) -> list[Line]:
    """The result is the registers `observed`, and whatever the reference stores."""
    operations = [parse(line).operation for line in reference]
    touched = 0
    for operation in operations:
        touched |= operation.effects.read_mask | operation.effects.write_mask
    if any(parse(line).operation.effects.write_mask & ~_WORK for lines in trials.values() for line in lines):
        raise ValueError(f"{'; '.join(reference)} could make the probe hang or fault")
    before = [*map(_poison, registers_in(touched & _WORK)), "MOV R3, RZ /15y [01]"]
    after = [*_SETTLE, *_digest({operation.opcode for operation in operations}, observed)]
    return trials_against(lines_of(_BEFORE), before, reference, trials, after)


def trials_against(
    setup: Sequence[str],
    before: Sequence[str],
    reference: Sequence[str],
    trials: Mapping[int, Sequence[str]],
    after: Sequence[str],
) -> list[Line]:
    """`setup` clears R2, points R4 at the output and puts the passes in UR10. `after` digests into R3."""
    lines = [*setup, "top:", *before, *reference, *after, "MOV R7, R3 /6"]
    for bit, trial in {REPEATED: reference, **trials}.items():
        lines += [*before, *trial, *after, "ISETP.NE.AND P6, PT, R3, R7, PT /13y"]
        lines.append(f"@P6 LOP3.LUT R2, R2, {1 << bit:#x}, RZ, 0xfc, !PT /2")
    return link(lines + lines_of(_AFTER))


def is_sound(mask: int) -> bool:
    return bool(mask >> CHANGED & 1) and not mask >> REPEATED & 1


def _poison(register: int) -> str:
    name, file = NAME_OF[register], FILE_OF[register]
    number = register - file.first
    return {
        File.R: f"MOV {name}, R{32 + number % 8} /2",
        File.P: f"ISETP.LT.AND {name}, PT, R{32 + number}, RZ, PT /2",
        File.UR: f"UMOV {name}, {0x3FF83A00 + 0x10101 * number:#x} /2",
        File.UP: f"UISETP.NE.AND {name}, UPT, URZ, URZ, UPT /2",
    }[file]


def _digest(opcodes: set[str], observed: int) -> Iterator[str]:
    """Leaves it in R3."""
    for opcode in sorted(opcodes & _READ_BACK.keys()):
        yield from (_READ_BACK[opcode], "IMAD R3, R3, 0x21, R1 /6 [0]")
    for register in registers_in(observed):
        name = NAME_OF[register]
        yield from {
            File.P: [f"SEL R1, R8, R9, {name} /6"],
            File.UP: [f"USEL UR11, UR16, UR17, {name} /15y", "MOV R1, UR11 /6"],
        }.get(FILE_OF[register], [f"MOV R1, {name} /6"])
        yield "IMAD R3, R3, 0x21, R1 /6"
