"""The patterns that are timed, by topic. `loops` explains the notation."""

from collections.abc import Iterator
from typing import NamedTuple

from tools.timing import contention, opcodes
from tools.timing.listing import lines_of


class Pattern(NamedTuple):
    topic: str
    text: str
    stride: int = 4  # bytes between the addresses of neighbouring lanes


class Witness(NamedTuple):
    line: str
    interval: int


# Each reads at most one register of a bank where it can, so that its pipe alone limits it.
_FIXED = lines_of("""
    FFMA E, e, o, 1; IMAD E, e, o, RZ; IMAD.WIDE E, e, o, RZ; IMAD.HI E, e, o, RZ; IADD3 E, e, o, RZ
    ISETP.LT.AND P0, PT, e, o, PT; PLOP3.LUT P0, PT, P1, P2, PT, 0x80, 0x0; FSETP.LT.AND P0, PT, e, o, PT
    F2FP.F16.F32.PACK_AB E, e, o; HFMA2 E, e, o, RZ; HSETP2.LT.AND P0, PT, e, o, PT
    HADD2.F32 E, -RZ, R9.H0_H0; HFMA2.MMA E, e, o, RZ; DFMA E, e, 2, RZ; DSETP.LT.AND P0, PT, e, 1, PT
    VOTE.ANY E, PT, P1; CS2R E, SRZ; NOP
    UIADD3 UR20, UR16, UR17, URZ; UMOV UR20, 0x1; ULDC UR20, c[0x0][0x220]; R2UR UR20, e
    VOTEU.ANY UR20, UPT, P1
    HMMA.16816.F32 R24, R8, R12, RZ; HMMA.16816.F16 R24, R8, R12, RZ; HMMA.1688.F32 R24, R8, R12, RZ
    HMMA.1688.F16 R24, R8, R12, RZ; HMMA.1688.F32.TF32 R24, R8, R12, RZ; HMMA.1684.F32.TF32 R24, R8, R12, RZ
    IMMA.16832.S8.S8 R24, R8.ROW, R12.COL, RZ; IMMA.16816.S8.S8 R24, R8.ROW, R12.COL, RZ
""")
_FIXED += [line.format("E", "R12").replace("R10", "RZ") for line in opcodes.VECTOR]
_FIXED += [line.format("UR20", "UR16") for line in opcodes.UNIFORM]
_STRIDES = {
    4: """
        MUFU.EX2 E, o; MUFU.RSQ E, o; MUFU.TANH E, o; F2I.NTZ E, o; I2F.U32 E, o; FRND E, o; F2F.F16.F32 E, o
        F2F.F64.F32 E, o; F2F.F32.F64 E, e; POPC E, o; FLO.U32 E, o; BREV E, o; FCHK P0, e, o
        SHFL.BFLY PT, E, o, 0x1, 0x1f; REDUX UR20, e; S2R E, SR_TID.X; S2UR UR20, SR_CTAID.X
        LDC E, c[0x0][R7+0x210]; LDC.64 E, c[0x0][0x210]; LDS E, [R6]; STS [R6], o
        LDG.E E, desc[UR4][R4.64]; STG.E desc[UR4][R4.64], o; DMMA.8x8x4 R24, R8, R10, R12""",
    8: "LDS.64 E, [R6]; STS.64 [R6], e; LDG.E.64 E, desc[UR4][R4.64]",
    16: """
        LDS.128 R24, [R6]; STS.128 [R6], R8; LDSM.16.M88 E, [R6]; LDSM.16.M88.2 E, [R6]
        LDSM.16.M88.4 R24, [R6]; LDG.E.128 R24, desc[UR4][R4.64]; LDGSTS.E.128 [R6], desc[UR4][R4.64]""",
    0: "LDS E, [R6]; LDS.64 E, [R6]; LDS.128 R24, [R6]",
}
_VARIABLE = [(line, stride) for stride, listing in _STRIDES.items() for line in lines_of(listing)]
# One instruction of each pipe. What slows it down shares its pipe.
WITNESSES = {
    "alu": Witness("LOP3.LUT O, e, o, RZ, 0x3c, !PT", 2),
    "imad": Witness("IMAD O, e, o, RZ", 2),
    "fp32": Witness("FMUL O, e, o", 1),
    "half": Witness("HMUL2 O, e, o", 2),
    "double": Witness("DMUL R28, e, 2", 2),
    "tensor": Witness("HMMA.1688.F32 R20, R16, R18, RZ", 4),
    "xu": Witness("MUFU.LG2 R29, e", 8),
    "memory": Witness("LDS R29, [0x400]", 4),
    "uniform": Witness("ULOP3.LUT UR21, UR16, UR17, URZ, 0x3c, !UPT", 2),
}


def patterns() -> Iterator[Pattern]:
    for topic in (contention.banks, contention.reuse, contention.yields, contention.mixes):
        yield from (Pattern(topic.__name__, text) for text in topic())
    yield from (Pattern("tensor", text, 16) for text in contention.tensor())
    for line, stride in [(line, 4) for line in _FIXED] + _VARIABLE:
        yield Pattern("issue", line, stride)
        yield from (Pattern("pipes", f"{line}; {witness.line}", stride) for witness in WITNESSES.values())
    for line, stride in _VARIABLE:
        # Each waits for the one before it.
        if not line.startswith(("S2", "LDC.64")):
            yield Pattern("read", f"{line} /2 r0 [0]", stride)
        if line.startswith("LDGSTS"):
            yield Pattern("write", f"{line} /1 [0]; LDGDEPBAR /2 w0", stride)
        elif not line.startswith("ST"):
            yield Pattern("write", f"{line} /2 w0 [0]", stride)
