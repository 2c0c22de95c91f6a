"""The pairs of dependent instructions whose least distance is measured. They meet in R16, P0, UR20 or UP0."""

import itertools
from collections.abc import Iterator

from sass2mlir.isa.registers import File
from tools.timing import opcodes
from tools.timing.listing import lines_of, profile

_WRITERS = lines_of("""
    IADD3 R16, R8, R9, RZ; FFMA R16, R8, R9, R10; FFMA R16, R8, R10, R12; IMAD R16, R8, R9, R10
    IMAD.WIDE.U32 R16, R8, R9, R10; IMAD.HI.U32 R16, R8, R9, R10
    HFMA2 R16, R8, R9, R10; HFMA2.MMA R16, R8, R9, R10; HADD2.F32 R16, -RZ, R8.H0_H0
    DFMA R16, R8, R10, R12; VOTE.ANY R16, PT, P1; CS2R R16, SRZ
    HMMA.16816.F32 R16, R8, R12, RZ; HMMA.16816.F16 R16, R8, R12, R14
    HMMA.1688.F32 R16, R8, R12, RZ; HMMA.1688.F16 R16, R8, R12, R14
    HMMA.1688.F32.TF32 R16, R8, R12, RZ; HMMA.1684.F32.TF32 R16, R8, R12, RZ
    IMMA.16832.S8.S8 R16, R8.ROW, R12.COL, RZ; IMMA.16816.S8.S8 R16, R8.ROW, R12.COL, RZ
    IMMA.8816.S8.S8 R16, R8.ROW, R12.COL, RZ
""")
# {0} is a register of the result, and {1} is the pair that holds it.
_READERS = lines_of("""
    IADD3 R20, {0}, R9, RZ; FFMA R20, {0}, R9, R10; FFMA R20, R8, R9, {0}; IMAD R20, {0}, R9, R10
    IMAD.WIDE.U32 R20, {0}, R9, R10; IMAD.WIDE.U32 R20, R8, R9, {1}
    HFMA2 R20, {0}, R9, R10; HFMA2.MMA R20, {0}, R9, R10; HADD2.F32 R20, -RZ, {0}.H1_H1
    DFMA R20, {1}, R10, R12; R2UR UR22, {0}
    HMMA.16816.F32 R20, R16, R12, RZ; HMMA.16816.F32 R20, R8, {1}, RZ; HMMA.16816.F32 R20, R8, R12, R16
    MUFU.RCP R20, {0}; SHFL.BFLY PT, R20, {0}, 0x1, 0x1f; STS [R6], {0}; STG.E desc[UR4][R4.64+0x4], {0}
""")
_OVERWRITERS = lines_of("""
    MOV {0}, R11; FMUL {0}, R11, R12; IMAD.WIDE.U32 {1}, R11, R12, RZ; HADD2 {0}, R11, R12
    DADD {1}, R12, R14; HMMA.1688.F32 R16, R10, R13, RZ; MUFU.EX2 {0}, R11; LDS {0}, [R6]
""")
# Writers, and then readers, of each other kind of register.
_OTHERS = {
    """
    ISETP.LT.AND P0, PT, R8, R9, PT; FSETP.LT.AND P0, PT, R8, R9, PT; IADD3 R16, P0, R8, R9, RZ
    DSETP.LT.AND P0, PT, R8, R10, PT; HSETP2.LT.AND P0, PT, R8, R9, PT; VOTE.ANY RZ, P0, P1
    IMAD.WIDE.U32 R16, P0, R8, R9, R10; LEA R16, P0, R8, R9, 0x1f; LOP3.LUT P0, RZ, R8, 0x1, RZ, 0xc0, !PT
    PLOP3.LUT P0, PT, P1, PT, PT, 0x80, 0x0; R2P PR, R8, 0x1
    """: """
    @P0 MOV R20, R9; @P0 FMUL R20, R8, R9; SEL R20, R8, R9, P0; IMAD.X R20, R8, R9, R10, P0
    DSETP.LT.XOR P2, PT, R8, R12, P0; HSETP2.LT.XOR P2, PT, R8, R10, P0; VOTE.ANY R20, PT, P0
    VOTEU.ANY UR22, UPT, P0; HMNMX2 R20, R8, R9, P0; IADD3.X R20, R8, R9, RZ, P0, !PT; P2R R20, PR, RZ, 0x1
    PLOP3.LUT P2, PT, P0, P1, PT, 0x3c, 0x0; HFMA2.RELU R20, R8, R9, R10, P0; @P0 LDS R20, [R6]
    """,
    """
    UIADD3 UR20, UR16, UR17, URZ; UIMAD UR20, UR16, UR17, UR18; UMOV UR20, 0x3ff53d55; UMOV UR20, UR16
    ULDC UR20, c[0x0][0x220]; R2UR UR20, R8; VOTEU.ANY UR20, UPT, P1
    """: """
    IADD3 R20, R8, UR20, RZ; FFMA R20, R8, UR20, R10; IMAD.WIDE.U32 R20, R8, UR20, R10
    HFMA2 R20, R8, UR20, R10; DFMA R20, R8, UR20, R10; MUFU.RCP R20, UR20
    UIADD3 UR22, UR20, UR17, URZ; UMOV UR22, UR20
    """,
    """
    UISETP.NE.AND UP0, UPT, UR16, URZ, UPT; VOTEU.ANY URZ, UP0, P1; UR2UP UPR, UR16, 0x1
    UPLOP3.LUT UP0, UPT, UPT, UPT, UPT, 0x80, 0x0; UIADD3 UR20, UP0, UR16, -0x1, URZ
    """: """
    PLOP3.LUT P2, PT, PT, PT, UP0, 0x80, 0x0; USEL UR22, UR16, UR17, UP0; @UP0 UIADD3 UR22, UR16, UR17, URZ
    """,
}
_UNIFORM_OVERWRITERS = ("UMOV UR20, 0x77", "ULOP3.LUT UR20, UR18, UR19, URZ, 0x3c, !UPT")
# What each other opcode is tried after, and before.
_NEIGHBOURS = {
    "R": ("IADD3 {0}, {1}, R11, RZ", "FFMA {0}, {1}, R11, R12", "HFMA2 {0}, {1}, R11, R12"),
    "UR": ("UIADD3 {0}, {1}, UR19, URZ", "UMOV {0}, {1}"),
}


def pairs() -> Iterator[tuple[str, str]]:
    """Reads after writes, writes after writes, and writes after reads."""
    for writer in _WRITERS:
        written = (profile(writer).writes & File.R.mask).bit_length() - 1
        later = (_at(template, number) for number in (16, written) for template in _READERS + _OVERWRITERS)
        yield from ((writer, second) for second in dict.fromkeys(later))
    for reader, overwriter in itertools.product(_READERS, _OVERWRITERS):
        if _is_timed(_at(reader, 16)):
            yield _at(reader, 16), _at(overwriter, 16)
    for overwriter in _OVERWRITERS:
        yield "HMMA.16816.F32 R20, R16, R12, RZ", _at(overwriter, 19)
        yield "HMMA.16816.F32 R20, R8, R12, R16", _at(overwriter, 19)
    for writers, readers in _OTHERS.items():
        yield from itertools.product(lines_of(writers), lines_of(readers))
        for first in (line for line in lines_of(writers + readers) if "UR20" in line and _is_timed(line)):
            yield from ((first, second) for second in _UNIFORM_OVERWRITERS)
    yield from _of_each_opcode()


def _of_each_opcode() -> Iterator[tuple[str, str]]:
    for opcode, neighbour in itertools.product(opcodes.VECTOR, _NEIGHBOURS["R"]):
        for first, second in ((opcode, neighbour), (neighbour, opcode)):
            yield first.format("R16", "R8"), second.format("R20", "R16")
    for opcode in opcodes.UNIFORM:
        yield opcode.format("UR20", "UR16"), "IADD3 R20, R8, UR20, RZ"
        for neighbour in _NEIGHBOURS["UR"]:
            for first, second in ((opcode, neighbour), (neighbour, opcode)):
                yield first.format("UR20", "UR16"), second.format("UR22", "UR20")


def _at(template: str, number: int) -> str:
    return template.format(f"R{number}", f"R{number & ~1}")


def _is_timed(instruction: str) -> bool:
    return not profile(instruction).unit.variable
