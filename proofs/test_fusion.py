"""Under `contract`, `fuse` gives a * b + c rounded once, where the pair also rounded the product."""

from itertools import product

from proofs.arithmetic import PRODUCTS, is_same, with_rounded_product
from proofs.paths import any_of, unless_refused
from proofs.programs import FLUSHINGS, ROUNDINGS, SATURATIONS, SIGNS, operation, result_of, spellings
from proofs.theorem import theorem
from sass2mlir.isa.meaning.formula import nodes
from sass2mlir.passes.fma import fusion

SOURCES = ("R4", "RZ", "UR4", "c[0x0][0x210]", "-|c[0x0][0x218]|", "2.5", "-2.5")
SCALES = ("", ".D2", ".M8")


def is_contraction(fusion, multiply, add, place, seen, addend):
    """The add has the product, seen through these signs, as this operand."""
    sources = (seen.format("R8"), addend)
    pair = operation(multiply), operation(f"{add} R0, {', '.join(sources if place == 1 else sources[::-1])}")
    with unless_refused():
        fused = result_of([fusion.fuse(*pair, place)])
    yield sum(node.primitive in PRODUCTS for node in nodes([fused])) == 1
    yield is_same(with_rounded_product(fused), result_of(pair))


@theorem(
    fusion,
    cases="FD",
    broken={
        "_absolute(first), _absolute(second)": "_absolute(first), second",
        'factor.marks[1:] if "-" in factor.marks': 'factor.marks if "-" in factor.marks',
    },
)
def test_for_every_sign_of_the_factors_and_of_the_product(fusion, precision):
    a, b, seen = any_of(product(SIGNS, repeat=3))
    multiply = f"{precision}MUL R8, {a.format('R2')}, {b.format('R4')}"
    yield from is_contraction(fusion, multiply, f"{precision}ADD", 1, seen, "R6")


@theorem(fusion, cases="FD", broken={"add.operands[product].marks": "add.operands[1].marks"})
def test_for_every_sign_and_order_of_the_addends(fusion, precision):
    place, seen, addend = any_of(product((1, 2), SIGNS, SIGNS))
    multiply = f"{precision}MUL R8, R2, -R4"
    yield from is_contraction(fusion, multiply, f"{precision}ADD", place, seen, addend.format("R6"))


SINGLES = (
    spellings(["FMUL"], FLUSHINGS, SCALES, ROUNDINGS, SATURATIONS),
    spellings(["FADD"], FLUSHINGS[:2], ROUNDINGS, SATURATIONS),
)
DOUBLES = spellings(["DMUL"], ROUNDINGS), spellings(["DADD"], ROUNDINGS)


@theorem(
    fusion,
    cases=(SINGLES, DOUBLES),
    broken={'("RM", "RP")': '("RM",)', "set(multiply.modifiers) !=": 'set(multiply.modifiers) - {"SAT"} !='},
)
def test_for_every_modifier_and_sign_of_the_product(fusion, opcodes):
    multiply, add, seen = any_of(product(*opcodes, SIGNS))
    yield from is_contraction(fusion, f"{multiply} R8, R2, -R4", add, 1, seen, "R6")


@theorem(fusion, cases="FD", broken={"factor.value & ~_SIGN_BIT": "factor.value"})
def test_for_every_kind_of_factor_and_addend(fusion, precision):
    factor, addend = any_of(
        [*((source, "R6") for source in SOURCES), *(("R6", source) for source in SOURCES)]
    )
    multiply = f"{precision}MUL R8, R2, {factor}"
    yield from is_contraction(fusion, multiply, f"{precision}ADD", 1, any_of(("{}", "-|{}|")), addend)
