"""Theorems about the constants of the rule `ftz`: it changes only results with a subnormal input or output.

MUFU is an uninterpreted function here. Like the hardware's arithmetic, z3's has one NaN for a result.
"""

from fractions import Fraction

import pytest
import z3

from sass2mlir.contracts.equivalence.flushing import ENLARGE, HUGE, SHRINK, TINY, WRAPPERS

F32, NEAREST = z3.Float32(), z3.RNE()
X, N, ADDEND = z3.FPs("x n addend", F32)
MUFU = z3.Function("mufu", F32, F32)
SMALLEST_NORMAL = z3.RealVal(Fraction(1, 2**126))


def holds(claim):
    solver = z3.Solver()
    solver.add(z3.Not(claim))
    answer = solver.check()
    assert answer != z3.unknown
    return answer == z3.unsat


def number(value):
    return z3.FPVal(value, F32)


def exactly(value):
    return z3.RealVal(Fraction(value))


def times(left, right):
    return z3.fpMul(NEAREST, left, right)


def is_in(rare, x, absolute=z3.fpAbs, constant=number):
    subject, threshold = absolute(x) if rare.absolute else x, constant(rare.threshold)
    return {"<": subject < threshold, ">": subject > threshold}[rare.relation]


def corrected(wrapper, result):
    operation = {"FMUL": z3.fpMul, "FADD": z3.fpAdd}[wrapper.correction]
    return operation(NEAREST, result, result if wrapper.by is None else number(wrapper.by))


def wrapped(wrapper, x):
    rare = is_in(wrapper.rare, x)
    result = MUFU(z3.If(rare, times(x, number(wrapper.scale)), x))
    return z3.If(rare, corrected(wrapper, result), result)


@pytest.mark.parametrize("name", WRAPPERS)
def test_outside_its_range_a_wrapper_does_nothing(name):
    wrapper = WRAPPERS[name]
    assert holds(z3.Or(is_in(wrapper.rare, X), wrapped(wrapper, X) == MUFU(X)))
    assert holds(z3.Implies(z3.fpIsNaN(X), z3.Not(is_in(wrapper.rare, X))))


def test_outside_both_ranges_a_reciprocal_is_scaled_by_a_one_that_does_nothing():
    assert holds(times(X, number(1.0)) == X)
    assert holds(z3.Not(z3.And(is_in(TINY, X), is_in(HUGE, X))))


def test_the_tiny_inputs_are_the_subnormals_and_the_zeros():
    small = z3.Or(z3.fpIsSubnormal(X), z3.fpIsZero(X))
    assert holds(is_in(TINY, X) == small)
    assert not holds(is_in(TINY._replace(threshold=2 * TINY.threshold), X) == small)
    assert {WRAPPERS[name].rare for name in WRAPPERS.keys() - {"EX2"}} == {TINY}


@pytest.mark.parametrize(
    ("name", "x", "result"),
    [
        ("EX2", "-oo", 0.0),
        *(("LG2", zero, "-oo") for zero in (0.0, -0.0)),
        *(("RSQ", 0.0, "+oo"), ("RSQ", -0.0, "-oo"), ("SQRT", 0.0, 0.0), ("SQRT", -0.0, -0.0)),
    ],
)
def test_the_rare_inputs_that_are_not_subnormal_keep_their_results(name, x, result):
    x, result = number(x), number(result)
    assert holds(z3.Implies(MUFU(x) == result, wrapped(WRAPPERS[name], x) == result))


@pytest.mark.parametrize("infinity", ["+oo", "-oo"])
def test_a_division_by_zero_keeps_its_result(infinity):
    enlarged, inverse = times(N, number(ENLARGE)), number(infinity)
    assert holds(times(enlarged, inverse) == times(N, inverse))
    assert holds(z3.fpFMA(NEAREST, enlarged, inverse, ADDEND) == z3.fpFMA(NEAREST, N, inverse, ADDEND))


def test_the_reciprocal_of_a_huge_input_is_subnormal():
    x, inverse = z3.Reals("x inverse")

    def claim(rare):
        is_huge = is_in(rare, x, z3.Abs, exactly)
        return z3.Implies(z3.And(is_huge, x * inverse == 1), z3.Abs(inverse) < SMALLEST_NORMAL)

    assert holds(claim(HUGE)) and not holds(claim(HUGE._replace(threshold=HUGE.threshold / 2)))


def test_the_power_of_a_rare_exponent_is_subnormal():
    """Of 2 ** x, this takes only that it increases, and its value at the threshold, which is an integer."""
    x, power = z3.Real("x"), z3.Function("power", z3.RealSort(), z3.RealSort())

    def claim(rare):
        edge = exactly(rare.threshold)
        facts = z3.And(power(edge) == exactly(2**rare.threshold), (x < edge) == (power(x) < power(edge)))
        return z3.Implies(z3.And(facts, is_in(rare, x, z3.Abs, exactly)), power(x) < SMALLEST_NORMAL)

    rare = WRAPPERS["EX2"].rare
    assert rare.threshold.is_integer()
    assert holds(claim(rare)) and not holds(claim(rare._replace(threshold=rare.threshold + 1)))


@pytest.mark.parametrize(
    ("rare", "scale"), [(HUGE, SHRINK), (TINY, ENLARGE), *(wrapper[:2] for wrapper in WRAPPERS.values())]
)
def test_scaling_loses_nothing_and_leaves_no_subnormal(rare, scale):
    scaled = times(X, number(scale))
    is_exact = times(scaled, number(1 / scale)) == X
    assert holds(z3.Implies(is_in(rare, X), z3.And(is_exact, z3.Not(z3.fpIsSubnormal(scaled)))))


def test_each_correction_undoes_its_scale():
    """So a wrapper computes the function itself, and the bare MUFU differs from it by flushing alone."""
    x, root = z3.Reals("x root")
    _, scale, opcode, by = WRAPPERS["SQRT"]
    scaled = root * exactly(by)
    assert opcode == "FMUL" and holds(z3.Implies(root * root == x * exactly(scale), scaled * scaled == x))
    _, scale, opcode, by = WRAPPERS["RSQ"]
    scaled = root * exactly(by)
    assert opcode == "FMUL" and holds(
        z3.Implies(root * root * x * exactly(scale) == 1, scaled * scaled * x == 1)
    )
    _, scale, opcode, by = WRAPPERS["LG2"]
    assert opcode == "FADD" and scale * 2**by == 1
    assert WRAPPERS["EX2"][1:] == (1 / 2, "FMUL", None)
