"""Each simplification that `make` applies to a formula keeps its value, on bytes."""

from itertools import product

from proofs.programs import in_z3
from proofs.theorem import theorem
from sass2mlir.isa.meaning import formula
from sass2mlir.isa.meaning.primitives import ON_NUMBERS, Primitive

COMPARISONS = (Primitive.EQUAL, Primitive.BELOW, Primitive.LESS)
UNARY = (Primitive.NOT, Primitive.POPULATION, Primitive.LEADING_ZEROS, Primitive.REVERSE)


def applications(formula, primitive):
    """Widths, arguments and details, with each shape of argument that a simplification looks for."""
    x, y, truth = (
        formula.make(Primitive.READ, width, (), name) for name, width in (("x", 8), ("y", 8), ("p", 1))
    )
    values = [x, ~x, -y, *(formula.number(value, 8) for value in (0, 1, 9, 0xFF))]
    match primitive:
        case Primitive.SELECT:
            return [(8, each, None) for each in product((truth, formula.TRUE, formula.FALSE), (x, y), values)]
        case Primitive.EXTRACT:
            wholes = [*values, x << 3, x >> 3, x.shifted_right(3, True), x[2:], x[:4].sign_extended(8)]
            wholes.append(formula.join(x[:5], y[:3]))
            runs = [(low, width) for low in range(8) for width in (1, 3, 8)]
            return [(width, (it,), low) for it in wholes for low, width in runs if low + width <= it.width]
        case Primitive.JOIN:
            return [(6, pair, None) for pair in product((x[:3], x[3:6], y[3:6], values[-2][:3]), repeat=2)]
        case Primitive.SIGN_EXTEND:
            return [(12, (value,), None) for value in values]
    count = 1 if primitive in UNARY else 2
    pairs = product((truth, formula.TRUE, formula.FALSE), repeat=2) if primitive is Primitive.EQUAL else ()
    return [
        (1 if primitive in COMPARISONS else 8, each, None)
        for each in (*product(values, repeat=count), *pairs)
    ]


@theorem(
    formula,
    cases=ON_NUMBERS,
    broken={"low -= count.value": "low += count.value", "arguments[1] if a.value else b": "b"},
)
def test_a_simplified_formula_keeps_its_value(formula, primitive):
    for application in applications(formula, primitive):
        made, plain = formula.make(primitive, *application), formula.Expr(primitive, *application)
        if (made.primitive, made.arguments) != (primitive, plain.arguments):
            yield in_z3(made) == in_z3(plain)
