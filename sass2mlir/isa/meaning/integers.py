"""Integer arithmetic, with its carries, and the instructions on packed bytes and halves."""

import functools
import operator
from collections.abc import Iterable

from sass2mlir.isa.meaning.formula import FALSE, Expr, join, select
from sass2mlir.isa.meaning.reading import Reading, Results, Source, meaning, require
from sass2mlir.isa.registers import File

INTEGER_TYPES = {f"{letter}{width}": (width, letter == "S") for letter in "US" for width in (8, 16, 32, 64)}
_PACKED_TYPES = INTEGER_TYPES | {"U16x2": (16, False), "S16x2": (16, True)}


def total(terms: Iterable[Expr]) -> Expr:
    return functools.reduce(operator.add, terms)


def least(a: Expr, b: Expr | int, signed: bool) -> Expr:
    return select(a.less(b, signed), a, b)


def greatest(a: Expr, b: Expr | int, signed: bool) -> Expr:
    return select(a.less(b, signed), b, a)


def _sum(addends: list[tuple[Source, Expr]], carries: list[Source]) -> tuple[Expr, Expr]:
    """Of 32-bit values under their sources' marks, and what overflows. A negation adds ~x and 1."""
    terms, wide_terms = [], []
    require(not all(source.unread for source, _ in addends[:2]))  # ptxas never marks both of these
    for source, value in addends:
        negates, inverts = source.has("-"), source.has("~")
        terms.append(-value if negates else ~value if inverts else value)
        wide_terms.append((~value if negates or inverts else value).zero_extended(64) + negates)
    for carry in map(Source.truth, carries):
        terms.append(carry.zero_extended(32))
        wide_terms.append(carry.zero_extended(64))
    return total(terms), total(wide_terms)[32:]


@meaning("IADD3", "UIADD3")
def add_three(it: Reading) -> Results:
    addends, carries = it.sources[:3], it.sources[3:] if it.has("X") else []
    if it.has("64"):
        require(not all(source.unread for source in addends[:2]))
        return [
            total([a.integer(64) for a in addends] + [c.truth().zero_extended(64) for c in carries]),
            None,
            None,
        ]
    value, overflow = _sum([(source, source.bits()) for source in addends], carries)
    return [value, ~overflow.equals(0), ~overflow.below(2)]


@meaning("LEA", "ULEA")
def shift_and_add(it: Reading) -> Results:
    carries = [it.sources[-1]] if it.has("X") else []
    a, b, *upper, count = it.sources[: len(it.sources) - len(carries)]
    if it.has("HI"):
        whole = a.bits().sign_extended(64) if it.has("SX32") else join(upper[0].bits(), a.bits())
        shifted = (whole << count.immediate())[32:]
    else:
        shifted = a.bits() << count.immediate()
    value, overflow = _sum([(a, shifted), (b, b.bits())], carries)
    return [value, ~overflow.equals(0)]


@meaning("IMAD", "UIMAD")
def multiply_and_add(it: Reading) -> Results:
    a, b, c = it.sources[:3]
    signed, carry = not it.has("U32"), it.sources[3].truth() if it.has("X") else FALSE
    if not (kept := it.pick({"WIDE": (0, 64), "HI": (32, 64)}, ())):
        require(len(it.sources) == 3 or a.file is File.R)  # UIMAD.X is illegal
        return [a.bits() * b.bits() + c.integer() + carry.zero_extended(32)]
    product = a.bits().extended(64, signed) * b.bits().extended(64, signed)
    if c.has("-"):
        return [(product - c.bits(64))[slice(*kept)], ~product.below(c.bits(64))]
    value = product + c.integer(64) + carry.zero_extended(64)
    return [value[slice(*kept)], value.below(product) | carry & value.equals(product)]


@meaning("IABS")
def absolute(it: Reading) -> Results:
    a = it.sources[0].bits()
    return [select(a.less(0), -a, a)]


@meaning("VIADD")
def add(it: Reading) -> Results:
    a, b = it.sources
    return [_packed_sum(a, b, 16 if it.has("16x2") else 32)]


def _packed_sum(a: Source, b: Source, width: int) -> Expr:
    combine = operator.sub if width == 32 and b.has("-") else operator.add
    return join(*reversed(list(map(combine, a.bits().parts(width), b.bits().parts(width)))))


def _extreme(it: Reading, values: list[Expr], width: int, signed: bool) -> Expr:
    """The least of each part if the last source holds, and else the greatest."""
    wants_least, rectifies, results = it.sources[-1].truth(), signed and it.has("RELU"), []
    for best, *others in zip(*(value.parts(width) for value in values), strict=True):
        for other in others:
            best = select(wants_least, least(best, other, signed), greatest(best, other, signed))
        results.append(greatest(best, 0, signed) if rectifies else best)
    return join(*reversed(results))


@meaning("VIMNMX", "VIMNMX3")
def extreme(it: Reading) -> Results:
    return [_extreme(it, [source.bits() for source in it.sources[:-1]], *it.pick(_PACKED_TYPES, (32, True)))]


@meaning("VIADDMNMX")
def add_and_extreme(it: Reading) -> Results:
    (a, b, c, _), (width, signed) = it.sources, it.pick(_PACKED_TYPES, (32, True))
    return [_extreme(it, [_packed_sum(a, b, width), c.bits()], width, signed)]


def _widened_parts(value: Expr, width: int, signed: bool) -> list[Expr]:
    return [part.extended(32, signed) for part in value.parts(width)]


@meaning("IDP")
def dot_product(it: Reading) -> Results:
    a, b, c = it.sources
    taken = slice(4) if it.pick({"4A": True, "2A": False}) else it.pick({"LO": slice(2), "HI": slice(2, 4)})
    left, right = (_widened_parts(source.bits(), *it.pick(INTEGER_TYPES)) for source in (a, b))
    return [total(map(operator.mul, left, right[taken])) + c.integer()]


def _distance(a: Expr, b: Expr, signed: bool) -> Expr:
    return select(a.less(b, signed), b - a, a - b)


@meaning("VABSDIFF")
def distance(it: Reading) -> Results:
    a, b, c = (source.bits() for source in it.sources)
    return [_distance(a, b, not it.has("U32")) + c, None]


@meaning("VABSDIFF4")
def distances_of_bytes(it: Reading) -> Results:
    (a, b, c), signed = (source.bits() for source in it.sources), not it.has("U8")
    distances = [_distance(x, y, signed) for x, y in zip(a.parts(8), b.parts(8), strict=True)]
    if it.has("ACC"):
        return [total(each.zero_extended(32) for each in distances) + c, None]
    return [join(*reversed(distances)), None]
