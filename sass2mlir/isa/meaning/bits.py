"""Logic, shifts, byte permutations, masks and bit counts."""

from collections.abc import Sequence

from sass2mlir.isa.meaning.formula import Expr, Primitive, join, make, number, select
from sass2mlir.isa.meaning.integers import INTEGER_TYPES, least
from sass2mlir.isa.meaning.reading import Reading, Results, Source, meaning, require

# In each of these modes of PRMT, the selector's lowest two bits choose one of four ordinary selectors.
_PERMUTATIONS = {
    "F4E": (0x3210, 0x4321, 0x5432, 0x6543),
    "B4E": (0x5670, 0x6701, 0x7012, 0x0123),
    "RC8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ECL": (0x3210, 0x3211, 0x3222, 0x3333),
    "ECR": (0x0000, 0x1110, 0x2210, 0x3210),
    "RC16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _looked_up(table: int, inputs: Sequence[Expr], width: int) -> Expr:
    """The function with this truth table, split on its first input, so that 0xC0 comes out as a & b."""
    if not inputs:
        return number(-table, width)
    first, *rest = inputs
    ones = (1 << (1 << len(rest))) - 1
    if_set, if_clear = divmod(table, ones + 1)
    high, low = _looked_up(if_set, rest, width), _looked_up(if_clear, rest, width)
    if if_set == if_clear:
        return low
    if if_set == if_clear ^ ones:
        return first ^ low
    if if_set & if_clear == if_clear:
        return first & high | low if if_set != ones else first | low
    return first & high | ~first & low


@meaning("LOP3", "ULOP3")
def logic(it: Reading) -> Results:
    *inputs, table, other = it.sources
    require(it.has("LUT"))
    value = _looked_up(table.immediate(), [source.bits() for source in inputs], 32)
    is_set = ~value.equals(0)
    return [is_set & other.truth() if it.has("PAND") else is_set | other.truth(), value]


@meaning("PLOP3", "UPLOP3")
def predicate_logic(it: Reading) -> Results:
    require(it.has("LUT"))
    inputs = [source.bits()[31] if source.has(".SIGN") else source.truth() for source in it.sources[:3]]
    return [_looked_up(table.immediate(), inputs, 1) for table in it.sources[3:]]


def _count(source: Source, wraps: bool, limit: int = 32) -> Expr:
    return source.bits() & limit - 1 if wraps else least(source.bits(), limit, signed=False)


@meaning("SHF", "USHF")
def funnel_shift(it: Reading) -> Results:
    (limit, signed), goes_left, wants_high = (
        it.pick(INTEGER_TYPES),
        it.pick({"L": True, "R": False}),
        it.has("HI"),
    )
    low, count, high = it.sources[0].bits(), _count(it.sources[1], it.has("W"), limit), it.sources[2].bits()
    if goes_left != wants_high:  # nothing comes in from the other word
        return [low << count if goes_left else high.shifted_right(count, signed)]
    whole, count = join(high, low), count.zero_extended(64)
    return [(whole << count)[32:] if goes_left else whole.shifted_right(count, signed)[:32]]


@meaning("PRMT", "UPRMT")
def permute(it: Reading) -> Results:
    low, selector, high = (source.bits() for source in it.sources)
    if choices := it.pick(_PERMUTATIONS, ()):
        odd = selector[0]
        selector = select(
            selector[1], select(odd, choices[3], choices[2]), select(odd, choices[1], choices[0])
        )
    picked = []
    for digit in selector[:16].parts(4):
        byte = (join(high, low) >> (digit[:3].zero_extended(64) << 3))[:8]
        picked.append(select(digit[3], byte.shifted_right(7, signed=True), byte))
    return [join(*reversed(picked))]


@meaning("BMSK", "UBMSK")
def mask(it: Reading) -> Results:
    wraps = it.has("W")
    position, width = (_count(source, wraps) for source in it.sources)
    return [(number(1) << width) - 1 << position]


@meaning("SGXT", "USGXT")
def extend(it: Reading) -> Results:
    unused = 32 - _count(it.sources[1], it.has("W"))
    return [(it.sources[0].bits() << unused).shifted_right(unused, signed=not it.has("U32"))]


@meaning("BREV", "UBREV")
def reverse(it: Reading) -> Results:
    return [make(Primitive.REVERSE, 32, (it.sources[0].bits(),))]


@meaning("POPC", "UPOPC")
def population(it: Reading) -> Results:
    return [make(Primitive.POPULATION, 32, (it.sources[0].integer(),))]


@meaning("FLO", "UFLO")
def find_leading_one(it: Reading) -> Results:
    value = it.sources[0].integer()
    if not it.has("U32"):
        value ^= value.shifted_right(31, signed=True)
    zeros, found = make(Primitive.LEADING_ZEROS, 32, (value,)), ~value.equals(0)
    return [select(found, zeros, -1) if it.has("SH") else 31 - zeros, found]
