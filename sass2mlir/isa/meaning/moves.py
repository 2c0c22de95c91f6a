"""Moves and selections, loads of constants, special registers, and predicates as bits of a register."""

from sass2mlir.isa.meaning.formula import Primitive, join, make, number, select
from sass2mlir.isa.meaning.integers import INTEGER_TYPES
from sass2mlir.isa.meaning.reading import Reading, Results, meaning, require

_EVERY_LANE = 0xF
_COUNTERS = {"SR_CLOCKLO": "SR_CLOCKHI", "SR_GLOBALTIMERLO": "SR_GLOBALTIMERHI"}


@meaning("MOV", "UMOV")
def move(it: Reading) -> Results:
    source, *masks = it.sources
    require(all(mask.immediate() == _EVERY_LANE for mask in masks))
    return [source.bits()]


@meaning("SEL", "USEL")
def selection(it: Reading) -> Results:
    a, b, condition = it.sources
    return [select(condition.truth(), a.bits(), b.bits())]


@meaning("LDC", "ULDC")
def load_constant(it: Reading) -> Results:
    width, signed = it.pick(INTEGER_TYPES | {"64": (64, False)}, (32, False))
    return [it.sources[0].bits(width).extended(max(width, 32), signed)]


@meaning("S2R", "S2UR")
def special(it: Reading) -> Results:
    name = it.sources[0].unread.pop()
    return [number(0) if name == "SRZ" else make(Primitive.SPECIAL, 32, (), name)]


@meaning("CS2R")
def special_pair(it: Reading) -> Results:
    width, name = 32 if it.has("32") else 64, it.sources[0].unread.pop()
    if name == "SRZ":
        return [number(0, width)]
    require(name in _COUNTERS)
    return [join(*(make(Primitive.SPECIAL, 32, (), half) for half in (_COUNTERS[name], name)))[:width]]


@meaning("P2R", "UP2UR")
def predicates_to_register(it: Reading) -> Results:
    predicates, background, selector = it.sources
    shift = it.pick({"B1": 8, "B2": 16, "B3": 24}, 0)
    mask = (selector.bits() & 0xFF) << shift
    return [background.bits() & ~mask | predicates.bits(7).zero_extended(32) << shift & mask]


@meaning("R2P", "UR2UP")
def register_to_predicates(it: Reading) -> Results:
    old, source, selector = it.sources
    new = source.bits() >> source.pick({".B1": 8, ".B2": 16, ".B3": 24}, 0)
    return [join(*(select(selector.bits()[n], new[n], old.bits(7)[n]) for n in reversed(range(7))))]
