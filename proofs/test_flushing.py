"""Inside its rare range, a wrapper differs from the bare MUFU only for a subnormal input or result.

The instructions are built from the constants of the rule `ftz`. MUFU is an uninterpreted function.
"""

from fractions import Fraction

import z3

from proofs.paths import any_of, given
from proofs.programs import as_float, bits, holds, in_z3, initial, program, result_of
from proofs.theorem import on_floats, theorem
from sass2mlir.contracts.equivalence import flushing
from sass2mlir.isa.meaning.formula import F32

X = initial("R2")
SMALLEST_NORMAL = z3.RealVal(Fraction(1, 2**126))
INFINITY = float("inf")


def times(a, b):
    return result_of(program("FMUL R0, R2, R3"), R2=a, R3=b)


def is_unusual_nan(x):
    return z3.And(z3.fpIsNaN(as_float(x)), in_z3(x) != F32.nan)


@theorem(flushing, broken={'Range(True, ">"': 'Range(True, "<"'}, solver=on_floats)
def test_between_both_ranges_a_reciprocal_is_scaled_by_a_one_that_does_nothing(flushing):
    given(z3.Not(is_unusual_nan(X)))
    yield holds(times(X, bits(1)).equals(X))
    yield holds(~(is_in(flushing.TINY, X) & is_in(flushing.HUGE, X)))


def check_of(rare):
    relation, source = {"<": "LT", ">": "GT"}[rare.relation], "|R2|" if rare.absolute else "R2"
    return f"FSETP.{relation}.AND P0, PT, {source}, {rare.threshold!r}, PT"


def is_in(rare, x):
    return result_of(program(check_of(rare)), R2=x)


def bare(name, x):
    return result_of(program(f"MUFU.{name} R8, R2"), R2=x)


def wrapped(flushing, name, x):
    """The instructions that the rule's constants describe."""
    rare, scale, correction, by = flushing.WRAPPERS[name]
    source = f"""{check_of(rare)}; @P0 FMUL R2, R2, {scale!r}; MUFU.{name} R8, R2
                 @P0 {correction} R8, R8, {"R8" if by is None else repr(by)}"""
    return result_of(program(source), R2=x)


@theorem(flushing, broken={"2.0**-126)": "2.0**-125)"})
def test_the_tiny_inputs_are_the_subnormals_and_the_zeros(flushing):
    yield holds(is_in(flushing.TINY, X)) == z3.Or(z3.fpIsSubnormal(as_float(X)), z3.fpIsZero(as_float(X)))
    yield {wrapper.rare for name, wrapper in flushing.WRAPPERS.items() if name != "EX2"} == {flushing.TINY}


# The rare inputs that are not subnormal and have no subnormal result, with what MUFU is trusted to give.
EDGES = [
    ("EX2", -INFINITY, 0.0),
    *(("LG2", zero, -INFINITY) for zero in (0.0, -0.0)),
    *(("RSQ", 0.0, INFINITY), ("RSQ", -0.0, -INFINITY), ("SQRT", 0.0, 0.0), ("SQRT", -0.0, -0.0)),
]


@theorem(flushing, cases=EDGES, broken={'"FMUL", 2.0**-12': '"FADD", 2.0**-12'}, solver=on_floats)
def test_the_rare_inputs_that_are_not_subnormal_keep_their_results(flushing, edge):
    name, x, result = edge[0], *map(bits, edge[1:])
    given(holds(bare(name, x).equals(result)))
    return holds(wrapped(flushing, name, x).equals(result))


@theorem(
    flushing,
    cases=("FMUL R0, R2, R3", "FFMA R0, R2, R3, R4"),
    broken={"= 2.0**24,": "= 2.0**-24,"},
    solver=on_floats,
)
def test_a_division_by_zero_keeps_its_result(flushing, quotient):
    inverse = bits(any_of([INFINITY, -INFINITY]))
    old, new = (result_of(program(quotient), R2=n, R3=inverse) for n in (times(X, bits(flushing.ENLARGE)), X))
    return holds(old.equals(new))


@theorem(flushing, broken={"= 2.0**24,": "= 2.0**22,"}, solver=on_floats)
def test_scaling_loses_nothing_and_leaves_no_subnormal(flushing):
    scalings = [(flushing.TINY, flushing.ENLARGE), (flushing.HUGE, flushing.SHRINK)]
    rare, scale = any_of(dict.fromkeys(scalings + [wrapper[:2] for wrapper in flushing.WRAPPERS.values()]))
    given(holds(is_in(rare, X)))
    scaled = times(X, bits(scale))
    return z3.And(holds(times(scaled, bits(1 / scale)).equals(X)), z3.Not(z3.fpIsSubnormal(as_float(scaled))))


# The rest is about the functions on real numbers that MUFU approximates.


def exactly(value):
    return z3.RealVal(Fraction(value))


def is_really_in(rare, x):
    subject, threshold = z3.Abs(x) if rare.absolute else x, exactly(rare.threshold)
    return {"<": subject < threshold, ">": subject > threshold}[rare.relation]


@theorem(flushing, broken={'">", 2.0**126': '">", 2.0**125'})
def test_the_reciprocal_of_a_huge_input_is_subnormal(flushing):
    x, inverse = z3.Reals("x inverse")
    given(is_really_in(flushing.HUGE, x), x * inverse == 1)
    return z3.Abs(inverse) < SMALLEST_NORMAL


@theorem(flushing, broken={'"<", -126.0': '"<", -125.0'})
def test_the_power_of_a_rare_exponent_is_subnormal(flushing):
    """Of 2 ** x, this takes only that it increases, and its value at the threshold, which is an integer."""
    x, power = z3.Real("x"), z3.Function("power", z3.RealSort(), z3.RealSort())
    rare = flushing.WRAPPERS["EX2"].rare
    edge = exactly(rare.threshold)
    given(rare.threshold.is_integer(), power(edge) == exactly(2**rare.threshold))
    given((x < edge) == (power(x) < power(edge)), is_really_in(rare, x))
    return power(x) < SMALLEST_NORMAL


@theorem(
    flushing,
    cases=flushing.WRAPPERS,
    broken={'"FMUL", 2.0**12': '"FMUL", 2.0**11', '"FADD", -24.0': '"FADD", -23.0', "0.5,": "0.25,"},
)
def test_each_correction_undoes_its_scale(flushing, name):
    """So a wrapper computes the function itself, and the bare MUFU differs from it by flushing alone."""
    (x, y), (_, scale, correction, by) = z3.Reals("x y"), flushing.WRAPPERS[name]
    if name == "EX2":  # 2 ** x is the square of 2 ** (x / 2)
        return (scale, correction, by) == (1 / 2, "FMUL", None)
    if name == "LG2":  # the logarithm of a product is a sum
        return correction == "FADD" and scale * 2**by == 1
    is_root = {"SQRT": lambda y, x: y * y == x, "RSQ": lambda y, x: y * y * x == 1}[name]
    given(correction == "FMUL", is_root(y, x * exactly(scale)))
    return is_root(y * exactly(by), x)
