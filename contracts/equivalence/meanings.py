"""What each term means: an expression over its operands, from the same meanings that the emulator runs.

A predicate is a word that holds 0 or 1. Only what the rules make of doubles is wider than a word.
"""

from typing import NamedTuple

from sass2mlir.contracts.equivalence.making import sources_of
from sass2mlir.contracts.equivalence.relation import SLOTS_PER_SIDE
from sass2mlir.contracts.equivalence.rules import Arithmetic, Marks, Signed, Special
from sass2mlir.contracts.equivalence.terms import Sort, Term, Terms
from sass2mlir.isa.meaning import formula_of, ieee
from sass2mlir.isa.meaning.formula import F32, Expr, Primitive, join, make, nodes, number, select, substituted
from sass2mlir.isa.meaning.reading import MEANINGS, NoMeaningError, Place, Reading, Source
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import FILE_OF, UNIFORM_REGISTERS, File
from sass2mlir.isa.traits import Trait, traits_of

WORD = 32
_LANE_SPECIALS = ("SR_TID", "SR_LANEID", "SR_EQMASK", "SR_LTMASK", "SR_LEMASK", "SR_GTMASK", "SR_GEMASK")


class Definition(NamedTuple):
    expr: Expr | None  # READ counts through the operands. None for a symbol or an uninterpreted function
    operands: tuple[Term, ...]


def read(index: int, width: int = WORD) -> Expr:
    return make(Primitive.READ, width, (), index)


class Meanings:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._known: dict[tuple[int, int, int | None], Expr | None] = {}

    def of(self, term: Term) -> Definition:
        whole = self.terms.whole(term)
        head, operands = self.terms.head_number(whole), self.terms.arguments(whole)
        detail = self.terms.head(term).detail
        word = detail if whole != term and isinstance(detail, int) else None
        key = head, len(operands), word
        if key not in self._known:
            operation = self.terms.operations.get(head)
            self._known[key] = _of_instruction(operation, *key[1:]) if operation else self._of_rule(term)
        expr = self._known[key]
        return Definition(expr, operands if expr else self.terms.arguments(term))

    def crosses_lanes(self, term: Term) -> bool:
        """Whether other threads' operands decide it, so that equal operands in this one say nothing."""
        operation = self.terms.operations.get(self.terms.head_number(term))
        traits = traits_of(operation) if operation else Trait.PURE
        if Trait.LOADS in traits:
            return Trait.COLLECTIVE in traits
        return any(self.terms.head(each).sort is Sort.EPOCH for each in self.terms.arguments(term)[-1:])

    def width(self, term: Term) -> int:
        """Of a symbol, the bits that can be set."""
        match self.terms.head(term):
            case Sort.INITIAL | Sort.JOIN, (_, int(slot)):
                return 1 if FILE_OF[slot % SLOTS_PER_SIDE] in (File.P, File.UP) else WORD
            case (_, "double") | (_, Arithmetic("DADD" | "DMUL" | "DFMA")):
                return 2 * WORD
        return WORD

    def _of_rule(self, term: Term) -> Expr | None:
        match self.terms.head(term):
            case Sort.INTEGER, int(value):
                return number(value)
            case Sort.CHOICE, _:
                return select(read(0, 1), read(1), read(2))
            case Sort.FUNCTION, Expr() as expr:
                return expr
            case Sort.FUNCTION, Arithmetic(opcode, modifiers, signs):
                return _of_opcode(opcode, sorted(modifiers), signs, self.width(term))
            case Sort.FUNCTION, Special(name, negated, absolute):
                return _of_opcode("MUFU", [name], ((negated, absolute),), WORD)
            case Sort.FUNCTION, Marks(marks):
                return ieee.operand(Source(_place(0, WORD, marks)), F32)
            case Sort.FUNCTION, ("bank", int(bank), int(address)):
                return make(Primitive.CONSTANT, WORD, (number(address),), bank)
            case Sort.FUNCTION, ("half", int(half)):
                return read(0, 2 * WORD).parts(WORD)[half]
            case Sort.FUNCTION, "double":
                return join(read(1), read(0))
        return None


def _of_instruction(operation: Operation, count: int, word: int | None) -> Expr | None:
    """Its `count` operands are its sources, and then perhaps what its destinations held."""
    formula, effects = formula_of(operation), operation.effects
    if formula is None or (word is None) != (len(formula.results) == 1):
        return None
    result, sources = formula.results[word or 0], len(sources_of(operation))
    if count not in (sources, sources + len(effects.writes)):
        return None
    specials = (node.detail for node in nodes([result]) if node.primitive is Primitive.SPECIAL)
    if effects.write_mask & UNIFORM_REGISTERS and any(name.startswith(_LANE_SPECIALS) for name in specials):
        return None  # the warp gets one lane's value
    first = {Primitive.READ: sources - len(effects.reads), Primitive.OLD: sources}
    places = {
        node: first[node.primitive] + node.detail for node in nodes([result]) if node.primitive in first
    }
    if not all(place in range(count) for place in places.values()):
        return None
    leaves = {node: read(place, node.width) for node, place in places.items()}
    return substituted(result, leaves).zero_extended(WORD)


def _of_opcode(
    opcode: str, modifiers: list[str], signs: tuple[tuple[bool, bool], ...], width: int
) -> Expr | None:
    places = [_place(index, width, Signed(0, *sign).marks) for index, sign in enumerate(signs)]
    reading = Reading(modifiers, places)
    try:
        result = MEANINGS[opcode](reading)[0]
    except NoMeaningError:
        return None
    return None if any(words.unread for words in (reading, *reading.sources)) else result


def _place(index: int, width: int, marks: tuple[str, ...]) -> Place:
    return Place(Kind.REGISTER, File.R, (read(index, width),), 0, 0, marks)
