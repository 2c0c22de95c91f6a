"""The few operations of which every meaning is made, and the float formats that they take."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple


class Format(NamedTuple):
    """A binary floating-point format with IEEE 754's infinities, NaNs and subnormals."""

    exponent: int
    fraction: int

    @property
    def width(self) -> int:
        return 1 + self.exponent + self.fraction

    @property
    def bias(self) -> int:
        return (1 << self.exponent - 1) - 1

    @property
    def sign(self) -> int:
        return 1 << self.width - 1

    @property
    def infinity(self) -> int:
        return self.sign - (1 << self.fraction)

    @property
    def nan(self) -> int:
        return self.sign - 1

    def power_of_two(self, exponent: int) -> int:
        return self.bias + exponent << self.fraction


F16, BF16, F32, F64 = Format(5, 10), Format(8, 7), Format(8, 23), Format(11, 52)


class Rounding(Enum):
    RN = auto()  # to the nearest, and on a tie to even
    RZ = auto()
    RM = auto()
    RP = auto()

    __hash__ = object.__hash__


class Primitive(Enum):
    """Each comment gives the arguments, and after a semicolon the detail."""

    NUMBER = auto()  # ; its value
    READ = auto()  # ; an index into `effects.reads`
    OLD = auto()  # what a destination held; an index into `effects.writes`
    CONSTANT = auto()  # a 32-bit byte address; the bank. Little-endian, as wide as the expression
    SPECIAL = auto()  # ; a name such as SR_TID.X

    ADD = auto()  # these wrap round, and their arguments are as wide as they are
    SUBTRACT = auto()
    MULTIPLY = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    NOT = auto()
    SHIFT_LEFT = auto()  # a value, and a count as wide; one of the width or more leaves zeros
    SHIFT_RIGHT = auto()
    SHIFT_RIGHT_SIGNED = auto()  # leaves the sign instead
    EQUAL = auto()
    BELOW = auto()  # unsigned
    LESS = auto()  # signed
    SELECT = auto()  # a truth, the value if it holds, and the value if not
    EXTRACT = auto()  # a value; the lowest bit to take
    JOIN = auto()  # the high part, and the low part
    SIGN_EXTEND = auto()
    POPULATION = auto()  # the number of ones
    LEADING_ZEROS = auto()
    REVERSE = auto()

    # IEEE 754, with subnormals. A result that is a NaN has every bit set but the sign.
    FLOAT_ADD = auto()  # a, b; the format and the rounding
    FLOAT_MULTIPLY = auto()  # likewise
    FLOAT_FUSED = auto()  # a * b + c, rounded once; likewise
    # These round as if the exponent had no lower limit. What is then below the normal range is a zero.
    FLUSHED_MULTIPLY = auto()
    FLUSHED_FUSED = auto()
    FLOAT_TO_FLOAT = auto()  # a; its format, the result's, and the rounding
    FLOAT_TO_WHOLE = auto()  # a, rounded to a whole number of the same format; the format and the rounding
    FLOAT_TO_INTEGER = auto()  # a, saturated, and 0 for a NaN; the format, whether signed, and the rounding
    INTEGER_TO_FLOAT = auto()  # a; whether it is signed, the format, and the rounding
    FLOAT_LESS = auto()  # a, b, and false if either is a NaN; the format
    FLOAT_EQUAL = auto()  # likewise. The two zeros are equal
    FLOAT_MINIMUM = auto()  # a, b, where a NaN loses to a number and -0 is below +0; the format
    FLOAT_MAXIMUM = auto()  # likewise
    FLUSH = auto()  # a, or a zero of its sign if it is subnormal; the format
    # A function whose last bits the hardware chooses. It is uninterpreted for z3.
    APPROXIMATE = auto()  # its arguments; its name, such as EX2, and the format

    __hash__ = object.__hash__  # Enum's own runs in Python


def signed(value: int, width: int) -> int:
    return value - (value >> width - 1 << width)


# What the primitives give for plain numbers, before the result is cut to its width. The first parameter is
# the width of the last argument, and the second the detail.
ON_NUMBERS: dict[Primitive, Callable[..., int]] = {
    Primitive.ADD: lambda width, _, a, b: a + b,
    Primitive.SUBTRACT: lambda width, _, a, b: a - b,
    Primitive.MULTIPLY: lambda width, _, a, b: a * b,
    Primitive.AND: lambda width, _, a, b: a & b,
    Primitive.OR: lambda width, _, a, b: a | b,
    Primitive.XOR: lambda width, _, a, b: a ^ b,
    Primitive.NOT: lambda width, _, a: ~a,
    Primitive.SHIFT_LEFT: lambda width, _, a, count: a << min(count, width),
    Primitive.SHIFT_RIGHT: lambda width, _, a, count: a >> count,
    Primitive.SHIFT_RIGHT_SIGNED: lambda width, _, a, count: signed(a, width) >> count,
    Primitive.EQUAL: lambda width, _, a, b: a == b,
    Primitive.BELOW: lambda width, _, a, b: a < b,
    Primitive.LESS: lambda width, _, a, b: signed(a, width) < signed(b, width),
    Primitive.SELECT: lambda width, _, truth, a, b: a if truth else b,
    Primitive.EXTRACT: lambda width, lowest, a: a >> lowest,
    Primitive.JOIN: lambda width, _, high, low: high << width | low,
    Primitive.SIGN_EXTEND: lambda width, _, a: signed(a, width),
    Primitive.POPULATION: lambda width, _, a: a.bit_count(),
    Primitive.LEADING_ZEROS: lambda width, _, a: width - a.bit_length(),
    Primitive.REVERSE: lambda width, _, a: int(f"{a:0{width}b}"[::-1], 2),
}
