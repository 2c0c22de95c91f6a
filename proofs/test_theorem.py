"""The prover's own tests. All other tests here must be theorems."""

import importlib
import operator
import random
from pathlib import Path

import pytest
import z3

from proofs import paths
from proofs.integers import Int, Truth, integer, natural, within
from proofs.paths import UndecidedError, any_of, explore, given
from proofs.theorem import Theorem, theorem
from sass2mlir.codegen.allocation import points

BROKEN = {"2 * (index + number) + 1": "2 * (index + number)"}


def is_odd(points):
    return points.read_point(natural("number", 8), natural("index", 8)) % 2 == 1


def test_every_other_test_is_a_theorem():
    files = [file for file in Path(__file__).parent.glob("test_*.py") if file != Path(__file__)]
    modules = [vars(importlib.import_module(f"proofs.{file.stem}")) for file in files]
    tests = {name: test for module in modules for name, test in module.items() if name.startswith("test")}
    assert tests
    assert [
        name for name, test in tests.items() if not isinstance(getattr(test, "theorem", None), Theorem)
    ] == []


def test_a_true_theorem_with_a_broken_variant_passes():
    theorem(points, broken=BROKEN)(is_odd)()


@pytest.mark.parametrize(
    ("broken", "complaint"),
    [
        ({}, "no broken variant"),
        ({"number) + 1": "number) + 3"}, "also holds"),
        ({"what is not there": ""}, "0 times"),
    ],
)
def test_a_theorem_that_nothing_breaks_fails(broken, complaint):
    with pytest.raises(AssertionError, match=complaint):
        theorem(points, broken=broken)(is_odd)()


def test_a_theorem_fails_if_the_premises_of_one_case_cannot_be_met():
    def statement(points, limit):
        given(natural("index", 8) < limit)
        return is_odd(points)

    with pytest.raises(AssertionError, match="nothing meets the premises"):
        theorem(points, broken=BROKEN, cases=(5, 0))(statement)()


def test_a_theorem_that_claims_nothing_fails():
    with pytest.raises(AssertionError, match="nothing meets the premises"):
        theorem(points, broken=BROKEN)(lambda _: (claim for claim in ()))()


def test_a_claim_that_is_false_on_one_path_fails():
    def statement(points):
        return is_odd(points) if natural("x", 32) != 123456789 or any_of([True, False]) else False

    with pytest.raises(AssertionError, match=r"is false.*123456789"):
        theorem(points, broken=BROKEN)(statement)()


def test_an_undecided_claim_fails(monkeypatch):
    monkeypatch.setattr(paths, "RESOURCE_LIMIT", 100)
    with pytest.raises(UndecidedError):
        theorem(points, broken=BROKEN)(lambda _: natural("a", 32) * natural("b", 32) != 2**61 - 1)()


def test_every_path_that_can_be_taken_is_taken_once():
    def branching():
        x = within("x", -2, 4)
        return "negative" if x < 0 else "impossible" if x > 3 else "abcd"[x]

    assert sorted(result for _, result in explore(branching, z3.SimpleSolver())) == [*"abcd", "negative"]


def test_symbolic_integers_compute_what_plain_ones_do():
    chance = random.Random(0)
    names = "add sub mul mod floordiv and_ or_ xor lshift rshift lt le gt ge eq ne neg invert"
    operations = [getattr(operator, name) for name in names.split()]

    def agrees():
        plain = [chance.randrange(-128, 128), chance.randrange(128), chance.randrange(-128, 128)]
        symbolic = [integer("a", 8), natural("b", 7), plain[2]]
        given(symbolic[0] == plain[0], symbolic[1] == plain[1])
        for _ in range(8):
            operation, left, right = chance.choice(operations), *chance.choices(range(len(plain)), k=2)
            pairs = [(each[left], each[right]) for each in (plain, symbolic)]
            if operation in (operator.neg, operator.invert):
                pairs = [pair[:1] for pair in pairs]
            elif "shift" in operation.__name__:
                pairs = [(value, count & 7) for value, count in pairs]
            elif operation in (operator.mod, operator.floordiv):
                pairs = [(value, divisor | 1) for value, divisor in pairs]
            expected, found = (operation(*pair) for pair in pairs)
            assert (bool(found) if isinstance(found, Truth) else int(found)) == expected
            if isinstance(found, Int) and found.width < 32:
                assert found.ones & ~expected == expected & ~found.maybe == 0
                plain, symbolic = [*plain, expected], [*symbolic, found]

    for _ in range(40):
        assert len(list(explore(agrees, z3.SimpleSolver()))) == 1
