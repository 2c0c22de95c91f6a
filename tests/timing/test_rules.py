"""One tiny kernel for each rule of `completion`, on both sides of its boundary."""

import pytest

from tests.timing.listing import assemble, judge

LOAD = "LDG.E R2, desc[UR4][R4.64]"
WGMMA = "HGMMA.64x8x16.F32 R24, R28, gdesc[UR4], R24, gsb0"

# Each case: a listing with one hole, what makes it right, what makes it wrong, and the lines of the witness.
CASES = {
    "read after write": ("{} | FMUL R2, R3, R4\n 1 | FADD R5, R2, R2", "4", "3", (0, 1)),
    "across pipes": ("2 | FMUL R2, R3, R4\n {} | NOP\n 1 | SEL R5, R2, R3, P0", "3", "2", (0, 2)),
    "guard": ("{} y | ISETP.NE.AND P0, PT, R2, RZ, PT\n 1 | @P0 FADD R5, R3, R3", "13", "12", (0, 1)),
    "high word": ("{} | DADD R2, R4, R6\n 1 | MOV R8, R3", "10", "9", (0, 1)),
    "write after write": ("{} | DADD R2, R4, R6\n 1 | MOV R3, R8", "10", "1", (0, 1)),
    "uniform address": ("{} | UIADD3 UR4, UR4, 0x4, URZ\n 1 w0 | LDS R2, [UR4]", "9", "8", (0, 1)),
    "a guarded write hides nothing": (
        "{} | DADD R2, R4, R6\n 4 | @P0 MOV R8, RZ\n 1 | FADD R9, R2, R2", "6", "5", (0, 2),
    ),
    "around a loop": ("1 | FADD R8, R2, R2\n 1 | DADD R2, R4, R6\n {} | @P0 BRA #0", "9", "8", (1, 0)),
    "branch stall": ("{} | @P0 BRA #2\n 1 | NOP", "5", "4", (0,)),
    "illegal stall": ("{} | FMUL R2, R3, R4", "12 y", "12", (0,)),
    "load": (f"2 w0 | {LOAD}\n 1 {{}} | FADD R3, R2, R2", "[0]", "[1]", (0, 1)),
    "scoreboard must rise": (f"{{}} w0 | {LOAD}\n 1 [0] | FADD R3, R2, R2", "2", "1", (0, 1)),
    "overwritten address": (f"2 w0 r1 | {LOAD}\n 1 {{}} | MOV R5, RZ", "[1]", "", (0, 1)),
    "overwritten result": (f"2 w0 r1 | {LOAD}\n 1 {{}} | MOV R2, RZ", "[0]", "[1]", (0, 1)),
    "wait on one side": (
        f"2 w0 | {LOAD}\n 5 | @P0 BRA #3\n 1 [0] | NOP\n 1 {{}} | FADD R3, R2, R2", "[0]", "", (0, 3),
    ),
    "last trip": (f"5 {{}} | FADD R3, R2, R2\n 2 w0 | {LOAD}\n 5 | @P0 BRA #0", "[0]", "", (1, 0)),
    "a later load of the queue covers": (
        "4 | LDS R8, [R6]\n 2 w0 | {}\n 1 [0] | FADD R3, R8, R8", "LDS R2, [R7]", LOAD, (0, 2),
    ),
    "special registers return in any order": (
        "1 {} | S2R R0, SR_TID.X\n 2 w0 | S2R R2, SR_CTAID.X\n 1 [0] | FADD R3, R0, R2", "w0", "", (0, 2),
    ),
    "a match is not in the queue of memory": (
        "4 | STS [R6], R8\n 2 w0 | {}\n 1 [0] | MOV R8, RZ", "LDS R2, [R7]", "MATCH.ANY R2, R7", (0, 2),
    ),
    "a query of an address is in that of shared memory": (
        "4 | LDS R8, [R6]\n 2 w0 | {}\n 1 [0] | FADD R3, R8, R8", "QSPC.E.S P0, RZ, [R4]", LOAD, (0, 2),
    ),
    "global loads return in any order": (
        f"4 w1 | {LOAD}\n 2 w0 | LDG.E R3, desc[UR4][R6.64]\n 1 {{}} | FADD R8, R2, R3",
        "[01]", "[0]", (0, 2),
    ),
    "counted wait": (
        "4 w5 | LDS R2, [R6]\n 4 w5 | LDS R3, [R7]\n 4 y | DEPBAR.LE SB5, {}\n 1 | FADD R8, R2, R2",
        "0x1", "0x2", (0, 3),
    ),
    "listed wait": (f"2 w1 | {LOAD}\n 4 y | DEPBAR.LE SB5, 0x1, {{}}\n 1 | MOV R8, R2", "{1}", "{0}", (0, 2)),
    "opposite guards": (f"2 w0 | @P0 {LOAD}\n 1 | @{{}} MOV R2, RZ", "!P0", "!P1", (0, 1)),
    "other lanes": ("{} | @P0 MOV R2, RZ\n 1 w0 | @!P0 SHFL.IDX PT, R3, R2, RZ, 0x1f", "5", "4", (0, 1)),
    "a guard that changed": (
        f"2 w0 | @P0 {LOAD}\n 13 y | ISETP.NE.AND {{}}, PT, R9, RZ, PT\n 1 | @!P0 MOV R2, RZ",
        "P1", "P0", (0, 2),
    ),
    "bulk copy operands": ("2 r0 | UTMALDG.2D [UR8], [UR4]\n 1 {} | UMOV UR8, URZ", "[0]", "", (0, 1)),
    "asynchronous copy operands": (
        "4 | LDGSTS.E [R2], desc[UR4][R4.64]\n 2 w0 | LDGDEPBAR\n 1 {} | MOV R4, RZ", "[0]", "", (0, 2),
    ),
    "accumulator in flight": (
        f"6 y | WARPGROUP.ARRIVE\n 4 | {WGMMA}\n 4 y | WARPGROUP.DEPBAR.LE gsb0, {{}}\n 1 | MOV R2, R25",
        "0x0", "0x1", (1, 3),
    ),
    "wgmma fence": (f"15 y | MOV R28, RZ\n 6 y | {{}}\n 4 | {WGMMA}", "WARPGROUP.ARRIVE", "NOP", (0, 2)),
    "stale reuse": ("4 {} | FADD R2, R2, R3\n 1 | FADD R4, R2, R5", "", "u1", (0, 1)),
    "a comparison of halves is in the ALU": (
        "{} | HMUL2 R2, R3, R4\n 1 | HMNMX2 R5, R2, R6, PT", "5", "4", (0, 1),
    ),
    "halves are in the first cache": (
        "4 u1 | HADD2 R2, R2, R3\n 2 | {} R8, R4, R6\n 1 | HADD2 R10, R2, R3", "FADD", "DADD", (0, 2),
    ),
    "half of a pair outlasts the other": (
        "4 u4 | IMAD.WIDE R8, R4, R5, R2\n 5 | MOV R3, RZ\n 1 | FADD R10, R4, {}\n 1 | FADD R11, R4, R3",
        "R7", "R6", (0, 3),
    ),
    "the other bank evicts nothing": (
        "1 u1 | FADD R8, R2, R3\n 4 | FADD R2, {}, R3\n 1 | FADD R9, R2, R3", "R4", "R5", (0, 2),
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_boundary(case):
    listing, right, wrong, witness = CASES[case]
    good, bad = judge(assemble(listing.format(right))), judge(assemble(listing.format(wrong)))
    assert good.outcome == "proved", good.reason
    assert (bad.outcome, bad.offsets) == ("violated", tuple(16 * line for line in witness)), bad.reason


@pytest.mark.parametrize(
    ("listing", "words"),
    [
        ("1 | opaque(0xfff)", "undecoded word"),
        ("0 y | FMUL R2, R3, R4\n 1 | FADD R5, R2, R2", "stalls 0 cycles"),
        ("2 | LDC R2, c[0x0][0x210]\n 1 | FADD R5, R2, R2", "no scoreboard"),
        ("2 | F2F.F32.F64 R2, R4\n 2 w0 | MUFU.RCP R3, R6\n 1 [0] | FADD R5, R2, R3", "no evidence"),
        ("2 w1 | LDC R2, c[0x0][R4]\n 2 w0 | LDC R3, c[0x0][R5]\n 1 [0] | FADD R5, R2, R3", "no evidence"),
        ("5 | BSSY B0, #3\n 5 r2 | BMOV.32 B0, R30\n 5 | BSYNC B0", "keeps their order"),
        ("4 | CCTL.E.PF2 [R4]\n 2 r0 | STS [R6], R7\n 1 [0] | MOV R4, RZ", "no evidence"),
    ],
)
def test_what_is_not_modelled_is_unknown(listing, words):
    verdict = judge(assemble(listing))
    assert verdict.outcome == "unknown"
    assert words in verdict.reason


def test_a_doubtful_queue_hides_no_fault():
    listing = "2 | F2F.F32.F64 R2, R4\n 2 w0 | MUFU.RCP R3, R6\n 1 [0] | FADD R8, R2, R3"
    verdict = judge(assemble(f"{listing}\n 2 w1 | LDS R9, [R6]\n 1 | MOV R10, R9"))
    assert (verdict.outcome, verdict.offsets) == ("violated", (48, 64))


@pytest.mark.parametrize(("wait", "outcome"), [("[0]", "proved"), ("", "violated")])
def test_nothing_is_in_flight_at_a_return_to_an_unseen_caller(wait, outcome):
    function = assemble(f"2 w0 | {LOAD}\n 5 {wait} | RET.ABS.NODEC R20 0x0", is_entry=False)
    assert judge(function).outcome == outcome


def test_a_uniform_register_in_flight_is_held_against_the_other_side():
    listing = """
        2 w1     | S2R R0, SR_TID.X
        13 y [1] | ISETP.NE.AND P0, PT, R0, RZ, PT
        5        | @P0 BRA #7
        2 w0     | S2UR UR4, SR_CTAID.X
        5 {}     | YIELD
        1 [0]    | NOP
        5        | EXIT
        2        | UMOV UR4, 0x1
        1        | MOV R2, UR4
    """
    assert judge(assemble(listing.format("[0]"))).outcome == "proved"
    verdict = judge(assemble(listing.format("")))
    assert verdict.outcome == "unknown"
    assert "another side" in verdict.reason


@pytest.mark.parametrize(("allowed", "outcome"), [("0x0", "violated"), ("0x1", "unknown")])
def test_a_write_below_a_fence_is_wrong_once_a_drain_has_passed(allowed, outcome):
    listing = f"""6 y | WARPGROUP.ARRIVE\n 4 y | WARPGROUP.DEPBAR.LE gsb0, {allowed}
        15 y | MOV R28, RZ\n 4 | {WGMMA}\n 4 y | WARPGROUP.DEPBAR.LE gsb0, 0x0"""
    verdict = judge(assemble(listing))
    assert (verdict.outcome, verdict.offsets) == (outcome, (32, 48)), verdict.reason


@pytest.mark.parametrize(
    ("between", "outcome"),
    [("MOV R0, R8", "violated"), ("MOV R9, RZ", "violated"), ("MOV R0, R1", "proved")],
)
def test_a_wgmma_that_starts_from_zero_needs_a_fence_after_any_use(between, outcome):
    group = "4 | HGMMA.64x8x16.F16 R8, gdesc[UR4], RZ, !UPT, gsb0\n 15 y | WARPGROUP.DEPBAR.LE gsb0, 0x0"
    verdict = judge(assemble(f"15 y | WARPGROUP.ARRIVE\n {group}\n 15 y | {between}\n {group}"))
    assert verdict.outcome == outcome, verdict.reason
    assert "no WARPGROUP.ARRIVE since the start" in judge(assemble(f"15 y | NOP\n {group}")).reason


def test_a_guarded_wgmma_may_not_commit_its_group():
    listing = "4 | WARPGROUP.ARRIVE\n 4 | @P0 HGMMA.64x8x16.F16 R8, gdesc[UR4], RZ, !UPT, gsb0"
    verdict = judge(assemble(listing))
    assert (verdict.outcome, "commits its group" in verdict.reason) == ("unknown", True)
