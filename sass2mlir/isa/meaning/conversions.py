"""Conversions between integer and float formats, singly and in packs."""

from sass2mlir.isa.meaning import ieee
from sass2mlir.isa.meaning.formula import (
    BF16,
    F16,
    F32,
    F64,
    Expr,
    Format,
    Primitive,
    Rounding,
    join,
    make,
    select,
)
from sass2mlir.isa.meaning.integers import INTEGER_TYPES, greatest, least
from sass2mlir.isa.meaning.reading import Reading, Results, Source, meaning, require
from sass2mlir.isa.operation import Kind

FORMATS = {"F16": F16, "BF16": BF16, "F32": F32, "F64": F64}
_TO_WHOLE = {"FLOOR": Rounding.RM, "CEIL": Rounding.RP, "TRUNC": Rounding.RZ}
_PARTS = {".H1": 16, ".B1": 8, ".B2": 16, ".B3": 24}


def part(source: Source, width: int) -> Expr:
    low = source.pick(_PARTS, 0)
    return source.bits(max(width, 32))[low : low + width]


def in_registers(value: Expr, signed: bool = False) -> Expr:
    return value.extended(max(value.width, 32), signed)


def _with_payload(result: Expr, target: Format, given: Expr, source: Format) -> Expr:
    """The FP64 unit passes a NaN on, made quiet, with its sign and as much of its payload as fits."""
    if F64 not in (source, target):
        return result
    kept = min(source.fraction, target.fraction)
    payload = given[source.fraction - kept : source.fraction].zero_extended(target.width - 1)
    nan = join(given[-1], payload << target.fraction - kept) | target.infinity | 1 << target.fraction - 1
    return select(ieee.is_nan(given, source), nan, result)


def _float_source(source: Source, format: Format, flushes: bool) -> tuple[Expr, Expr]:
    """As it is given, and as it is used."""
    given = part(source, format.width)
    return given, ieee.flushed(ieee.signs_applied(source, [given], format)[0], format, flushes)


@meaning("F2F")
def float_to_float(it: Reading) -> Results:
    target, source, flushes = it.pick(FORMATS), it.pick(FORMATS), it.has("FTZ")
    given, value = _float_source(it.sources[0], source, flushes)
    convert = ieee.converted_and_flushed if flushes else ieee.converted
    result = convert(value, source, target, it.pick(ieee.ROUNDINGS, Rounding.RN))
    return [in_registers(_with_payload(result, target, given, source))]


@meaning("FRND")
def float_to_whole(it: Reading) -> Results:
    format = it.pick(FORMATS, F32)
    given, value = _float_source(it.sources[0], format, it.has("FTZ"))
    result = make(Primitive.FLOAT_TO_WHOLE, format.width, (value,), (format, it.pick(_TO_WHOLE, Rounding.RN)))
    return [in_registers(_with_payload(result, format, given, format))]


def _integers(it: Reading, values: list[Expr], format: Format, width: int, signed: bool) -> list[Expr]:
    """Each fills its registers. A NaN gives the top bit of the width alone, or with .NTZ zero."""
    detail, nan = (format, signed, it.pick(_TO_WHOLE, Rounding.RN)), 0 if it.has("NTZ") else 1 << width - 1
    results = [in_registers(make(Primitive.FLOAT_TO_INTEGER, width, (a,), detail), signed) for a in values]
    if not nan:
        return results
    return [select(ieee.is_nan(a, format), nan, result) for a, result in zip(values, results, strict=True)]


@meaning("F2I")
def float_to_integer(it: Reading) -> Results:
    (width, signed), format = it.pick(INTEGER_TYPES, (32, True)), it.pick(FORMATS, F32)
    _, value = _float_source(it.sources[0], format, it.has("FTZ"))
    return _integers(it, [value], format, width, signed)


@meaning("F2IP")
def floats_to_bytes(it: Reading) -> Results:
    (a, b, c), (width, signed) = it.sources, it.pick(INTEGER_TYPES)
    results = [each[:width] for each in _integers(it, [a.bits(), b.bits()], it.pick(FORMATS), width, signed)]
    if signed and it.has("RELU"):
        results = [greatest(result, 0, signed) for result in results]
    return [join(part(c, 16), *results)]


@meaning("I2F", "I2FP")
def integer_to_float(it: Reading) -> Results:
    format, (width, signed) = it.pick(FORMATS, F32), it.pick(INTEGER_TYPES, (32, True))
    (source,), detail = it.sources, (signed, format, it.pick(ieee.ROUNDINGS, Rounding.RN))
    is_high_word = width == 64 and source.kind is Kind.INTEGER
    value = source.bits(64) << 32 if is_high_word else part(source, width)
    return [in_registers(make(Primitive.INTEGER_TO_FLOAT, format.width, (value,), detail))]


def _clamped(value: Expr, width: int, signed: bool, rectifies: bool = False) -> Expr:
    lowest = -(1 << width - 1) if signed and not rectifies else 0
    return least(greatest(value, lowest, signed=True), (1 << width - signed) - 1, signed=True)


@meaning("I2I")
def integer_to_integer(it: Reading) -> Results:
    width, signed = it.pick(INTEGER_TYPES)
    require(it.has("S32") and it.has("SAT"))
    return [_clamped(it.sources[0].bits(), width, signed)]


@meaning("I2IP")
def pack_integers(it: Reading) -> Results:
    a, b, c = it.sources
    narrow = {"U2": (2, False), "S2": (2, True), "U4": (4, False), "S4": (4, True)}
    width, signed = it.pick(INTEGER_TYPES | narrow)
    require(it.has("S32"))
    rectifies = it.pick({"SAT": False, "SATRELU": True})
    require(signed or not rectifies)
    packed = join(*(_clamped(source.bits(), width, signed, rectifies)[:width] for source in (a, b)))
    # The rest is the low bits of c, whose number the marks .24 and .28 only spell out.
    rest = c.bits() >> c.pick({".H1": 16, ".24": 0, ".28": 0} if width < 16 else {}, 0)
    return [rest << 2 * width | packed.zero_extended(32)]
