"""The patterns that are timed, by topic. `loops` explains the notation."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from tools.timing.listing import lines_of


class Pattern(NamedTuple):
    topic: str
    text: str
    stride: int = 4  # bytes between the addresses of neighbouring lanes


# Each reads at most one register of a bank where it can, so that its pipe alone limits it.
FIXED = lines_of("""
    FFMA E, e, o, 1; FADD E, e, o; FMUL E, e, o; IMAD E, e, o, RZ; IMAD.MOV.U32 E, RZ, RZ, o
    IMAD.WIDE E, e, o, RZ; IMAD.HI E, e, o, RZ; VIADD E, e, 0x1; IDP.4A.S8.S8 E, e, o, RZ
    IADD3 E, e, o, RZ; LOP3.LUT E, e, o, RZ, 0x3c, !PT; MOV E, o; SHF.L.U32 E, e, o, RZ; LEA E, e, o, 0x2
    PRMT E, e, 0x5410, o; SEL E, e, o, P1; IABS E, o; VIMNMX E, e, o, PT; VIADDMNMX E, e, o, RZ, PT
    ISETP.LT.AND P0, PT, e, o, PT; PLOP3.LUT P0, PT, P1, P2, PT, 0x80, 0x0; FMNMX E, e, o, PT
    FSETP.LT.AND P0, PT, e, o, PT; FSEL E, e, o, P1; F2FP.F16.F32.PACK_AB E, e, o; I2FP.F32.S32 E, o
    HFMA2 E, e, o, RZ; HADD2 E, e, o; HMUL2 E, e, o; HMNMX2 E, e, o, PT; HSETP2.LT.AND P0, PT, e, o, PT
    HADD2.F32 E, -RZ, R9.H0_H0; HFMA2.MMA E, e, o, RZ; DFMA E, e, 2, RZ; DADD E, e, 1; DMUL E, e, 2
    DSETP.LT.AND P0, PT, e, 1, PT; VOTE.ANY E, PT, P1; CS2R E, SRZ; NOP
    UIADD3 UR20, UR16, UR17, URZ; UIMAD UR20, UR16, UR17, URZ; UMOV UR20, 0x1; ULDC UR20, c[0x0][0x220]
    R2UR UR20, e; VOTEU.ANY UR20, UPT, P1
    HMMA.16816.F32 R24, R8, R12, RZ; HMMA.16816.F16 R24, R8, R12, RZ; HMMA.1688.F32 R24, R8, R12, RZ
    HMMA.1688.F32.TF32 R24, R8, R12, RZ; HMMA.1684.F32.TF32 R24, R8, R12, RZ
    IMMA.16832.S8.S8 R24, R8.ROW, R12.COL, RZ; IMMA.16816.S8.S8 R24, R8.ROW, R12.COL, RZ
""")
_STRIDES = {
    4: """
        MUFU.EX2 E, o; MUFU.RSQ E, o; MUFU.TANH E, o; F2I.NTZ E, o; I2F.U32 E, o; FRND E, o; F2F.F16.F32 E, o
        F2F.F64.F32 E, o; F2F.F32.F64 E, e; POPC E, o; FLO.U32 E, o; BREV E, o; FCHK P0, e, o
        SHFL.BFLY PT, E, o, 0x1, 0x1f; REDUX UR20, e; S2R E, SR_TID.X; S2UR UR20, SR_CTAID.X
        LDC E, c[0x0][R7+0x210]; LDC.64 E, c[0x0][0x210]; LDS E, [R6]; STS [R6], o
        LDG.E E, desc[UR4][R4.64]; STG.E desc[UR4][R4.64], o; DMMA.8x8x4 R24, R8, R10, R12""",
    0: "LDS E, [R6]; LDS.64 E, [R6]; LDS.128 R24, [R6]; LDS.128 R24, [0x400]",
    8: "LDS.64 E, [R6]; STS.64 [R6], e; LDG.E.64 E, desc[UR4][R4.64]",
    16: """
        LDS.128 R24, [R6]; STS.128 [R6], R8; LDSM.16.M88 E, [R6]; LDSM.16.M88.2 E, [R6]
        LDSM.16.M88.4 R24, [R6]; LDG.E.128 R24, desc[UR4][R4.64]; LDGSTS.E.128 [R6], desc[UR4][R4.64]""",
}
VARIABLE = [(line, stride) for stride, listing in _STRIDES.items() for line in lines_of(listing)]
# One instruction of each pipe. What slows it down shares its pipe.
WITNESSES = {
    "alu": "LOP3.LUT O, e, o, RZ, 0x3c, !PT",
    "imad": "IMAD O, e, o, RZ",
    "fp32": "FMUL O, e, o",
    "half": "HMUL2 O, e, o",
    "double": "DMUL R28, e, 2",
    "tensor": "HMMA.1688.F32 R20, R16, R18, RZ",
    "xu": "MUFU.LG2 R29, e",
    "memory": "LDS R29, [0x400]",
    "uniform": "ULOP3.LUT UR21, UR16, UR17, URZ, 0x3c, !UPT",
}


def patterns() -> Iterator[Pattern]:
    for topic, texts in (("banks", _banks()), ("reuse", _reuse()), ("yield", _yields()), ("mixes", _mixes())):
        yield from (Pattern(topic, text) for text in texts)
    yield from (Pattern("tensor", text, 16) for text in _tensor())
    for line, stride in [(line, 4) for line in FIXED] + VARIABLE:
        yield Pattern("issue", line, stride)
        yield from (Pattern("pipes", f"{line}; {witness}", stride) for witness in WITNESSES.values())
    for line, stride in VARIABLE:
        # Each waits for the one before it.
        if not line.startswith(("S2", "LDC.64")):
            yield Pattern("read", f"{line} /2 r0 [0]", stride)
        if line.startswith("LDGSTS"):
            yield Pattern("write", f"{line} /1 [0]; LDGDEPBAR /2 w0", stride)
        elif not line.startswith("ST"):
            yield Pattern("write", f"{line} /2 w0 [0]", stride)


def _parities(count: int) -> list[str]:
    return [", ".join(letters) for letters in itertools.product("eo", repeat=count)]


def _banks() -> Iterator[str]:
    for result in "EO":
        yield from (f"FFMA {result}, {sources}" for sources in _parities(3))
        yield from (f"{op} {result}, {sources}" for op in ("FMUL", "FADD") for sources in _parities(2))
    for op in ("IMAD", "IADD3", "HFMA2"):
        yield from (f"{op} E, {sources}" for sources in ("e, e, e", "e, e, o", "e, o, e"))
    for b, c in itertools.product(range(12, 16), range(16, 20)):
        yield f"FFMA E, R8, R{b}, R{c}"
    for b, c in itertools.product((12, 14), (16, 18)):
        yield f"DFMA E, R8, R{b}, R{c}"
    yield from ("DFMA E, e, e, 1", "DFMA E, R8, R8, R8", "DMUL E, e, e", "DADD E, e, e")
    for sources in (
        "R8, R8, R8",
        "R8, R8, o",
        "R8, o, R8",
        "o, R8, R8",
        "R8, R8, R10",
        "e, o, RZ",
        "e, RZ, RZ",
    ):
        yield f"FFMA E, {sources}"
    yield from ("FMUL E, R8, R8", "FADD E, R8, R8", "@!PT FFMA E, e, e, e", "@P0 FFMA E, e, e, e")
    for other in ("2", "UR16", "c[0x0][0x220]"):
        yield from (f"FFMA E, {a}, {other}, {b}" for a, b in ("eo", "ee"))
        yield from (f"FFMA E, {a}, {b}, {other}" for a, b in ("eo", "ee"))
        yield f"FMUL E, e, {other}"
    # Does an excess in one bank cancel against an excess in the other, and from how far?
    threes = [f"FFMA E, {sources}" for sources in _parities(3)]
    twos = [f"{op} O, {sources}" for op in ("FMUL", "FADD") for sources in _parities(2)]
    ones = ["FMUL O, e, 2", "FMUL O, o, 2", "FADD O, RZ, o", "NOP"]
    yield from map("; ".join, itertools.combinations(threes + twos + ones, 2))
    for run in (2, 3, 4, 8):
        for first, second in (("FFMA E, e, e, o", "FFMA O, o, o, e"), ("FMUL E, e, e", "FMUL O, o, o")):
            yield f"{run}* {first}; {run}* {second}"
        for heavy in ("FFMA E, e, e, e", "FFMA E, e, o, e", "FMUL E, e, e"):
            yield from (f"{heavy}; {run}* {light}" for light in ("FMUL O, e, o", "FMUL O, o, 2", "NOP"))
    yield from (f"FFMA E, {sources} /{stall}" for stall in (2, 3, 4) for sources in ("e, e, e", "e, e, o"))
    # Does a result that is forwarded spare the bank?
    for sources in ("e, o, {0}", "{0}, e, o", "e, e, {0}", "{0}, {0}, {0}"):
        yield "; ".join(f"FFMA R{n}, {sources.format(f'R{n}')}" for n in (22, 24, 26, 28))
        yield f"FFMA R24, {sources.format('R24')} /4"
    yield "; ".join(f"FMUL R{n}, R{n}, e" for n in (22, 24, 26, 28))


def _reuse() -> Iterator[str]:
    for registers in ((8, 10, 12), (8, 10, 13), (8, 11, 12), (9, 10, 12)):
        for flags in itertools.product(("", ".reuse"), repeat=3):
            sources = ", ".join(f"R{number}{flag}" for number, flag in zip(registers, flags, strict=True))
            yield from (f"FFMA E, {sources}{stall}" for stall in ("", " /2"))
    keep, use = "FFMA E, R20.reuse, e, e", "FFMA O, R20, e, e"
    between = lines_of("""
        NOP; NOP /1y; FMUL O, o, 2; FMUL O, e, 2; FMUL O, RZ, e; FMUL O, R21.reuse, o; FADD O, RZ, e
        IADD3 O, o, 0x1, RZ; IADD3 O, e, 0x1, RZ; MOV O, e; DMUL R28, e, 2; HMUL2 O, e, RZ; MUFU.EX2 R29, e
        LDS R29, [R6]; UMOV UR20, 0x1; 2* NOP; 4* NOP""")
    for middle in ("", *(f"{line}; " for line in between)):
        for first in (keep, keep.replace(".reuse", "")):
            yield f"{first}; {middle}{use}"
    for stall in (2, 3, 4, 8):
        for first in (keep, keep.replace(".reuse", "")):
            yield f"{first} /{stall}; {use}; 2* FFMA O, e, e, e"
    yield from lines_of_lines(f"""
        {keep}; FFMA O, e, R20, e
        {keep}; {use}; {use}
        {keep}; {keep}; {use}
        {keep}; IADD3 O, R20, e, e
        {keep}; {use} /1y
        FFMA E, e, R20.reuse, e; FADD O, e, R20
        FFMA E, e, e, R20.reuse; FADD O, e, R20
        FFMA E, e, e, R20.reuse; FFMA O, e, 2, R20
        FFMA E, e, R20.reuse, e; FFMA O, e, R20, 2
        FFMA E, e, e, R20.reuse; FFMA O, e, R20, 2
        FFMA E, R20.reuse, e, o; FFMA O, R21.reuse, e, o
        FFMA E, R20.reuse, e, o; FFMA O, R22.reuse, e, o
        FFMA E, R20.reuse, R22.reuse, e; FFMA O, R21.reuse, R23.reuse, o
        DFMA E, R20.reuse, e, e
        DFMA E, R20.reuse, e, e /2
        DFMA E, e, R20.reuse, e /2
        DFMA E, R20.reuse, R22.reuse, e /2
        DFMA E, R20.reuse, e, e; FMUL R23, e, 2
        DFMA E, R20.reuse, e, e; DFMA E, R20, e, e /2
        DFMA E, R20.reuse, e, e /2; DFMA E, R20, e, e /2y
    """)
    # An outer product's rows: the first of each reads three registers.
    for run in (2, 3, 4, 8, 16):
        for end in ("", " /1y"):
            yield f"{run - 1}* FFMA E, R20.reuse, e, o; FFMA E, R20, e, o{end}"
            row = "{0}* FFMA E, R{1}.reuse, e, o; FFMA E, R{1}, e, o{2}"
            yield f"{row.format(run - 1, 20, end)}; {row.format(run - 1, 21, end)}"


def lines_of_lines(listing: str) -> list[str]:
    return [line.strip() for line in listing.strip().splitlines()]


def _yields() -> Iterator[str]:
    for line in ("FMUL E, e, o", "FFMA E, e, o, e", "IADD3 E, e, o, RZ", "DFMA E, e, e, e", "NOP"):
        yield from (f"{line} /{stall}{mark}" for stall in (1, 2, 3, 4) for mark in ("", "y"))
    for line in ("FMUL E, e, o", "FFMA E, R20.reuse, e, o"):
        for run, stall, mark in itertools.product((1, 3, 7, 15), (1, 2, 4), ("", "y")):
            yield f"{run}* {line}; {line.replace('.reuse', '')} /{stall}{mark}"
    for stall, mark in itertools.product((1, 2, 4), ("", "y")):
        yield f"FFMA E, e, o, e /{stall}{mark}; FFMA O, o, e, o /{stall}{mark}"
    yield from (f"FFMA E, R20.reuse, e, o /{stall}" for stall in (2, 3, 4))


def _mixes() -> Iterator[str]:
    others = lines_of("""
        LOP3.LUT R23, e, o, RZ, 0x3c, !PT; LOP3.LUT R22, e, o, RZ, 0x3c, !PT; IMAD R23, e, o, RZ
        VIADD R23, e, 0x1; MUFU.EX2 R23, e; MUFU.EX2 R22, o; DMUL R22, e, 2; HMUL2 R23, e, o
        LDS R23, [0x400]; LDS.128 R20, [0x400]; STS [R6], o; ULDC UR20, c[0x0][0x220]""")
    for other, run in itertools.product(others, (2, 3, 4, 7, 8, 16)):
        yield f"{other}; {run}* FMUL E, e, o"
    for other, run in itertools.product(others, (4, 8)):
        yield f"{other}; " + "; ".join(["FMUL E, e, o; FMUL O, e, o"] * run)
        yield f"{other}; {2 * run}* FMUL E, e, 2"


def _tensor() -> Iterator[str]:
    def products(a: str, b: str, stall: int, filler: str = "") -> str:
        return "; ".join(
            f"HMMA.16816.F32 R{c}, R48{a}, R52{b}, R{c} /{stall}{filler}" for c in range(32, 48, 4)
        )

    for a, b, stall in itertools.product(("", ".reuse"), ("", ".reuse"), (1, 2, 4, 6)):
        yield products(a, b, stall)
    fillers = lines_of("""
        FFMA E, e, o, e; FFMA E, R20.reuse, e, o; FADD E, e, o; FMUL E, e, 2; FMUL E, RZ, 2; FMNMX E, e, o, PT
        F2FP.F16.F32.PACK_AB E, e, o; IMAD E, e, o, RZ; NOP""")
    for filler, count, a in itertools.product(fillers, (1, 2, 3, 4, 5, 6, 8), ("", ".reuse")):
        yield products(a, "", 1, f"; {count}* {filler}")
    for filler in ("MUFU.EX2 E, o", "LDSM.16.M88.4 R24, [R6]", "MUFU.EX2 R23, o; 3* FADD E, e, o"):
        yield from (products(a, "", 1, f"; {filler}") for a in ("", ".reuse"))
    # The same work in two long phases, which only other warps can overlap.
    for a, filler in itertools.product(("", ".reuse"), ("64* FADD E, e, o", "32* FMNMX E, e, o, PT /2")):
        yield "; ".join([products(a, "", 6)] * 4 + [filler])
