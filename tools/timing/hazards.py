"""The kernel that tries two dependent instructions at every distance, and notes where the result changes.

Each thread stores a mask. Bit d is set if distance d ever gave another result than a long one did. Two more
bits are controls: the opposite order must change the result, and the long distance, tried again, must not.
"""

from collections.abc import Iterator

from sass2mlir.isa.control import MAX_STALL, MAX_STALL_WITHOUT_YIELD
from sass2mlir.isa.registers import FILE_OF, NAME_OF, File, mask_of, registers_in
from sass2mlir.isa.timing.profile import Profile, profiles_of
from tools.timing.listing import Line, lines_of, link, parse

SWAPPED, REPEATED = 0, 31
_FAR = 45
# What the pair may write. Its other sources are R8 to R15, P1, and UR16 to UR19, and are random or constant.
_WORK = mask_of([*map(File.R, range(16, 24)), *map(File.UR, range(20, 24)), File.P(0), File.P(2), File.UP(0)])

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
    top:
"""
# Later passes find the code in the instruction cache, where a miss cannot lengthen a distance.
_AFTER = """
    UIADD3 UR10, UR10, -0x1, URZ /15y
    ISETP.NE.AND P6, PT, RZ, UR10, PT /15y
    @P6 BRA top /5
    STG.E desc[UR4][R4.64], R2
    EXIT /5
"""
_READ_BACK = {"STS": "LDS R1, [R6] /2 w0", "STG": "LDG.E.STRONG.SYS R1, desc[UR4][R4.64+0x4] /2 w0"}


def distances_of(first: str) -> range:
    return range(1, 31 if _profile(first).unit.matrix else 17)


def hazard_of(first: str, second: str) -> list[Line]:
    if (_profile(first).writes | _profile(second).writes) & ~_WORK:
        raise ValueError(f"'{first}' and '{second}' could make the probe hang or fault")
    lines = [*lines_of(_BEFORE), *_trial(first, second, _FAR), "MOV R7, R3 /6"]
    trials = {SWAPPED: (second, first, _FAR), REPEATED: (first, second, _FAR)}
    for bit, trial in (trials | {cycles: (first, second, cycles) for cycles in distances_of(first)}).items():
        lines += _trial(*trial)
        lines += [
            "ISETP.NE.AND P6, PT, R3, R7, PT /13y",
            f"@P6 LOP3.LUT R2, R2, {1 << bit:#x}, RZ, 0xfc, !PT /2",
        ]
    return link(lines + lines_of(_AFTER))


def _profile(instruction: str) -> Profile:
    return profiles_of([parse(instruction).operation])[0]


def _trial(first: str, second: str, distance: int) -> Iterator[str]:
    """Leaves in R3 a digest of all that the two wrote."""
    pair = _profile(first), _profile(second)
    written = pair[0].writes | pair[1].writes
    yield from map(_poison, registers_in((written | pair[0].reads | pair[1].reads) & _WORK))
    yield "MOV R3, RZ /15y [01]"
    yield from _followed_by_gap(first, distance)
    yield from _followed_by_gap(second, _FAR)
    for profile in pair:
        if profile.name in _READ_BACK:
            yield from (_READ_BACK[profile.name], "IMAD R3, R3, 0x21, R1 /6 [0]")
    for register in registers_in(written):
        yield from _digest(register)


def _followed_by_gap(instruction: str, cycles: int) -> Iterator[str]:
    profile = _profile(instruction)
    boards = "" if not profile.unit.variable else " w0" if profile.writes else " r0"
    while cycles:
        stall = min(cycles, MAX_STALL)
        yield f"{instruction} /{stall}{'y' * (stall > MAX_STALL_WITHOUT_YIELD)}{boards}"
        instruction, boards, cycles = "NOP", " [0]" if boards else "", cycles - stall


def _poison(register: int) -> str:
    name, file = NAME_OF[register], FILE_OF[register]
    number = register - file.first
    return {
        File.R: f"MOV {name}, R{32 + number % 8} /2",
        File.P: f"ISETP.LT.AND {name}, PT, R{32 + number}, RZ, PT /2",
        File.UR: f"UMOV {name}, {0x3FF83A00 + 0x10101 * number:#x} /2",
        File.UP: f"UISETP.NE.AND {name}, UPT, URZ, URZ, UPT /2",
    }[file]


def _digest(register: int) -> list[str]:
    name = NAME_OF[register]
    fetch = {
        File.R: [f"MOV R1, {name} /6"],
        File.P: [f"SEL R1, R8, R9, {name} /6"],
        File.UR: [f"MOV R1, {name} /6"],
        File.UP: [f"USEL UR11, UR16, UR17, {name} /15y", "MOV R1, UR11 /6"],
    }
    return [*fetch[FILE_OF[register]], "IMAD R3, R3, 0x21, R1 /6"]
