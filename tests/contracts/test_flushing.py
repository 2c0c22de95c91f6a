"""The rule `ftz`, on edits that no pass made."""

import pytest

from sass2mlir.kernel.numerics import EXACT, Grant
from tests.contracts.test_equivalence import judge
from tests.support.assemble import assemble
from tests.support.wrappers import BELOW, HALVED, QUOTIENT, SPOILED, WRAPPED, spoiled

FTZ, BOTH = frozenset((Grant.FTZ,)), frozenset((Grant.FTZ, Grant.CONTRACT))


def compare(before, after, numerics=FTZ):
    """An instruction's origin is the first one left with the same text."""
    old, new = (assemble(f"{source}\n STS [RZ], R8; EXIT") for source in (before, after))
    left, origins = dict(enumerate(old.instructions)), {}
    for index, instruction in enumerate(new.instructions):
        origins[index] = next((at for at, same in left.items() if same[0] == instruction[0]), None)
        left.pop(origins[index], None)
    return judge(old, new, numerics, origins=origins)


@pytest.mark.parametrize("name", WRAPPED)
def test_a_whole_wrapper_may_go_under_the_grant_alone(name):
    wrapped, bare = WRAPPED[name]
    verdict = compare(wrapped, bare)
    assert verdict.outcome == "proved" and "ftz" in verdict.trusted, verdict.reason
    for numerics in (EXACT, frozenset((Grant.CONTRACT,))):
        assert compare(wrapped, bare, numerics).outcome != "proved"
    assert compare(bare, wrapped).outcome != "proved"


@pytest.mark.parametrize(("name", "old", "new"), SPOILED)
def test_what_only_resembles_a_wrapper_must_stay(name, old, new):
    assert compare(spoiled(name, old, new), WRAPPED[name][1]).outcome != "proved"


@pytest.mark.parametrize(
    ("name", "after"),
    [
        ("ex2", f"{BELOW}; {HALVED}"),
        ("ex2", f"{BELOW}; MUFU.EX2 R8, R2; @!P0 FMUL R8, R8, R8"),
        ("ex2", "MUFU.EX2 R8, -R2"),
        ("ex2", "MUFU.LG2 R8, R2"),
        ("ex2", "MUFU.EX2.F16 R8, R2"),
        ("lg2", "MUFU.LG2 R8, |R2|"),
        ("selected", "MUFU.EX2 R8, R2; STS [R20], R2"),
        ("division", WRAPPED["division"][0].replace("@!P0 FMUL R3, R3, 16777216;", "")),
        ("division", WRAPPED["division"][0].replace("@!P0 FMUL R2, R2, 16777216;", "")),
        ("full division", QUOTIENT),  # the quotient of a huge divisor need not be subnormal
        ("scaled input used again", "MUFU.EX2 R8, R2; STS [R20], R2"),
    ],
)
def test_a_wrapper_goes_whole_and_takes_nothing_else_along(name, after):
    assert compare(WRAPPED[name][0], after).outcome != "proved"


def test_one_wrapper_may_go_and_the_next_stay():
    first, bare = WRAPPED["lg2"]
    second = "MOV R2, R8; " + WRAPPED["ex2"][0]
    assert compare(f"{first}; {second}", f"{bare}; {second}").outcome == "proved"


def test_flushing_and_contraction_in_one_edit():
    wrapped, bare = WRAPPED["ex2"]
    before, after = f"FMUL R2, R3, R4; FADD R2, R2, -R5; {wrapped}", f"FFMA R2, R3, R4, -R5; {bare}"
    assert {"ftz", "contract"} <= set(compare(before, after, BOTH).trusted)
    assert compare(before, after).outcome != "proved"


def test_a_wrapper_in_a_loop():
    before, after = (f"loop: {body}; FADD R2, R8, R3; @P5 BRA `loop" for body in WRAPPED["ex2"])
    assert compare(before, after).outcome == "proved"
