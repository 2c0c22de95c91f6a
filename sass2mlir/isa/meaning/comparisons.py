"""Comparisons of integers and floats, and the selections that are made by one."""

import operator
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from sass2mlir.isa.meaning import ieee
from sass2mlir.isa.meaning.formula import F32, F64, FALSE, TRUE, Expr, Format, Primitive, make, select
from sass2mlir.isa.meaning.reading import Reading, Results, meaning


class Order(NamedTuple):
    less: Expr
    equal: Expr
    greater: Expr


Test: TypeAlias = Callable[[Order], Expr]
COMBINATIONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "AND": operator.and_,
    "OR": operator.or_,
    "XOR": operator.xor,
}
# All three relations are false beside a NaN, and the tests that end in U then hold.
FLOAT_TESTS: dict[str, Test] = {
    "F": lambda a: FALSE,
    "LT": lambda a: a.less,
    "EQ": lambda a: a.equal,
    "LE": lambda a: a.less | a.equal,
    "GT": lambda a: a.greater,
    "NE": lambda a: a.less | a.greater,
    "GE": lambda a: a.greater | a.equal,
    "NUM": lambda a: a.less | a.equal | a.greater,
    "NAN": lambda a: ~(a.less | a.equal | a.greater),
    "LTU": lambda a: ~(a.greater | a.equal),
    "EQU": lambda a: ~(a.less | a.greater),
    "LEU": lambda a: ~a.greater,
    "GTU": lambda a: ~(a.less | a.equal),
    "NEU": lambda a: ~a.equal,
    "GEU": lambda a: ~a.less,
    "T": lambda a: TRUE,
}
# Integers are always ordered, so each test can be the one that needs a single relation.
_INTEGER_TESTS = FLOAT_TESTS | {name: FLOAT_TESTS[f"{name}U"] for name in ("LE", "NE", "GE")}


def order(a: Expr, b: Expr, format: Format, flushes: bool) -> Order:
    a, b = ieee.flushed(a, format, flushes), ieee.flushed(b, format, flushes)
    less, greater = (make(Primitive.FLOAT_LESS, 1, pair, format) for pair in ((a, b), (b, a)))
    return Order(less, make(Primitive.FLOAT_EQUAL, 1, (a, b), format), greater)


def _combined(it: Reading, *truths: Expr) -> list[Expr]:
    combine, other = it.pick(COMBINATIONS), it.sources[2].truth()
    return [combine(truth, other) for truth in truths]


def _tested(it: Reading, format: Format) -> Expr:
    a, b = (ieee.operand(source, format) for source in it.sources[:2])
    return it.pick(FLOAT_TESTS)(order(a, b, format, it.has("FTZ")))


@meaning("ISETP", "UISETP")
def compare_integers(it: Reading) -> Results:
    a, b, signed = it.sources[0].bits(), it.sources[1].bits(), not it.has("U32")
    test = it.pick(_INTEGER_TESTS)
    holds = test(Order(a.less(b, signed), a.equals(b), b.less(a, signed)))
    if it.has("EX"):  # these are high words. If they are equal, the low words have decided
        decided = it.sources[3].truth()
        if test not in (FLOAT_TESTS["F"], FLOAT_TESTS["T"]):
            holds = select(a.equals(b), decided, holds)
    return _combined(it, holds, ~holds)


@meaning("FSETP")
def compare_floats(it: Reading) -> Results:
    holds = _tested(it, F32)
    return _combined(it, holds, ~holds)


@meaning("FSET")
def compare_into_float(it: Reading) -> Results:
    (holds,) = _combined(it, _tested(it, F32))
    return [select(holds, it.pick({"BF": F32.power_of_two(0)}), 0)]


@meaning("DSETP")
def compare_doubles(it: Reading) -> Results:
    wants_least = it.has("MIN")
    if not (wants_least or it.has("MAX")):
        holds = _tested(it, F64)
        return _combined(it, holds, ~holds)
    # Whether to select the first, and whether both are NaNs.
    a, b = (ieee.operand(source, F64) for source in it.sources[:2])
    is_best = ieee.minimum(a, b, F64).equals(a) if wants_least else ~ieee.maximum(a, b, F64).equals(b)
    return [*_combined(it, is_best & ~ieee.is_nan(a, F64)), ieee.is_nan(a, F64) & ieee.is_nan(b, F64)]


@meaning("FSEL")
def select_float(it: Reading) -> Results:
    a, b = (ieee.operand(source, F32) for source in it.sources[:2])
    return [ieee.flushed(select(it.sources[2].truth(), a, b), F32, it.has("FTZ"))]


def extremes(it: Reading, left: list[Expr], right: list[Expr], format: Format) -> list[Expr]:
    """Of each pair: the least if the last source holds, and else the greatest. Signs are not yet applied."""
    flushes, passes_nan, multiplies_signs = it.has("FTZ"), it.has("NAN"), it.has("XORSIGN")
    wants_least, results = it.sources[-1].truth(), []
    marked = (ieee.signs_applied(*each, format) for each in zip(it.sources, (left, right), strict=False))
    for plain_a, plain_b, *pair in zip(left, right, *marked, strict=True):
        a, b = (ieee.flushed(value, format, flushes) for value in pair)
        best = select(wants_least, ieee.minimum(a, b, format), ieee.maximum(a, b, format))
        if passes_nan:
            best = select(ieee.is_nan(a, format) | ieee.is_nan(b, format), format.nan, best)
        if multiplies_signs:
            sign = (plain_a ^ plain_b) & format.sign
            best = select(ieee.is_nan(best, format), best, ieee.magnitude(best, format) | sign)
        results.append(best)
    return results


@meaning("FMNMX")
def extreme_float(it: Reading) -> Results:
    return extremes(it, [it.sources[0].bits()], [it.sources[1].bits()], F32)
