"""Pairs of FP16 or bfloat16 values in one register. Lists of them have the low half first."""

from sass2mlir.isa.meaning import ieee
from sass2mlir.isa.meaning.arithmetic import Mode
from sass2mlir.isa.meaning.comparisons import COMBINATIONS, FLOAT_TESTS, extremes, order
from sass2mlir.isa.meaning.formula import BF16, F16, F32, TRUE, Expr, Format, Primitive, join, select
from sass2mlir.isa.meaning.reading import Reading, Results, Source, meaning
from sass2mlir.isa.operation import Kind


def _format(it: Reading) -> Format:
    return BF16 if it.has("BF16_V2") else F16


def _pair(source: Source, format: Format) -> list[Expr]:
    low, high = source.bits().parts(16)
    swizzles = {".H0_H0": [low, low], ".H1_H1": [high, high], ".H0_NH1": [low, high ^ format.sign]}
    return ieee.signs_applied(source, source.pick(swizzles, [low, high]), format)


def _pairs(it: Reading, count: int, format: Format) -> list[list[Expr]]:
    """The first so many operands. An immediate is written as two, the high half first."""
    sources, pairs = list(it.sources), []
    for _ in range(count):
        source = sources.pop(0)
        if source.kind in (Kind.F16, Kind.BF16):
            pairs.append([(sources.pop(0) if sources else source).bits(16), source.bits(16)])
        else:
            pairs.append(_pair(source, format))
    return pairs


def _arithmetic(it: Reading, primitive: Primitive, count: int) -> list[Expr]:
    format, mode = _format(it), Mode.of(it)
    return [mode.apply(primitive, values, format) for values in zip(*_pairs(it, count, format), strict=True)]


@meaning("HADD2")
def add(it: Reading) -> Results:
    if it.has("F32"):
        values = [ieee.converted(low, F16, F32) for low, _ in _pairs(it, 2, F16)]
        return [Mode.of(it).apply(Primitive.FLOAT_ADD, values, F32)]
    return [join(*reversed(_arithmetic(it, Primitive.FLOAT_ADD, 2)))]


@meaning("HMUL2")
def multiply(it: Reading) -> Results:
    return [join(*reversed(_arithmetic(it, Primitive.FLOAT_MULTIPLY, 2)))]


@meaning("HFMA2")
def fuse(it: Reading) -> Results:
    it.has("MMA")  # it only chooses the pipe
    results = _arithmetic(it, Primitive.FLOAT_FUSED, 3)
    if it.has("RELU"):
        applies = it.sources[-1].truth() if it.sources[-1].is_predicate else TRUE
        results = [select(applies, ieee.rectified(value), value) for value in results]
    return [join(*reversed(results))]


@meaning("HMNMX2")
def extreme(it: Reading) -> Results:
    format = _format(it)
    a, b = _pairs(it, 2, format)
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
