"""The kernel that finds whether a follower can overtake a leader, in the way that one hazard would show.

Both values of a raced address are valid, and nothing else that races steers, so no outcome can fault.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.isa.registers import File
from tools.timing.comparisons import CHANGED, REPEATED, is_sound, trials_against
from tools.timing.listing import Line, lines_of, profile
from tools.timing.members import Follower, Leader

HAZARDS = {
    "result": "its result is read after a wait on the follower's",
    "counted": "likewise, after a DEPBAR that leaves one of the two",
    "rewrite": "the follower writes the same register, with no wait",
    "read": "its source is overwritten after a wait on the follower's read scoreboard",
    "written": "likewise, on the follower's write scoreboard",
    "overwrite": "the follower overwrites its source, with no wait",
}
_OF_RESULTS = ("result", "counted", "rewrite")  # the others need reads in order
_BY_FOLLOWER = ("rewrite", "overwrite")
_STORES = ("LDGSTS", "REDG", "ST", "STG", "STL", "STS", "STSM")
_RESULT, _SCRATCH = 31, 39  # the last registers of their tuples
_ADDRESS, _DATA = 18, 19

# R40, R42 and R44 get the thread's cells: see members.py for the rest.
_SETUP = """
    ULDC.64 UR4, c[0x0][0x208]; ULDC.64 UR6, c[0x0][0x218]; ULDC.64 UR8, c[0x0][0x210]
    ULDC UR10, c[0x0][0x220]; UMOV UR12, 0x400; UMOV UR13, URZ
    S2R R0, SR_TID.X /2 w0; S2R R1, SR_CTAID.X /2 w0; S2R R6, SR_LANEID /2 w0; S2R R43, SR_SWINHI /2 w0
    LDC R44, c[0x0][0x28] /2 w0
    MOV R2, 0x40 /2; MOV R3, 0x1 /2; MOV R7, 0x8 /6 [0]
    IMAD.WIDE.U32 R24, R0, R2, UR6 /6
    LDG.E.128 R8, desc[UR4][R24.64] /2 w0; LDG.E.128 R12, desc[UR4][R24.64+0x10] /2 w0
    LDG.E.128 R16, desc[UR4][R24.64+0x20] /2 w0; LDG.E.128 R20, desc[UR4][R24.64+0x30] /2 w0
    IMAD R4, R1, 0x400, R0 /6; IMAD.WIDE.U32 R4, R4, R7, UR8 /6
    SHF.R.U32.HI R42, RZ, 0x5, R0 /6; LEA R42, R42, 0x800, 0x4 /6; LEA R42, R6, R42, 0x9 /6
    LEA R40, R1, R42, 0xe /6; VIADD R40, R40, 0x20000 /6; IMAD.WIDE.U32 R40, R40, R3, UR6 /6
    LEA R46, R6, 0x10000, 0x2 /6; IMAD.WIDE.U32 R46, R46, R3, UR6 /6
    VIADD R44, R44, 0xffffffd0 /2; MOV R45, UR6 /2; LEA R48, R6, 0x400, 0x2 /2; MOV R49, R43 /2
    MOV R50, 0x400 /2; MOV R2, RZ /2; ISETP.NE.AND P3, PT, RZ, RZ, PT /2
    UISETP.NE.AND UP3, UPT, URZ, URZ, UPT /6 [0]
    {decoy} /6; MOV R53, R52 /2; MOV R54, R52 /2; MOV R55, R52 /6
    STG.E.128 desc[UR4][R40.64], R8 /2 r0; STS.128 [R42], R8 /2 r0; STL.128 [R44], R8 /2 r0
    STG.E desc[UR4][R46.64], R52 /2 r0; STS [R48], R52 /2 r0; STL [R44+0x10], R52 /2 r0
"""
_POISON = """
    MOV R28, 0x7badbad1 /2; MOV R30, 0x7badbad2 /2; MOV R31, 0x7badbad4 /2; UMOV UR20, 0x7badbad8 /2
    ISETP.EQ.AND P0, PT, RZ, RZ, PT /2; MOV R16, R12 /2; MOV R17, R13 /2
"""
_SETTLE = ["NOP /15y", "NOP /15y [0123]"]
_OTHER_PIPES = 3 * ["LDS.128 R32, [R42] /1 w3", "DFMA R56, R8, R10, R12 /2", "MUFU.EX2 R32, R8 /1 w3"]


class Way(NamedTuple):
    backlog: str | None  # "own": copies of the leader come first. "other": work for other pipes does
    guard: str | None  # the follower's. "false" is a predicate, and "never" the constant
    bare: bool = True  # the leader has no scoreboard, where its result can do without


# By bit of the mask, from 1.
WAYS = [
    Way("own", None, bare=False),
    Way("own", "never"),
    *itertools.starmap(Way, itertools.product((None, "own", "other"), (None, "false"))),
]


def hazards_of(leader: Leader, follower: Follower) -> Iterator[str]:
    first, second = (profile(_into(line, _RESULT)) for line in (leader.line, follower.line))
    can_signal_a_result = second.name not in _STORES
    if first.writes and can_signal_a_result:
        yield from ("result", "counted")
    if first.writes & second.writes:
        yield "rewrite"
    if first.reads >> File.R(_raced(leader)) & 1:
        yield from ("read",) if second.name != "LDGDEPBAR" else ()
        yield from ("written",) if can_signal_a_result else ()
        yield from (
            ("overwrite",) if "{0}" in follower.line and (follower.copies or not leader.address) else ()
        )


def race(hazard: str, leader: Leader, follower: Follower, way: Way) -> list[str]:
    """From the leader to the instruction that relies on the order."""
    first, second = _into(leader.line, _RESULT), _following(hazard, leader, follower, way)
    has_result = bool(profile(second).writes)
    own = " w3" if profile(first).writes and not (way.bare and hazard == "result") else ""
    overwriting = f"MOV R{_raced(leader)}, R52 /2 [0]"
    return {
        "result": [f"{first} /1{own}", f"{second} /2 w0", f"{_capture(first)} /2 [0]"],
        "counted": [f"{first} /1 w0", f"{second} /2 w0", "DEPBAR.LE SB0, 0x1 /4y", f"{_capture(first)} /2"],
        "read": [f"{first} /1{own}", f"{second} /2{' w1' * has_result} r0", overwriting],
        "written": [f"{first} /1{own}", f"{second} /2 w0", overwriting],
    }.get(hazard, [f"{first} /1{own}", f"{second} /2 w0"])


def race_probe_of(hazard: str, leader: Leader, follower: Follower) -> list[Line]:
    if hazard not in hazards_of(leader, follower):
        raise ValueError(f"{leader.line}; {follower.line} has no such race, or it could fault")
    first = _into(leader.line, _RESULT)
    board = "w3" if profile(first).writes else "r3"
    backlogs = {
        None: [],
        "own": 6 * [f"{_into(leader.line, _SCRATCH)} /1 {board}".replace("UR20", "UR22").replace("P0", "P4")],
        "other": _OTHER_PIPES,
    }
    trials = {
        bit: [*backlogs[way.backlog], *race(hazard, leader, follower, way)]
        for bit, way in enumerate(WAYS, 1)
        if not (way.guard and hazard in _BY_FOLLOWER)
    }
    _, second, *rest = race(hazard, leader, follower, WAYS[0])
    if hazard in _BY_FOLLOWER:
        trials[CHANGED] = [second, *_SETTLE, f"{first} /2 {board}"]
    else:  # with no wait at all, the race must be lost
        trials[CHANGED] = [*backlogs["own"], f"{first} /1 {board}", rest[-1].removesuffix(" [0]")]
    reference = [f"{first} /2 {board}", *_SETTLE, second, *_SETTLE, *rest]
    decoy = leader.address.decoy if leader.address else "MOV R52, RZ"
    setup = lines_of(_SETUP.format(decoy=decoy))
    return trials_against(setup, _before(leader), reference, trials, _after(hazard, leader, follower))


def is_queued(hazard: str, leader: str, follower: str) -> bool:
    """Whether the model has the order that this hazard needs."""
    units = (profile(_into(line, _RESULT)).unit for line in (leader, follower))
    first, second = (unit.write_queue if hazard in _OF_RESULTS else unit.read_queue for unit in units)
    return first is not None and first == second


def outcome_of(mask: int) -> str:
    """A mark of h100_queues.txt."""
    lost = [way for bit, way in enumerate(WAYS, 1) if mask >> bit & 1]
    if lost and not mask >> REPEATED & 1:
        return "g" if all(way.guard for way in lost) else "x"
    return "." if is_sound(mask) else "-"


def _before(leader: Leader) -> list[str]:
    low, high = leader.address.cell if leader.address else ("R14", "R15")
    space = leader.stores
    reset = [f"{space.reset} /2 r0", f"{space.read_back} /2 w0"] if space else []
    return [*reset, *lines_of(_POISON), f"MOV R18, {low} /2", f"MOV R19, {high} /15y [0]"]


def _after(hazard: str, leader: Leader, follower: Follower) -> list[str]:
    """Leaves the digest in R3."""
    copying = ["LDGDEPBAR /2 w0"] if "LDGSTS" in leader.line + follower.line else []
    lines = [*copying, *_SETTLE]
    if hazard not in ("result", "counted"):
        lines.append(f"{_capture(_into(leader.line, _RESULT))} /6")
    if leader.stores:
        lines += [f"{leader.stores.read_back} /2 w0", "IMAD R3, R3, 0x21, R1 /6 [0]"]
    return lines


def _following(hazard: str, leader: Leader, follower: Follower, way: Way) -> str:
    line = _into(follower.line, {"rewrite": _RESULT, "overwrite": _raced(leader)}.get(hazard, _SCRATCH))
    if hazard != "rewrite":
        line = line.replace("UR20", "UR21").replace("P0", "P2")
    uniform = "U" * line.startswith("S2UR")
    return {None: "", "false": f"@{uniform}P3 ", "never": f"@!{uniform}PT "}[way.guard] + line


def _raced(leader: Leader) -> int:
    return _ADDRESS if leader.address else _DATA


@functools.cache
def _into(template: str, register: int) -> str:
    """The instruction whose result includes that register."""
    width = (profile(template.format("R24")).writes & File.R.mask).bit_count()
    return template.format(f"R{register & -width}")


def _capture(instruction: str) -> str:
    written = profile(instruction).writes
    if written & File.UR.mask:
        return "MOV R3, UR20"
    return "SEL R3, R8, R9, P0" if written & File.P.mask else "LOP3.LUT R3, R28, R30, R31, 0x96, !PT"
