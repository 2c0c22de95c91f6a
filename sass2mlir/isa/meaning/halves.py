"""Pairs of FP16 or bfloat16 values in one register. Lists of them have the low half first."""

import itertools
from collections.abc import Iterator

from sass2mlir.isa.meaning import ieee
from sass2mlir.isa.meaning.arithmetic import Mode
from sass2mlir.isa.meaning.comparisons import COMBINATIONS, FLOAT_TESTS, extremes, order
from sass2mlir.isa.meaning.formula import BF16, F16, F32, TRUE, Expr, Format, Primitive, join, select
from sass2mlir.isa.meaning.reading import Reading, Results, Source, meaning, require
from sass2mlir.isa.operation import Kind
from sass2mlir.isa.registers import File


def _format(it: Reading) -> Format:
    if not it.has("BF16_V2"):
        return F16
    require({"FTZ", "FMZ", "SAT"}.isdisjoint(it.unread))  # illegal instructions
    return BF16


def _operands(it: Reading, count: int, format: Format) -> Iterator[tuple[Source, list[Expr]]]:
    """The first so many, with no signs applied. An immediate is written as two, the high half first."""
    sources = iter(it.sources)
    for source in itertools.islice(sources, count):
        if source.kind in (Kind.F16, Kind.BF16):
            yield source, [next(sources).bits(16), source.bits(16)]
        else:
            low, high = source.bits().parts(16)
            swizzles = {".H0_H0": [low, low], ".H1_H1": [high, high], ".H0_NH1": [high ^ format.sign, low]}
            yield source, source.pick(swizzles, [low, high])


def _pairs(it: Reading, count: int, format: Format) -> list[list[Expr]]:
    return [ieee.signs_applied(source, pair, format) for source, pair in _operands(it, count, format)]


def _arithmetic(it: Reading, primitive: Primitive, count: int) -> list[Expr]:
    format, mode = _format(it), Mode.of(it)
    return [mode.apply(primitive, values, format) for values in zip(*_pairs(it, count, format), strict=True)]


@meaning("HADD2")
def add(it: Reading) -> Results:
    if it.has("F32"):  # legal only as a conversion, which adds the second operand to -RZ
        require(it.sources[1].kind is not Kind.F16)
        (zero, _), (value, _) = _pairs(it, 2, F16)
        require(zero.value == F16.sign)
        return [ieee.converted(value, F16, F32)]
    return [join(*reversed(_arithmetic(it, Primitive.FLOAT_ADD, 2)))]


@meaning("HMUL2")
def multiply(it: Reading) -> Results:
    return [join(*reversed(_arithmetic(it, Primitive.FLOAT_MULTIPLY, 2)))]


@meaning("HFMA2")
def fuse(it: Reading) -> Results:
    it.has("MMA")  # it only chooses the pipe
    results = _arithmetic(it, Primitive.FLOAT_FUSED, 3)
    if it.has("RELU"):
        applies = it.sources[-1].truth() if it.sources[-1].file is File.P else TRUE
        results = [select(applies, ieee.rectified(value), value) for value in results]
    return [join(*reversed(results))]


@meaning("HMNMX2")
def extreme(it: Reading) -> Results:
    format = _format(it)
    (_, a), (_, b) = _operands(it, 2, format)
    return [join(*reversed(extremes(it, a, b, format)))]


def _tested(it: Reading, format: Format) -> list[Expr]:
    test, flushes = it.pick(FLOAT_TESTS), it.has("FTZ")
    return [test(order(a, b, format, flushes)) for a, b in zip(*_pairs(it, 2, format), strict=True)]


def _combined(it: Reading, truths: list[Expr]) -> list[Expr]:
    combine, other = it.pick(COMBINATIONS), it.sources[-1].truth()
    return [combine(truth, other) for truth in truths]


@meaning("HSETP2")
def compare(it: Reading) -> Results:
    low, high = _tested(it, _format(it))
    return _combined(it, [low & high, ~(low & high)] if it.has("H_AND") else [low, high])


@meaning("HSET2")
def compare_into_halves(it: Reading) -> Results:
    format = _format(it)
    true = format.power_of_two(0) if it.has("BF") else 0xFFFF
    low, high = _combined(it, _tested(it, format))
    return [select(low, true, 0) | select(high, true << 16, 0)]
