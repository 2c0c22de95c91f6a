"""Expressions, their simplification, and how an operation is bound to its meaning."""

import gc
import random
import weakref

import numpy as np
import pytest

from sass2mlir.isa import codec
from sass2mlir.isa.control import Control
from sass2mlir.isa.meaning import formula_of
from sass2mlir.isa.meaning.formula import Expr, Formula, Primitive, make, number
from sass2mlir.isa.meaning.primitives import ON_NUMBERS
from sass2mlir.isa.text import parse
from sass2mlir.machine.lanes import compile_formula

P = Primitive
a, b, c = (make(P.READ, 32, (), index) for index in range(3))
WIDTHS = (1, 3, 8, 16, 31, 32, 33, 64)
SAME_WIDTH = [
    P[name] for name in ("ADD", "SUBTRACT", "MULTIPLY", "AND", "OR", "XOR", "SHIFT_LEFT", "SHIFT_RIGHT")
]


def results(line):
    return formula_of(parse(line)).results


def test_equal_expressions_are_one_object_which_is_forgotten_when_unused():
    expression = a * b + c * a
    assert expression is a * b + c * a
    reference = weakref.ref(expression)
    del expression
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("IADD3 R0, R1, R2, RZ", a + b),
        ("UIADD3 UR0, -UR1, UR2, URZ", b - a),
        ("IMAD.MOV.U32 R0, RZ, RZ, R7", a),
        ("IMAD.IADD R0, R1, 0x1, R2", a + b),
        ("LOP3.LUT R0, R1, 0xff, RZ, 0xc0, !PT", a & 0xFF),
        ("SHF.L.U32 R0, R1, 0x3, RZ", a << 3),
        ("PRMT R0, R1, 0x7654, R2", b),
        ("ISETP.GE.U32.AND P0, PT, R1, R2, PT", ~a.below(b)),
        ("@!P3 IADD3 R0, R1, R1, RZ", b + c),  # the guard is the first read, and a repeat is a read too
    ],
)
def test_common_instructions_come_out_plain(line, expected):
    assert results(line) == (expected,)


def test_instructions_that_differ_in_register_numbers_share_their_work():
    first, second = formula_of(parse("FFMA R0, R1, R2, R3")), formula_of(parse("FFMA R9, R8, R7, R9"))
    assert first is second
    assert compile_formula(first) is compile_formula(second)


@pytest.mark.parametrize(
    "line",
    [
        "HFMA2.OOB R0, R1, R2, R3",  # a modifier
        "HFMA2 R0, R1, R2.F32, R3",  # a mark
        "MOV R0, R1, 0x3",  # a value
        "VABSDIFF R0, P0, R1, R2, R3",  # a result
        "IMAD.WIDE R254, R1, R2, R4",  # a pair that runs into RZ
        "HADD2.F32 R0, R1.H0_H0, R2.H0_H0",
        "FADD R0, R1, cx[UR4][0x0]",
        "LDG.E R0, desc[UR4][R2.64]",
    ],
)
def test_what_is_not_understood_has_no_meaning(line):
    assert formula_of(parse(line)) is None


def test_a_spare_bit_takes_the_meaning_away():
    word = codec.encode(parse("FADD R0, R1, R2"), Control())
    spoilt = [operation for bit in range(102) if (operation := codec.decode(word ^ 1 << bit)).spare]
    assert any(operation.opcode == "FADD" for operation in spoilt)
    assert not any(map(formula_of, spoilt))


def test_every_truth_table_is_its_own_result():
    reads = [np.array([column], np.uint32) for column in (0xF0, 0xCC, 0xAA)]
    for table in range(256):
        run = compile_formula(formula_of(parse(f"LOP3.LUT R0, R1, R2, R3, {table:#x}, !PT")))
        assert run(reads, reads[:1], None)[0][0] & 0xFF == table


def test_a_result_is_a_new_array_with_an_element_for_each_lane():
    lanes = np.arange(5, dtype=np.uint32)
    (copy,) = compile_formula(formula_of(parse("MOV R0, R1")))([lanes], [lanes], None)
    (filled,) = compile_formula(formula_of(parse("MOV R0, 0x7")))([], [lanes], None)
    assert not np.shares_memory(copy, lanes)
    assert (copy.tolist(), filled.tolist()) == ([0, 1, 2, 3, 4], [7] * 5)


def raw_expression(rng, width, depth):
    """Built behind the back of `make`, so that nothing is simplified."""

    def node(primitive, *widths, detail=None):
        return Expr(primitive, width, tuple(raw_expression(rng, each, depth - 1) for each in widths), detail)

    if depth <= 0 and rng.random() < 0.5:
        return number(rng.choice((0, 0, 1, -1, rng.randrange(70), rng.getrandbits(64))), width)
    if depth <= 0:
        return Expr(P.EXTRACT, width, (Expr(P.JOIN, 64, (a, b), None),), rng.choice((0, 64 - width)))
    other, cut = rng.choice(WIDTHS), rng.randrange(width)
    options = [
        lambda: node(rng.choice([*SAME_WIDTH, P.SHIFT_RIGHT_SIGNED]), width, width),
        lambda: node(rng.choice((P.NOT, P.NOT, P.POPULATION, P.LEADING_ZEROS, P.REVERSE)), width),
        lambda: node(P.SELECT, 1, width, width),
    ]
    if other >= width:
        options += 2 * [lambda: node(P.EXTRACT, other, detail=rng.randint(0, other - width))]
    if cut:
        options += [lambda: node(P.JOIN, width - cut, cut), lambda: node(P.SIGN_EXTEND, cut)]
    if width == 1:
        options.append(lambda: node(rng.choice((P.EQUAL, P.BELOW, P.LESS)), other, other))
    return rng.choice(options)()


def simplified(node):
    return make(node.primitive, node.width, tuple(map(simplified, node.arguments)), node.detail)


def value_of(node, reads):
    if not node.arguments:
        return reads[node.detail] if node.primitive is P.READ else node.detail
    values = (value_of(argument, reads) for argument in node.arguments)
    return ON_NUMBERS[node.primitive](node.arguments[-1].width, node.detail, *values) % (1 << node.width)


def test_simplified_expressions_on_lanes_equal_raw_ones_on_numbers():
    rng = random.Random(0)
    lanes = [
        (0, 0),
        (0xFFFFFFFF, 0xFFFFFFFF),
        (1 << 31, 5),
        *((rng.getrandbits(32), rng.getrandbits(32)) for _ in range(3)),
    ]
    reads = [np.array(column, np.uint32) for column in zip(*lanes, strict=True)]
    for _ in range(2000):
        raw = raw_expression(rng, rng.choice(WIDTHS), 3)
        halves = simplified(raw).zero_extended(64).parts(32)
        low, high = compile_formula(Formula(tuple(halves)))(reads, reads, None)
        assert (high.astype(np.uint64) << 32 | low).tolist() == [value_of(raw, lane) for lane in lanes], raw
