"""Algebraic rewrites that no rule of `equivalence` speaks of."""

import re
import subprocess
import sys

import pytest

from sass2mlir.contracts.equivalence import questions
from tests.contracts.test_equivalence import CONTRACT, STORE64, compare

# From R2, R3 and R4 to R0: the original, a right rewrite, and a wrong one.
REWRITES = {
    "a shift": ("IMAD R0, R2, 0x8, RZ", "SHF.L.U32 R0, R2, 0x3, RZ", "SHF.L.U32 R0, R2, 0x2, RZ"),
    "one LOP3": (
        "LOP3.LUT R8, R2, R3, RZ, 0xc0, !PT; LOP3.LUT R0, R8, R4, RZ, 0x3c, !PT",
        "LOP3.LUT R0, R2, R3, R4, 0x6a, !PT",
        "LOP3.LUT R0, R2, R3, R4, 0xea, !PT",
    ),
    "doubling": ("FMUL R0, R2, 2", "FADD R0, R2, R2", "FADD.FTZ R0, R2, R2"),
    "regrouping": (
        "IADD3 R8, R2, R3, RZ; IADD3 R0, R8, R4, RZ",
        "IADD3 R8, R3, R4, RZ; IADD3 R0, R2, R8, RZ",
        "IADD3 R8, R3, -R4, RZ; IADD3 R0, R2, R8, RZ",
    ),
    "a step that does nothing": (
        "LOP3.LUT R8, R2, R2, RZ, 0xc0, !PT; POPC R0, R8",
        "POPC R0, R2",
        "POPC R0, ~R2",
    ),
    "a selection": (
        "ISETP.GE.AND P1, PT, R2, R3, PT; MOV R0, R2; @P1 MOV R0, R3",
        "VIMNMX R0, R2, R3, PT",
        "VIMNMX.U32 R0, R2, R3, PT",
    ),
    "a carry": (
        "IADD3 R8, P1, R2, R2, RZ; IADD3.X R0, R3, R3, RZ, P1, !PT",
        "SHF.L.U64.HI R0, R2, 0x1, R3",
        "SHF.L.U32 R0, R3, 0x1, RZ",
    ),
    "what is known of an operand": (
        "SHF.L.U32 R8, R2, 0x4, RZ; IADD3 R0, R8, 0xf, RZ",
        "SHF.L.U32 R8, R2, 0x4, RZ; LOP3.LUT R0, R8, 0xf, RZ, 0xfc, !PT",
        "SHF.L.U32 R8, R2, 0x4, RZ; LOP3.LUT R0, R8, 0x1f, RZ, 0xfc, !PT",
    ),
}
PLACES = {
    "alone": "{}",
    "before a long chain": "{}; " + "FFMA R0, R0, R5, R6; MUFU.RCP R0, R0; " * 60 + "NOP",
    "across a join": "@P0 BRA `join; {}; join: NOP",
    "round a loop": "loop: {}; IMAD R2, R0, R5, R6; IADD3 R3, R3, R0, RZ; @P0 BRA `loop",
}


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
@pytest.mark.parametrize("versions", REWRITES.values(), ids=REWRITES)
def test_a_right_rewrite_is_proved_and_a_wrong_one_has_a_counterexample(versions, place):
    original, right, wrong = map(place.format, versions)
    for pair in ((original, right), (right, original)):
        verdict = compare(*pair)
        assert verdict.outcome == "proved" and "meanings" in verdict.trusted, verdict.reason
    verdict = compare(original, wrong)
    assert verdict.outcome == "violated", verdict.reason
    assert re.search(r"the original has 0x\w+ and the candidate 0x", verdict.reason)
    assert place == PLACES["alone"] or "not certain" in verdict.reason


def test_a_counterexample_is_arithmetic_that_can_be_checked():
    original, _, wrong = REWRITES["a shift"]
    reason = compare(original, wrong).reason
    found = re.search(r"where R2 is (\w+), the original has (\w+) and the candidate (\w+)$", reason)
    x, old, new = (int(number, 16) for number in found.groups())
    assert old != new and (old, new) == (x * 8 % 2**32, x * 4 % 2**32)


def test_z3_finds_the_one_input_that_samples_miss():
    rare = "ISETP.NE.AND P1, PT, R2, 0x12345678, PT; SEL R0, R2, RZ, P1"
    verdict = compare("MOV R0, R2", rare)
    assert verdict.outcome == "violated" and "R2 is 0x12345678" in verdict.reason


def test_a_question_may_rest_on_a_long_chain():
    chain = "IADD3 R2, R2, -R3, R4; LOP3.LUT R2, R2, R5, R6, 0x96, !PT; " * 190
    rare = "ISETP.NE.AND P1, PT, R2, 0x12345678, PT; SEL R0, R2, RZ, P1"
    assert compare(f"{chain} MOV R0, R2", chain + rare).outcome != "proved"


def test_a_rare_difference_is_not_lost_in_a_loop():
    rare = "ISETP.NE.AND P1, PT, R2, 0x12345678, PT; SEL R0, R2, RZ, P1"
    assert compare(*map(PLACES["round a loop"].format, ("MOV R0, R2", rare))).outcome == "violated"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("FMUL R0, R2, 1", "MOV R0, R2"),  # a NaN loses its payload
        ("FADD R8, R2, R3; FADD R0, R8, RZ", "FADD R0, R2, R3"),  # -0 becomes +0
        ("FADD R8, R2, R3; FADD R0, R8, R4", "FADD R8, R3, R4; FADD R0, R2, R8"),
        ("FMUL R8, R2, 0.5; FMUL R0, R8, 2", "FMUL R0, R2, 1"),  # a subnormal loses a bit
    ],
)
def test_floats_are_not_real_numbers(before, after):
    assert compare(before, after).outcome == "violated"


def test_a_guard_may_be_written_the_other_way_round():
    store = "ISETP.{}.AND P0, PT, R2, R3, PT; {} STS [R4], R5"
    assert compare(store.format("LT", "@P0"), store.format("GE", "@!P0")).outcome == "proved"
    assert compare(store.format("LT", "@P0"), store.format("GT", "@!P0")).outcome == "violated"


def test_a_rewrite_beside_a_contraction():
    assert compare("FADD R8, R2, R2; FADD R0, R8, R3", "FFMA R0, R2, 2, R3", CONTRACT).outcome == "proved"


def test_both_halves_of_a_wide_result_count():
    wide, pair = "IMAD.WIDE.U32 R0, R2, 0x4, R4", "LEA R0, P1, R2, R4, 0x2; LEA.HI.X{} R1, R2, R5, {}0x2, P1"
    assert compare(wide, pair.format("", "RZ, "), ending=STORE64).outcome == "proved"
    assert compare(wide, pair.format(".SX32", ""), ending=STORE64).outcome == "violated"


def test_instructions_with_no_meaning_are_not_called_different():
    assert compare("VOTE.ANY R0, PT, P0", "VOTE.ALL R0, PT, P0").outcome == "unknown"


def test_a_question_beyond_the_resource_limit_is_unknown(monkeypatch):
    monkeypatch.setattr(questions, "_RESOURCE_LIMIT", 100)
    verdict = compare("FMUL.RZ R0, R2, 2", "FADD.RZ R0, R2, R2")
    questions._answer.cache_clear()
    assert verdict.outcome == "unknown" and "resource limit" in verdict.reason


def test_equal_terms_load_neither_z3_nor_numpy():
    program = """import sys
from tests.contracts.test_equivalence import compare
assert compare("MOV R8, R2; FADD R0, R8, R3", "FADD R0, R3, R2").outcome == "proved"
assert not {"z3", "numpy"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "collective", ["SHFL.BFLY PT, R0, R8, 0x1, 0x1f", "MATCH.ANY R0, R8", "LDSM.16.M88 R0, [R8]"]
)
def test_a_collective_is_no_function_of_one_thread_s_operands(collective):
    source = f"{{}}; {collective}; SEL R0, R0, RZ, P1".format
    assert compare(source("SEL R8, R2, R3, P1"), source("MOV R8, R2")).outcome != "proved"
    assert compare(source("IMAD R8, R2, 0x10, RZ"), source("SHF.L.U32 R8, R2, 0x4, RZ")).outcome == "proved"


def test_a_uniform_register_does_not_hold_each_thread_s_index():
    for special, is_same in (("SR_CTAID.X", True), ("SR_TID.X", False)):
        verdict = compare(f"S2R R0, {special}", f"S2UR UR8, {special}; MOV R0, UR8")
        assert (verdict.outcome == "proved") == is_same
