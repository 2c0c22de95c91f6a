"""Tables of edge and random operands. They follow from a seed alone, whichever NumPy is installed.

A row is one trial: two words for each of three sources, the predicates, and the destination's old value.
"""

import functools
from collections.abc import Sequence

import numpy as np

from sass2mlir.isa.meaning.approximations import HIGH_WORD
from sass2mlir.isa.meaning.formula import BF16, F16, F32, F64, Format
from sass2mlir.machine.lanes import Array
from sass2mlir.machine.lanes.rounding import narrow, widen
from sass2mlir.machine.lanes.storage import storage

ROWS, ROW_WORDS = 1 << 15, 8
PREDICATE_WORD, OLD_WORD = 6, 7
MOST_OFFSET = 256  # of an index into the constant bank
_FORMATS = {"F16": F16, "BF16": BF16, "F32": F32, "F64": F64, "64H": HIGH_WORD}
FLAVOURS = ("integers", "offsets", *_FORMATS)
# Exponents at which some narrower float or integer format ends.
_LIMITS = (
    -150, -149, -134, -133, -127, -126, -25, -24, -15, -14, -10, -9, -7, -6,
    7, 8, 15, 16, 31, 32, 63, 64, 127,
)  # fmt: skip


def flavour_of(opcode: str, modifiers: Sequence[str]) -> str:
    if opcode.endswith("LDC"):
        return "offsets"
    if opcode[0] == "H":
        return "BF16" if "BF16_V2" in modifiers else "F16"
    if opcode[0] == "D":
        return "F64"
    if opcode == "MUFU" and modifiers[0].endswith("64H"):
        return "64H"
    if opcode == "MUFU" or (opcode[0] == "F" and opcode != "FLO"):
        return next((modifier for modifier in reversed(modifiers) if modifier in _FORMATS), "F32")
    return "integers"


class _Dice:
    """Columns of random numbers, by SplitMix64."""

    def __init__(self, seed: int) -> None:
        self._drawn = seed << 32

    def bits(self) -> Array:
        self._drawn += ROWS
        state = (np.arange(ROWS, dtype=np.uint64) + self._drawn) * 0x9E3779B97F4A7C15
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9
        state = (state ^ state >> 27) * 0x94D049BB133111EB
        return state ^ state >> 31

    def between(self, low: int, high: int) -> Array:
        """Both ends are included, and negative numbers wrap round."""
        drawn: Array = self.bits() % (high - low + 1) + low % (1 << 64)
        return drawn

    def among(self, values: Sequence[int]) -> Array:
        return np.array(values, np.uint64)[self.between(0, len(values) - 1)]

    def mix(self, *shares: tuple[int, Array]) -> Array:
        """Each row from one of the columns, in these proportions."""
        chosen = self.among([index for index, (share, _) in enumerate(shares) for _ in range(share)])
        return np.choose(chosen.astype(np.intp), [column.astype(np.uint64) for _, column in shares])


def _word(dice: _Dice) -> Array:
    edges = sum(dice.among((0, 0, 1, 0x7F, 0x80, 0xFF, 0xFF)) << shift for shift in (0, 8, 16, 24))
    near_power = (1 << dice.between(0, 32)) + dice.between(-1, 1)
    short = dice.bits() >> dice.between(32, 63)
    shares = (6, dice.bits()), (4, dice.between(0, 66)), (2, dice.between(-2, 1)), (2, np.asarray(edges))
    return dice.mix(*shares, (2, near_power), (1, -near_power), (2, short), (1, -short)) & 0xFFFFFFFF


def _integers(dice: _Dice) -> list[Array]:
    a, b, c = (_word(dice) << 32 | _word(dice) for _ in range(3))
    b = dice.mix((7, b), (2, a), (1, dice.between(-1, 1) - a))
    unsigned = (a & 0xFFFFFFFF) * (b & 0xFFFFFFFF)
    signed = (a.astype(np.int32).astype(np.int64) * b.astype(np.int32)).view(np.uint64)
    on_the_brink = dice.mix((1, unsigned), (1, signed), (1, a + b)) * dice.among((1, (1 << 64) - 1))
    return [a, b, dice.mix((4, c), (1, on_the_brink + dice.between(-1, 1)))]


def _float(dice: _Dice, format: Format) -> Array:
    top, bias, ones = 2 * format.bias + 1, format.bias, (1 << format.fraction) - 1
    exponent = dice.mix(
        (5, dice.between(0, top)),
        (6, dice.between(bias - 5, bias + 5)),
        (3, dice.between(bias, min(bias + 66, top))),
        (3, dice.among((0, 0, 1, 2, top - 1, top))),
        (3, dice.among([min(max(bias + limit, 0), top - 1) for limit in _LIMITS])),
    )
    rounded_off = (dice.bits() | 1) << dice.between(0, format.fraction)
    fraction = dice.mix(
        (8, dice.bits()),
        (2, dice.among((0, 0, 1, ones))),
        (5, rounded_off),
        (2, rounded_off + dice.between(-1, 1)),
        (1, np.uint64(ones) << dice.between(0, format.fraction)),
        (1, dice.bits() >> dice.between(64 - format.fraction, 63)),
    )
    bits: Array = dice.among((0, format.sign)) | exponent << format.fraction | fraction & ones
    return bits


def _floats(dice: _Dice, format: Format) -> list[Array]:
    def value(bits: Array) -> Array:
        return widen(bits.astype(storage(format.width)), format)

    def either_sign(bits: Array) -> Array:
        return np.bitwise_xor(bits, dice.among((0, format.sign)))

    def near(bits: Array) -> Array:
        step = dice.mix((1, dice.between(-2, 2)), (1, dice.between(0, 0)))
        return np.add(bits, step) & 2 * format.sign - 1

    def special() -> Array:
        nan = format.infinity | dice.bits() >> 64 - format.fraction | 1
        fixed = (
            0,
            0,
            1,
            smallest - 1,
            smallest,
            format.power_of_two(0),
            format.infinity - 1,
            format.infinity,
        )
        return either_sign(dice.mix((3, dice.among((*fixed, format.infinity))), (1, nan)))

    smallest = 1 << format.fraction
    a, b, c = (_float(dice, format) for _ in range(3))
    # Products on the brink of underflow and overflow, and sums that cancel.
    brink = value(dice.among((1, smallest, smallest, format.infinity - 1))) / value(a)
    is_brink, is_special = dice.between(0, 5) == 0, dice.between(0, 5) == 0
    b = np.where(is_brink, near(narrow(brink, format)), dice.mix((6, b), (1, either_sign(near(a)))))
    c = dice.mix((4, c), (1, near(narrow(-value(a) * value(b), format))))
    c = np.where(is_brink, either_sign(dice.among((0, 0, smallest, format.infinity - 1))), c)
    return [np.where(is_special, special(), each) for each in (a, b, c)]


@functools.cache
def table_of(flavour: str, seed: int) -> Array:
    dice = _Dice(seed * len(FLAVOURS) + FLAVOURS.index(flavour))
    if flavour == "integers":
        sources = _integers(dice)
    elif flavour == "offsets":
        sources = [dice.bits() << 32 | dice.between(0, MOST_OFFSET) & ~np.uint64(7), dice.bits(), dice.bits()]
    else:
        with np.errstate(all="ignore"):
            sources = _floats(dice, _FORMATS[flavour])
            if _FORMATS[flavour].width == 16:
                sources = [
                    high << 16 | low
                    for high, low in zip(_floats(dice, _FORMATS[flavour]), sources, strict=True)
                ]
    return np.stack([*sources, dice.bits()], axis=1).astype("<u8").view("<u4")
