"""From an operation to its formula: operands become leaves, and results are dealt out to the registers."""

import functools
from typing import NamedTuple

from sass2mlir.isa.meaning.formula import FALSE, TRUE, Expr, Formula, Primitive, make
from sass2mlir.isa.meaning.reading import MEANINGS, NoMeaningError, Place, Reading, require
from sass2mlir.isa.operation import IMPLICIT, Access, Kind, Operation
from sass2mlir.isa.registers import FILE_OF, PT, UPT, File, bits_in

_PREDICATE_SETS = (("PR",), ("UPR",))
_PREDICATES = 7


class _Destination(NamedTuple):
    width: int  # of one register
    registers: int
    written: tuple[int, ...]  # which of those are real, and not RZ or PT


@functools.lru_cache(maxsize=1 << 17)
def formula_of(operation: Operation) -> Formula | None:
    """None unless every bit of the instruction is understood."""
    if operation.opcode not in MEANINGS or operation.spare:
        return None
    try:
        return _formula(operation.opcode, operation.modifiers, *_operands(operation))
    except NoMeaningError:
        return None


@functools.lru_cache(maxsize=1 << 14)
def _formula(
    opcode: str, modifiers: tuple[str, ...], places: tuple[Place, ...], destinations: tuple[_Destination, ...]
) -> Formula:
    reading = Reading(modifiers, places)
    values = MEANINGS[opcode](reading)
    require(len(values) == len(destinations))
    require(not any(words.unread for words in (reading, *reading.sources)))
    results = []
    for value, (width, registers, written) in zip(values, destinations, strict=True):
        for index in written:
            if value is None or value.width != width * registers:
                raise NoMeaningError
            results.append(value[index * width : (index + 1) * width])
    return Formula(tuple(results))


def _operands(operation: Operation) -> tuple[tuple[Place, ...], tuple[_Destination, ...]]:
    assert operation.variant
    uses, defs, reads, writes, *_ = operation.effects
    # A tuple that runs into RZ has fewer registers than its width.
    require(sum(access.width for access in uses + defs) == len(reads) + len(writes))
    read = _leaves(Primitive.READ, uses)
    live = {access.operand for access in defs}
    places, destinations = [], []
    for index, (kind, registers, value, bank, marks) in enumerate(operation.operands):
        slots = operation.variant.readers[index][1].spec.slots
        if kind is Kind.NAME and marks in _PREDICATE_SETS:
            held, accesses = (read, uses) if index else (_leaves(Primitive.OLD, defs), defs)
            numbers = tuple(a.first - FILE_OF[a.first].first for a in accesses if a.operand == IMPLICIT)
            by_number = dict(zip(numbers, held.get(IMPLICIT, ()), strict=True))
            contents = tuple(by_number.get(number, FALSE) for number in range(_PREDICATES))
            places.append(Place(kind, None, contents, 0, 0, ()))
            if not index:
                destinations.append(_Destination(1, _PREDICATES, numbers))
        elif slots and (count := slots[0].writes):
            require(not marks)
            written = tuple(range(count)) if index in live else ()
            destinations.append(_Destination(bits_in(slots[0].file), count, written))
        else:
            contents = (TRUE,) if registers in ((PT,), (UPT,)) else read.get(index, ())
            places.append(Place(kind, slots[0].file if slots else None, contents, value, bank, marks))
    return tuple(places), tuple(destinations)


def _leaves(primitive: Primitive, accesses: tuple[Access, ...]) -> dict[int, tuple[Expr, ...]]:
    """By operand."""
    leaves: dict[int, tuple[Expr, ...]] = {}
    start = 0
    for first, count, operand in accesses:
        leaves[operand] = leaves.get(operand, ()) + _run(primitive, FILE_OF[first], start, count)
        start += count
    return leaves


@functools.cache
def _run(primitive: Primitive, file: File, start: int, count: int) -> tuple[Expr, ...]:
    return tuple(make(primitive, bits_in(file), (), index) for index in range(start, start + count))
