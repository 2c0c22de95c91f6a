"""F2FP: conversions to and from FP16, bfloat16, TF32 and the two FP8 formats, mostly in pairs."""

from typing import NamedTuple

from sass2mlir.isa.meaning import ieee
from sass2mlir.isa.meaning.conversions import part
from sass2mlir.isa.meaning.formula import BF16, F16, F32, Expr, Format, Rounding, join, number, select
from sass2mlir.isa.meaning.integers import least
from sass2mlir.isa.meaning.reading import Reading, Results, meaning, require
from sass2mlir.isa.registers import File

_TF32, _E5M2 = Format(8, 10), Format(5, 2)
# E4M3 has no infinity, so it is no `Format`. Divided by 256 it is the lower half of the range of this one.
_E4M3 = Format(5, 3)
_E4M3_SCALE, _E4M3_NAN = 8, 0x7F
_FORMATS = {"F16": F16, "BF16": BF16, "F32": F32, "TF32": _TF32, "E5M2": _E5M2, "E4M3": _E4M3}


class _Target(NamedTuple):
    format: Format
    rounding: Rounding
    stays_finite: bool
    rectifies: bool

    def of(self, value: Expr, source: Format) -> Expr:
        format, largest = self.format, self.format.infinity - 1
        if format == _E4M3:
            wide = value if source == F32 else ieee.converted(value, source, F32)
            value, source, largest = ieee.scaled(wide, -_E4M3_SCALE, F32), F32, _E4M3_NAN - 1
        result = ieee.converted(value, source, format, self.rounding)
        if self.stays_finite:
            limited = result & format.sign | least(ieee.magnitude(result, format), largest, signed=False)
            result = select(result.equals(format.nan), result, limited)
        if self.rectifies:
            result = ieee.rectified(result)
        return join(result[-1], result[:7]) if format == _E4M3 else result


def _half_of(byte: Expr, format: Format) -> Expr:
    if format == _E5M2:
        return join(byte, number(0, 8))
    half = ieee.scaled(join(byte[7], number(0, 1), byte[:7], number(0, 7)), _E4M3_SCALE, F16)
    return select(byte[:7].equals(_E4M3_NAN), F16.nan, half)


def unpacked(byte: Expr, name: str) -> tuple[Expr, Expr]:
    """The f16 that a byte of this format is: as its bits are moved, and as F2FP gives it."""
    half = _half_of(byte, _FORMATS[name])
    return half, _Target(F16, Rounding.RN, False, False).of(half, F16)


@meaning("F2FP")
def pack(it: Reading) -> Results:
    format, source = it.pick(_FORMATS), it.pick(_FORMATS)
    target = _Target(format, it.pick(ieee.ROUNDINGS, Rounding.RN), it.has("SATFINITE"), it.has("RELU"))
    is_byte, first, last = format in (_E5M2, _E4M3), it.sources[0], it.sources[-1]
    if is_byte and it.has("PACK_AB_MERGE_C"):
        require(target.stays_finite)
        return [join(part(last, 16), *(target.of(each.bits(), F32) for each in it.sources[:2]))]
    if is_byte and it.has("UNPACK_B_MERGE_C"):
        require(target.stays_finite and first.file is last.file is File.R)  # the other forms are illegal
        return [join(part(last, 16), *(target.of(half, F16) for half in first.bits().parts(16)[::-1]))]
    if format == _TF32:
        require(it.has("PACK_B"))
        return [join(target.of(first.bits(), F32), number(0, 13))]
    require(not is_byte)
    if it.has("PACK_AB"):
        return [join(*(target.of(each.bits(), F32) for each in it.sources))]
    require(it.has("UNPACK_B") and format == F16)
    return [join(*(target.of(_half_of(byte, source), F16) for byte in part(first, 16).parts(8)[::-1]))]
