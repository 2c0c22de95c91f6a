"""One instruction of each arithmetic opcode with a fixed latency: {0} is its result and {1} a source.

The table of distances pools opcodes into units. These show whether each one is in the right unit.
"""

from tools.timing.listing import lines_of

VECTOR = lines_of("""
    BMSK.W {0}, {1}, R9; F2FP.BF16.F32.PACK_AB {0}, {1}, R9; F2FP.F16.E4M3.UNPACK_B {0}, {1}
    F2IP.U8.F32.NTZ {0}, {1}, R9, R10; FMNMX {0}, {1}, R9, PT; FSEL {0}, {1}, R9, P1
    FSET.BF.LT.AND {0}, {1}, R9, PT; I2FP.F32.U32 {0}, {1}; I2I.U8.S32.SAT {0}, {1}
    I2IP.U8.S32.SAT {0}, {1}, R9, R10; IABS {0}, {1}; IMNMX {0}, {1}, R9, PT; LEA {0}, {1}, R9, 0x2
    LOP3.LUT {0}, {1}, R9, RZ, 0x3c, !PT; MOV {0}, {1}; P2R {0}, PR, {1}, 0x2; PRMT {0}, {1}, 0x5410, R9
    SEL {0}, {1}, R9, P1; SGXT {0}, {1}, 0xc; SHF.L.W.U32.HI {0}, {1}, 0x7, R9; VABSDIFF {0}, {1}, R9, R10
    VABSDIFF4.U8 {0}, {1}, R9, R10; VHMNMX {0}, {1}, R9, R10, PT; VIADDMNMX {0}, {1}, R9, R10, PT
    VIMNMX {0}, {1}, R9, PT; VIMNMX3 {0}, {1}, R9, R10, PT; HMNMX2 {0}, {1}, R9, PT
    HMNMX2.BF16_V2 {0}, {1}, R9, PT; HSET2.LT.AND {0}, {1}, R9, PT; HSET2.BF16_V2.LT.AND {0}, {1}, R9, PT
    FADD {0}, {1}, R9; FMUL {0}, {1}, R9; FSWZADD {0}, {1}, R9, PPPPPPPP; IDP.2A.LO.U16.U8 {0}, {1}, R9, R10
    IMAD.MOV.U32 {0}, RZ, RZ, {1}; VIADD {0}, {1}, 0x12345; VIADD.16x2 {0}, {1}, 0x12345
    HADD2 {0}, {1}, R9; HMUL2 {0}, {1}, R9; HMUL2.BF16_V2 {0}, {1}, R9; HFMA2.BF16_V2 {0}, {1}, R9, R10
    HADD2.BF16_V2 {0}, {1}, R9; HFMA2.RELU {0}, {1}, R9, R10, PT; HFMA2.MMA.BF16_V2 {0}, {1}, R9, R10
    DADD {0}, {1}, R10; DMUL {0}, {1}, R10
""")
UNIFORM = lines_of("""
    UBMSK.W {0}, {1}, UR18; UBREV {0}, {1}; UFLO.U32 {0}, {1}; UIMAD.WIDE.U32 {0}, {1}, UR17, UR18
    ULEA {0}, {1}, UR17, 0x2; ULOP3.LUT {0}, {1}, UR17, URZ, 0x3c, !UPT; UP2UR {0}, UPR, {1}, 0x1
    UPOPC {0}, {1}; UPRMT {0}, {1}, 0x5410, UR17; USEL {0}, {1}, UR17, UPT; USGXT {0}, {1}, 0xc
    USHF.L.U32 {0}, {1}, 0x3, URZ
""")
