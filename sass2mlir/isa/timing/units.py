"""Which execution unit an instruction goes to. Opcodes share a unit where ptxas spaces them alike.

An opcode is in a queue only on evidence from an H100 or from ptxas: see docs/contracts/completion.md.
"""

from typing import NamedTuple


class Unit(NamedTuple):
    name: str  # its name in the table of distances
    variable: bool = False  # its latency is covered by scoreboards, and not by stalls
    read_queue: str | None = None  # instructions of one queue read their operands in program order
    write_queue: str | None = None  # likewise for writing their results
    matrix: bool = False
    interval: int = 2  # cycles between issues that ptxas plans for. The hardware interlocks this one
    doubtful_queue: str | None = None  # one that it may be in: relying on that is neither proved nor a fault


WGMMA = Unit("wgmma", True, "wgmma", "wgmma", interval=4)
BULK = Unit("bulk", True, "bulk")
BRANCH = Unit("branch", interval=1)
_OPCODES = {
    Unit("alu"): """
        BMSK F2FP F2IP FMNMX FSEL FSET FSETP HMNMX2 HSET2 HSETP2 I2FP I2I I2IP IABS IADD3 IMNMX ISETP LEA LOP3
        MOV P2R PLOP3 PRMT R2P SEL SGXT SHF VABSDIFF VABSDIFF4 VHMNMX VIADDMNMX VIMNMX VIMNMX3""",
    Unit("fma", interval=1): "FADD FFMA FMUL FSWZADD IDP IMAD VIADD",
    Unit("half"): "HADD2 HFMA2 HMUL2",
    Unit("double"): "DADD DFMA DMUL DSETP",
    Unit("vote"): "VOTE",
    Unit("pair"): "CS2R LEPC",
    Unit("elect"): "ELECT",
    Unit("uniform"): """
        UBMSK UBREV UCLEA UF2FP UFLO UIADD3 UIMAD UISETP ULEA ULEPC ULOP3 UP2UR UPLOP3 UPOPC UPRMT UR2UP USEL
        USGXT USHF""",
    Unit("uldc", interval=1): "ULDC",
    Unit("umov", interval=1): "UMOV",
    Unit("voteu"): "VOTEU",
    Unit("r2ur"): "R2UR",
    BRANCH: """
        ACQBULK BPT BRA BREAK BRX BRXU BSSY BSYNC CALL CGAERRBAR DEPBAR ENDCOLLECTIVE ERRBAR EXIT JMP JMX JMXU
        KILL NANOSLEEP NOP PMTRIG PREEXIT RET UCGABAR_ARV UCGABAR_WAIT WARPGROUP WARPSYNC YIELD""",
    Unit("xu", True, "xu", "xu"): "BREV F2F F2I FCHK FLO FRND I2F MUFU POPC",
    Unit("dmma", True, "dmma", "dmma"): "DMMA",
    Unit("memory", True, "memory", "shared", interval=4): "ATOMS LDS LDSM MOVM QSPC SHFL STS STSM",
    Unit("memory", True, "memory", interval=4): """
        ATOM ATOMG LD LDG LDGDEPBAR LDGSTS LDL REDAS REDG ST STAS STG STL""",
    Unit("memory", True, "multicast", interval=4, doubtful_queue="memory"): "LDGMC",
    Unit("memory", True, interval=4, doubtful_queue="memory"): "ARRIVES CCTL CCTLL MEMBAR RED",
    Unit("xu", True, "texture", "texture"): "SULD TEX TLD TLD4 TXD TXQ",
    Unit("xu", True, "surface", doubtful_queue="texture"): "SURED SUST",
    Unit("xu", True, doubtful_queue="texture"): "SUATOM TMML",
    Unit("xu", True, "syncs"): "SYNCS",
    BULK: "UBLKCP UBLKPF UBLKRED UTMACCTL UTMALDG UTMAPF UTMAREDG UTMASTG",
    Unit("bulk", True, doubtful_queue="bulk"): "UTMACMDFLUSH",
    Unit("xu", True, "special", "special"): "S2UR",
    Unit("xu", True, "match"): "MATCH",
    Unit("xu", True, "redux", "redux"): "REDUX",
    Unit("xu", True, None, "b2r"): "B2R",
    Unit("xu", True): "S2R",  # a thread's own registers and its block's overtake each other
    Unit("xu", True, doubtful_queue="other"): "BAR BMOV FENCE LDC USETMAXREG USETSHMSZ",
    WGMMA: "BGMMA HGMMA IGMMA QGMMA",
}
_UNITS = {opcode: unit for unit, opcodes in _OPCODES.items() for opcode in opcodes.split()}
_BY_MODIFIER = {
    ("IMAD", "WIDE"): Unit("wide", interval=4),
    ("IMAD", "HI"): Unit("wide", interval=4),
    ("HFMA2", "MMA"): Unit("halfmma"),
    ("HADD2", "F32"): Unit("widen"),
}
_CONVERSIONS = ("F2F", "F2I", "FRND", "I2F")
# An H100 keeps these in order with the rest of the XU, but ptxas never counts on it.
_WIDE_CONVERSION = Unit("xu", True, "xu64", "xu64", doubtful_queue="xu")
_MATRIX_OPCODES = ("BMMA", "HMMA", "IMMA")


def unit_of(opcode: str, modifiers: tuple[str, ...]) -> Unit | None:
    """None for an instruction whose timing is not modelled."""
    if opcode in _MATRIX_OPCODES:
        # The shape, and the width of the operands, set how many passes the tensor core makes.
        kept = (m for m in modifiers if m[0].isdigit() or m in ("SP", "F16", "TF32", "S4", "U4"))
        return Unit("_".join((opcode, *kept)).lower(), matrix=True, interval=6)
    if opcode in _CONVERSIONS and any(modifier.endswith("64") for modifier in modifiers):
        return _WIDE_CONVERSION
    for modifier in modifiers:
        if (opcode, modifier) in _BY_MODIFIER:
            return _BY_MODIFIER[opcode, modifier]
    return _UNITS.get(opcode)
