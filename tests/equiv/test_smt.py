"""z3 and NumPy read each primitive alike. The two share no arithmetic."""

import itertools
import random

import numpy as np
import pytest
import z3

from sass2mlir.isa.meaning.formula import BF16, F16, F32, F64, Format, Primitive, Rounding, make, number
from sass2mlir.machine.lanes.steps import step_of
from sass2mlir.machine.lanes.storage import storage
from sass2mlir.machine.smt import Translation, translate

P = Primitive
FORMATS = (F16, BF16, F32, F64)
UNINTERPRETED = {P.NUMBER, P.READ, P.OLD, P.CONSTANT, P.SPECIAL, P.APPROXIMATE}


def applied(primitive, width, widths, detail=None):
    return make(primitive, width, tuple(make(P.READ, w, (), n) for n, w in enumerate(widths)), detail)


def every_node():
    """Each with the format of its operands, if they are floats."""
    for width in (1, 7, 32, 64):
        for name in "ADD SUBTRACT MULTIPLY AND OR XOR SHIFT_LEFT SHIFT_RIGHT SHIFT_RIGHT_SIGNED".split():  # noqa: SIM905
            yield applied(P[name], width, [width] * 2), None
        yield from ((applied(each, 1, [width] * 2), None) for each in (P.EQUAL, P.BELOW, P.LESS))
        for each in (P.NOT, P.POPULATION, P.LEADING_ZEROS, P.REVERSE):
            yield applied(each, width, [width]), None
        yield applied(P.SELECT, width, [1, width, width]), None
    for width in (1, 9, 32):
        yield applied(P.EXTRACT, width, [64], 21), None
        yield applied(P.JOIN, width + 32, [width, 32]), None
        yield applied(P.SIGN_EXTEND, 64, [width]), None
    for format in FORMATS:
        width = format.width
        yield applied(P.FLUSH, width, [width], format), format
        for each, result in (
            (P.FLOAT_LESS, 1),
            (P.FLOAT_EQUAL, 1),
            (P.FLOAT_MINIMUM, width),
            (P.FLOAT_MAXIMUM, width),
        ):
            yield applied(each, result, [width] * 2, format), format
        for rounding in Rounding:
            for each, count in (
                (P.FLOAT_ADD, 2),
                (P.FLOAT_MULTIPLY, 2),
                (P.FLOAT_FUSED, 3),
                (P.FLOAT_TO_WHOLE, 1),
            ):
                yield applied(each, width, [width] * count, (format, rounding)), format
            for each, count in ((P.FLUSHED_MULTIPLY, 2), (P.FLUSHED_FUSED, 3)) * (format in (F16, F32)):
                yield applied(each, width, [width] * count, (format, rounding)), format
            for target in (*FORMATS, Format(8, 10), Format(5, 2)):
                yield applied(P.FLOAT_TO_FLOAT, target.width, [width], (format, target, rounding)), format
            for size, signed in itertools.product((8, 32, 64), (False, True)):
                yield applied(P.FLOAT_TO_INTEGER, size, [width], (format, signed, rounding)), format
                yield applied(P.INTEGER_TO_FLOAT, width, [size], (signed, format, rounding)), None


def operand(rng, width, format):
    if format is None:
        edges = (0, 1, -1, width - 1, width, 1 << width - 1, (1 << width - 1) - 1)
        return rng.choice(
            (rng.choice(edges), rng.getrandbits(width), rng.getrandbits(rng.randint(1, width)))
        ) % (1 << width)
    one, normal = format.power_of_two(0), 1 << format.fraction
    edges = (
        0,
        0,
        1,
        normal - 1,
        normal,
        one,
        one - 1,
        one + 1,
        format.infinity - 1,
        format.infinity,
        format.infinity + 1,
    )
    limit = min(format.power_of_two(rng.choice((-1, 7, 8, 31, 32, 63, 64))), format.infinity) - rng.randint(
        0, 1
    )
    near_one = one + rng.randrange(-3 * normal, 5 * normal)
    magnitude = rng.choice(
        (rng.choice(edges), rng.choice(edges), limit, near_one, near_one, rng.getrandbits(width - 1))
    )
    return magnitude | rng.getrandbits(1) * format.sign


def samples(node, format, rng, count):
    """Operands, and what NumPy makes of them."""
    columns = [[operand(rng, each.width, format) for _ in range(count)] for each in node.arguments]
    arrays = [
        np.array(column, storage(each.width)) for column, each in zip(columns, node.arguments, strict=True)
    ]
    with np.errstate(all="ignore"):
        return zip(zip(*columns, strict=True), map(int, step_of(node)(*arrays)), strict=True)


def test_the_list_has_every_primitive():
    assert {node.primitive for node, _ in every_node()} == set(Primitive) - UNINTERPRETED


def test_z3_folds_each_primitive_as_numpy_computes_it():
    rng = random.Random(1)
    for node, format in every_node():
        translation = Translation({})
        vector, leaves = translation(node), list(map(translation, node.arguments))
        for operands, expected in samples(node, format, rng, 10 * len(leaves) ** 2):
            pairs = [(leaf, z3.BitVecVal(n, leaf.size())) for leaf, n in zip(leaves, operands, strict=True)]
            assert z3.simplify(z3.substitute(vector, *pairs)).as_long() == expected, (node, operands)


def test_the_circuits_that_z3_solves_agree_too():
    """Folding constants and solving are separate implementations within z3."""
    rng, to_circuit = random.Random(2), z3.Tactic("fpa2bv")
    for node, format in rng.sample([each for each in every_node() if "FLOAT" in each[0].primitive.name], 40):
        translation, result = Translation({}), z3.BitVec("result", node.width)
        circuit = to_circuit(translation(node) != result).as_expr()
        for operands, expected in samples(node, format, rng, 4):
            leaves = (*map(translation, node.arguments), result)
            pairs = [
                (leaf, z3.BitVecVal(n, leaf.size()))
                for leaf, n in zip(leaves, (*operands, expected), strict=True)
            ]
            assert z3.is_false(z3.simplify(z3.substitute(circuit, *pairs))), (node, operands)


def may_differ(a, b):
    return z3.Solver().check(translate(a, {}) != translate(b, {})) == z3.sat


def test_a_constant_bank_is_one_array_of_bytes():
    def constant(bank, address, width):
        return make(P.CONSTANT, width, (number(address),), bank)

    assert not may_differ(constant(0, 0x210, 64)[32:], constant(0, 0x214, 32))
    assert may_differ(constant(0, 0x210, 32), constant(0, 0x214, 32))
    assert may_differ(constant(0, 0x210, 32), constant(3, 0x210, 32))


@pytest.mark.parametrize(("name", "differs"), [("EX2", False), ("LG2", True)])
def test_an_approximation_is_some_function_of_its_argument(name, differs):
    x = make(P.READ, 32, (), 0)
    one, other = (
        make(P.APPROXIMATE, 32, (x * 2,), ("EX2", F32)),
        make(P.APPROXIMATE, 32, (x + x,), (name, F32)),
    )
    assert may_differ(one, other) == differs
