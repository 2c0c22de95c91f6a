"""The variable-latency instructions that race each other: a slow leader, and then a fast follower.

{0} is the result. A leader's raced source is R19 if it is data, and R18 if it is an address. R8 to R23 are
random, and R52 to R55 hold the decoy: the value that replaces the raced source.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from tools.timing.listing import lines_of


class Space(NamedTuple):
    """Each thread has a cell of 16 bytes here, and all the cells of a warp are in the same banks."""

    cell: tuple[str, str]  # its generic address
    decoy: str  # sets R52 to another valid address with the same high word
    reset: str  # these two are for the last word of the cell
    read_back: str


SHARED = Space(("R42", "R43"), "MOV R52, 0x500", "STS [R42+0xc], R9", "LDS R1, [R42+0xc]")
LOCAL = Space(("R44", "RZ"), "VIADD R52, R44, 0x20", "STL [R44+0xc], R9", "LDL R1, [R44+0xc]")
GLOBAL = Space(
    ("R40", "R41"),
    "VIADD R52, R45, 0x10100",
    "STG.E desc[UR4][R40.64+0xc], R9",
    "LDG.E.STRONG.SYS R1, desc[UR4][R40.64+0xc]",
)


class Leader(NamedTuple):
    line: str
    address: Space | None = None  # where R18 points, if that is the raced source
    stores: Space | None = None


class Follower(NamedTuple):
    line: str
    copies: bool = False  # its result is the decoy, so it may replace an address


def _leaders(listing: str, address: Space | None = None, stores: Space | None = None) -> list[Leader]:
    return [Leader(line, address, stores) for line in lines_of(listing)]


def _followers(listing: str, *, copies: bool = False) -> list[Follower]:
    return [Follower(line, copies) for line in lines_of(listing)]


# Atomics are XORs, so that an even number of them in a backlog changes nothing.
_MEMORY_LEADERS = [
    *_leaders("LDS.128 {0}, [R18]; LDS.U8 {0}, [R18]; LDSM.16.MT88.4 {0}, [R18]", SHARED),
    *_leaders("LD.E.128 {0}, desc[UR4][R18.64]", SHARED),
    *_leaders("LDG.E.128.STRONG.SYS {0}, desc[UR4][R18.64]; LDG.E.CONSTANT {0}, desc[UR4][R18.64]", GLOBAL),
    *_leaders("LD.E.128.STRONG.SYS {0}, desc[UR4][R18.64]", GLOBAL),
    *_leaders("LDL.128 {0}, [R18]", LOCAL),
    *_leaders("SHFL.BFLY PT, {0}, R19, 0x1, 0x1f; MOVM.16.MT88 {0}, R19; MATCH.ANY {0}, R19"),
    *_leaders("SHFL.IDX PT, {0}, R8, R19, 0x1f; SHFL.UP P0, RZ, R19, 0x1, RZ"),
    *_leaders("ATOMS.CAS {0}, [R42], R12, R13; QSPC.E.S P0, RZ, [R12]"),
    Leader("QSPC.E.S P0, RZ, [R18]", SHARED._replace(decoy="MOV R52, 0x7f000000")),  # it accesses nothing
    *_leaders("ATOMS.XOR {0}, [R42+0xc], R19; STS.128 [R42], R16; STSM.16.M88.4 [R42], R16", stores=SHARED),
    *_leaders("ST.E.128 desc[UR4][R42.64], R16", stores=SHARED),
    *_leaders("STL.128 [R44], R16", stores=LOCAL),
    *_leaders(
        """
        STG.E.128 desc[UR4][R40.64], R16; ST.E.128.STRONG.SYS desc[UR4][R40.64], R16
        ATOMG.E.XOR.STRONG.GPU PT, {0}, desc[UR4][R40.64+0xc], R19
        ATOM.E.XOR.STRONG.GPU PT, {0}, desc[UR4][R40.64+0xc], R19
        REDG.E.XOR.STRONG.GPU desc[UR4][R40.64+0xc], R19
        """,
        stores=GLOBAL,
    ),
    Leader("STS.128 [R18], R12", SHARED, SHARED),
    Leader("STG.E.128 desc[UR4][R18.64], R12", GLOBAL, GLOBAL),
    Leader("LDGSTS.E.BYPASS.128 [R42], desc[UR4][R18.64]", GLOBAL, SHARED),
    Leader("LDGSTS.E.128 [R18], desc[UR4][R40.64]", SHARED, SHARED),
]
# R46, R48 and R44+0x10 point to copies of the decoy, in global, shared and local memory.
_MEMORY_FOLLOWERS = [
    *_followers(
        """
        LDS {0}, [R48]; LDS {0}, [UR12]; LDSM.16.M88 {0}, [UR12]; ATOMS.OR {0}, [R48], R52
        SHFL.BFLY PT, {0}, R52, 0x1, 0x1f; LDG.E {0}, desc[UR4][R46.64]; LD.E {0}, desc[UR4][R48.64]
        LDL {0}, [R44+0x10]; ATOMG.E.OR.STRONG.GPU PT, {0}, desc[UR4][R46.64], R52
        ATOM.E.OR.STRONG.GPU PT, {0}, desc[UR4][R46.64], R52
        """,
        copies=True,
    ),
    *_followers("""
        SHFL.IDX PT, {0}, RZ, RZ, 0x1f; MOVM.16.MT88 {0}, R52; MATCH.ANY {0}, R52
        STS [R48], R52; STS [UR12+0x100], RZ; STSM.16.M88 [R50], R52; STG.E desc[UR4][R46.64], R52
        ST.E desc[UR4][R48.64], R52; STL [R44+0x10], R52; REDG.E.OR.STRONG.GPU desc[UR4][R46.64], R52
        LDGSTS.E [R48], desc[UR4][R46.64]; LDGDEPBAR; QSPC.E.S P0, RZ, [R48]; QSPC.E.S PT, {0}, [R48]
        LDS RZ, [RZ+0x400]; ATOMS.OR RZ, [R48], R52; SHFL.IDX PT, RZ, RZ, RZ, 0x1f
        LDG.E RZ, desc[UR4][R46.64]
    """),
]
# {1} is a source, and {2} a pair.
_ARITHMETIC = """
    MUFU.RCP {0}, {1}; MUFU.RCP64H {0}, {1}; MUFU.TANH.F16 {0}, {1}; F2F.F16.F32 {0}, {1}; F2I.NTZ {0}, {1}
    I2F {0}, {1}; FRND {0}, {1}; FLO.U32 {0}, {1}; POPC {0}, {1}; BREV {0}, {1}; FCHK P0, R8, {1}
    F2F.F64.F32 {0}, {1}; F2F.F32.F64 {0}, {2}; F2I.S64.F64 {0}, {2}; F2I.U64 {0}, {1}; I2F.F64.S64 {0}, {2}
    I2F.S64 {0}, {2}; FRND.F64 {0}, {2}
"""
# With nothing to read or to write, a follower could have a short cut.
_IDLE = "MUFU.RCP {0}, UR13; I2F {0}, UR13; I2F.F64 {0}, UR13; MUFU.RCP RZ, RZ; F2F.F64.F32 RZ, RZ"
_UNIFORM_SPECIALS = "; ".join(
    f"S2UR UR20, SR_{name}"
    for name in ("CTAID.X", "CTAID.Y", "CTAID.Z", "CgaCtaId", "SWINHI", "LWINHI", "VIRTUALSMID")
)
_SPECIALS = "; ".join(
    f"S2R {{0}}, SR_{name}"
    for name in ("TID.X", "TID.Y", "CTAID.X", "CgaCtaId", "LANEID", "LTMASK", "SWINHI")
)
_DMMAS = """
    DMMA.8x8x4 {0}, R8, R18, RZ; DMMA.8x8x4 {0}, R8, R10, R16; DMMA.16x8x4 {0}, R16, R8, RZ
    DMMA.16x8x8 {0}, R8, R16, RZ; DMMA.16x8x16 {0}, RZ, R8, R16
"""
FAMILIES = {
    "memory": (_MEMORY_LEADERS, _MEMORY_FOLLOWERS),
    "arithmetic": (
        _leaders(_ARITHMETIC.format("{0}", "R19", "R18")),
        _followers(_ARITHMETIC.format("{0}", "R52", "R52") + _IDLE),
    ),
    "reductions": (
        _leaders("REDUX.SUM.S32 UR20, R19; REDUX.MAX UR20, R19"),
        _followers("REDUX.OR UR20, R52; REDUX.MIN UR20, RZ; REDUX.OR URZ, RZ"),
    ),
    "matrices": (_leaders(_DMMAS), _followers("DMMA.8x8x4 {0}, R52, R54, RZ; DMMA.8x8x4 RZ, RZ, RZ, RZ")),
    "constants": (_leaders("LDC.64 {0}, c[0x0][0x210]"), _followers("LDC {0}, c[0x0][0x220]")),
    "uniform specials": (
        _leaders(_UNIFORM_SPECIALS),
        _followers(f"{_UNIFORM_SPECIALS}; S2UR URZ, SR_CgaCtaId"),
    ),
    "specials": (_leaders(_SPECIALS), _followers(_SPECIALS)),
}


def contests() -> Iterator[tuple[Leader, Follower]]:
    """Every pair within a family, and the first leader of each against the first follower of every other."""
    for leaders, followers in FAMILIES.values():
        yield from itertools.product(leaders, followers)
        yield from ((leaders[0], others[0]) for _, others in FAMILIES.values() if others is not followers)
