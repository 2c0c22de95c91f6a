"""Floating-point immediates: their bits, nvdisasm's text for them, and a text that loses nothing."""

import math
import struct
from typing import NamedTuple

from sass2mlir.isa.operation import EncodingError, Kind


class _Format(NamedTuple):
    code: str  # of the struct module
    dropped: int  # low bits of that type, which the immediate does not hold
    width: int
    quiet_bit: int


_FORMATS = {
    Kind.F32: _Format("f", 0, 32, 22),
    Kind.F64: _Format("d", 32, 32, 19),
    Kind.F16: _Format("e", 0, 16, 9),
    Kind.BF16: _Format("f", 16, 16, 6),
}
FLOAT_KINDS = tuple(_FORMATS)


def float_value(kind: Kind, bits: int) -> float:
    code, dropped, width, _ = _FORMATS[kind]
    value: float = struct.unpack(f"<{code}", (bits << dropped).to_bytes((width + dropped) // 8, "little"))[0]
    return value


def float_bits(kind: Kind, value: float) -> int:
    code, dropped, _, _ = _FORMATS[kind]
    try:
        bits = int.from_bytes(struct.pack(f"<{code}", value), "little")
    except OverflowError:
        raise EncodingError(f"{value} is too large for an immediate in {kind.value}") from None
    if bits & ((1 << dropped) - 1):
        raise EncodingError(f"{value} has more digits than an immediate in {kind.value} holds")
    return bits >> dropped


def render_float(kind: Kind, bits: int) -> str:
    """As nvdisasm prints it, with the space that it leaves after the special values."""
    value, (_, _, width, quiet_bit) = float_value(kind, bits), _FORMATS[kind]
    sign = "-" if bits >> (width - 1) else "+"
    if math.isnan(value):
        return f"{sign}{'Q' if bits >> quiet_bit & 1 else 'S'}NAN "
    if math.isinf(value):
        return f"{sign}INF "
    if value == 0 and sign == "-":
        return "-0.0 "
    return f"{value:.20e}" if abs(value) >= 1e9 else f"{value:.20g}"


def spell_float(kind: Kind, bits: int) -> str:
    """The shortest text that `parse_float` reads back as these bits."""
    value = float_value(kind, bits)
    if math.isnan(value):
        return f"NAN({bits:#x})"
    if math.isinf(value) or _FORMATS[kind].dropped:
        return repr(value).replace("inf", "INF")
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return repr(next(short for short in rounded if _reads_back(kind, short, bits)))


def _reads_back(kind: Kind, value: float, bits: int) -> bool:
    try:
        return float_bits(kind, value) == bits
    except EncodingError:
        return False


def parse_float(kind: Kind, text: str) -> int:
    if text.startswith("NAN("):
        return int(text[4:-1], 16)
    if text.endswith("NAN"):
        raise EncodingError(f"{text} hides its payload: write NAN(0x...) with the immediate's bits")
    return float_bits(kind, float(text))
