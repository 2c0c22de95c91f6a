"""Float arithmetic with its rounding uninterpreted, since z3 is too slow on FP32 multipliers.

Each sum and product is put in a normal form, and what is left to compute is an unknown function. So only the
normal form is believed of it, and test_arithmetic.py checks that.
"""

import functools

from proofs.programs import holds, rewritten
from sass2mlir.isa.meaning.formula import F32, F64, FALSE, Primitive, Rounding, join, make, select
from sass2mlir.isa.meaning.ieee import flushed, is_nan

PRODUCTS = {
    Primitive.FLOAT_FUSED: Primitive.FLOAT_MULTIPLY,
    Primitive.FLUSHED_FUSED: Primitive.FLUSHED_MULTIPLY,
}
ROUNDED = (Primitive.FLOAT_ADD, *PRODUCTS.values(), *PRODUCTS)


def normal_form(primitive, arguments, detail, compute):
    """Addends and factors commute, a NaN gives the usual NaN, and signs count only as a product's."""
    format, rounding = detail
    nans = [is_nan(value, format) for value in arguments]
    (sign, a), (other_sign, b), *addend = ((value[-1], value[:-1]) for value in arguments)
    if primitive is Primitive.FLOAT_ADD:
        a, b = (sign & ~nans[0], a), (other_sign & ~nans[1], b)
        return select(nans[0] | nans[1], format.nan, compute(a, b) | compute(b, a))
    sign += other_sign
    if addend or rounding in (Rounding.RM, Rounding.RP):
        result = compute((sign, a), (FALSE, b), *addend) | compute((sign, b), (FALSE, a), *addend)
        sign, size = result[-1], result[:-1]
    else:  # a product that rounds to nearest or to zero is odd
        size = compute((FALSE, a), (FALSE, b))[:-1] | compute((FALSE, b), (FALSE, a))[:-1]
    size = select(nans[0] | nans[1] | nans[-1], format.nan, size)
    result = join(sign & ~is_nan(join(FALSE, size), format), size)
    return _flushed(result, format) if primitive is Primitive.FLUSHED_MULTIPLY else result


def _flushed(value, format):
    return join(value[-1], select(value[format.fraction : -1].equals(0), 0, value[:-1]))


@functools.cache
def _uninterpreted(node, arguments):
    # With signs kept apart from magnitudes, most claims fall to z3's simplifier.
    if node.primitive is Primitive.SELECT and node.width == F32.width:
        truth, a, b = arguments
        return join(select(truth, a[-1], b[-1]), select(truth, a[:-1], b[:-1]))
    if node.primitive is Primitive.FLUSH:
        return _flushed(arguments[0], node.detail)
    if node.primitive not in ROUNDED:
        return None

    def compute(*values):
        name = f"{node.primitive.name}.{node.detail[1].name}"
        return make(Primitive.APPROXIMATE, node.width, sum(values, ()), (name, node.detail[0]))

    return normal_form(node.primitive, arguments, node.detail, compute)


def abstracted(expr):
    return rewritten(expr, _uninterpreted)


def without_payloads(double):
    """FP64 arithmetic, less its choice of which NaN to give."""
    return rewritten(double, lambda node, arms: arms[2] if node.primitive is Primitive.SELECT else None)


def is_identical(one, other):
    """Bit for bit, however sums and products round."""
    return one is other or holds(abstracted(one).equals(abstracted(other)))


def is_same(one, other):
    """Identical, except that between doubles any NaN may stand for another."""
    if one.width == F64.width:
        one, other = without_payloads(one), without_payloads(other)
    return is_identical(one, other)


def with_rounded_product(expr):
    """The same expression, but where it has a * b + c rounded once, the product is rounded too."""

    def split(node, arguments):
        if node.primitive not in PRODUCTS:
            return None
        product = make(PRODUCTS[node.primitive], node.width, arguments[:2], node.detail)
        total = make(Primitive.FLOAT_ADD, node.width, (product, arguments[2]), node.detail)
        return flushed(total, node.detail[0], node.primitive is Primitive.FLUSHED_FUSED)

    return rewritten(expr, split)
