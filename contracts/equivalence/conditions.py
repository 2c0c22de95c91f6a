"""Reads a predicate's term as a comparison with a threshold, wherever ptxas has kept it meanwhile.

Short of predicates, ptxas parks one as a bit of a register. Under a guard, it makes one that is only
false where the guard holds too. Whatever is not recognized here is None, and then no rule applies.
"""

from typing import NamedTuple, TypeAlias

from sass2mlir.contracts.equivalence.rules import Rules, Signed
from sass2mlir.contracts.equivalence.terms import Guard, Identity, Sort, Term
from sass2mlir.isa.operation import ALWAYS, Kind, Operand, register
from sass2mlir.isa.registers import PT, RZ, File

_Bit: TypeAlias = Guard | bool | None  # a predicate's truth, or a constant, or not known

_R, _P, _ZERO, _NEVER = register(File.R.first), register(File.P.first), register(RZ), register(PT, "!")
_ALL_OF, _A_AND_B, _A_OR_B = 0x80, 0xC0, 0xFC  # truth tables
_PREDICATE_BITS = 0x7F
_MAX_DEPTH = 100
# Each comparison as an ordered one, which no NaN passes, and whether it is that or its negation.
_ORDERED = {"LT": ("<", True), "GEU": ("<", False), "GT": (">", True), "LEU": (">", False)}


class Test(NamedTuple):
    subject: Signed
    relation: str
    threshold: int  # the bits of a float


class Condition(NamedTuple):
    """A predicate has this truth exactly where the test passes and `within` holds."""

    truth: bool
    test: Test
    within: Guard | None = None


class Conditions:
    def __init__(self, rules: Rules) -> None:
        self._rules, self._terms = rules, rules.terms
        self._bits: dict[tuple[Term, int], _Bit] = {}

    def of(self, predicate: Term) -> Condition | None:
        if self._terms.head(predicate).sort is not Sort.CHOICE:
            return self._plain(predicate)
        guard, *arms = self._terms.arguments(predicate)
        for truth, (inside, outside) in ((True, arms), (False, arms[::-1])):
            otherwise = self._source(outside)
            found = self._plain(inside) if isinstance(otherwise, bool) else None
            if found and not found.within and found.truth != otherwise:
                return found._replace(within=Guard(guard, truth))
        return None

    def _plain(self, predicate: Term) -> Condition | None:
        source = self._source(predicate)
        if isinstance(source, Guard) and (found := self._comparison(source.predicate)):
            return found._replace(truth=found.truth == source.truth)
        return None

    def _comparison(self, predicate: Term) -> Condition | None:
        opcode, modifiers, operands, inputs = self._view(predicate)
        if opcode != "FSETP" or len(modifiers) != 2 or modifiers[0] not in _ORDERED:
            return None
        first, second, subject, threshold, other = operands
        if (first, second, subject.registers, threshold.kind) != (_P, ALWAYS, _R.registers, Kind.F32):
            return None
        relation, truth = _ORDERED[modifiers[0]]
        value, within = inputs[0], None
        if modifiers[1] == ("AND" if truth else "OR") and other.registers == _P.registers:
            within = Guard(inputs[1], truth != bool(other.marks))
            value = self._terms.given(*within, value)
        elif (modifiers[1], other) != ("AND", ALWAYS):
            return None
        return Condition(
            truth, Test(self._rules.marked(value, subject.marks), relation, threshold.value), within
        )

    def _source(self, predicate: Term) -> _Bit:
        """The predicate that this one is a copy of, which may be itself."""
        opcode, modifiers, operands, inputs = self._view(predicate)
        if (opcode, modifiers) == ("PLOP3", ("LUT",)) and operands[5].value == _ALL_OF:
            if operands[:5] == (_P, ALWAYS, ALWAYS, ALWAYS, ALWAYS):
                return True
            if operands[:5] == (_P, ALWAYS, _P, ALWAYS, ALWAYS):
                return Guard(inputs[0], True)
        if opcode == "ISETP" and modifiers == ("NE", "AND") and operands == (_P, ALWAYS, _R, _ZERO, ALWAYS):
            opcode, _, operands, _ = self._view(inputs[0])
            alone = opcode == "P2R" and operands[2] == _ZERO and operands[3].kind is Kind.INTEGER
            return self._bit(inputs[0], operands[3].value) if alone else None
        if (masking := self._masking(predicate, _P, _ZERO)) and masking[0] == _A_AND_B:
            return self._bit(inputs[0], masking[1])
        return Guard(predicate, True)

    def _bit(self, word: Term, mask: int, depth: int = 0) -> _Bit:
        if (word, mask) not in self._bits:
            known = mask.bit_count() == 1 and depth < _MAX_DEPTH
            self._bits[word, mask] = self._trace(word, mask, depth + 1) if known else None
        return self._bits[word, mask]

    def _trace(self, word: Term, mask: int, depth: int) -> _Bit:
        opcode, modifiers, operands, inputs = self._view(word)
        if self._terms.head(word).sort is Sort.CHOICE:
            one, other = (self._bit(arm, mask, depth) for arm in inputs[1:])
            if one != other and isinstance(one, bool) and isinstance(other, bool):
                return Guard(inputs[0], one)
            return one if one == other else None
        if opcode == "P2R" and not modifiers and operands[3].kind is Kind.INTEGER:
            moved = operands[3].value  # the last inputs are the predicates that it selects, in order
            if moved != moved & _PREDICATE_BITS:
                return None
            if moved & mask:
                return Guard(inputs[-(moved // mask).bit_count()], True)
            return self._bit(inputs[0], mask, depth) if operands[2] == _R else None
        if (masking := self._masking(word, ALWAYS, _R)) and masking[0] in (_A_AND_B, _A_OR_B):
            forced = masking[0] == _A_OR_B
            return forced if bool(masking[1] & mask) == forced else self._bit(inputs[0], mask, depth)
        return None

    def _masking(self, term: Term, *results: Operand) -> tuple[int, int] | None:
        """The truth table and the immediate of a LOP3 of one register, if it has these two results."""
        opcode, modifiers, operands, _ = self._view(term)
        if (opcode, modifiers) != ("LOP3", ("LUT",)) or operands[3].kind is not Kind.INTEGER:
            return None
        plain = (*operands[:3], operands[4], operands[6]) == (*results, _R, _ZERO, _NEVER)
        return (operands[5].value, operands[3].value % (1 << 32)) if plain else None

    def _view(self, term: Term) -> tuple[str, tuple[str, ...], tuple[Operand, ...], tuple[Term, ...]]:
        detail, inputs = self._terms.head(term).detail, self._terms.arguments(term)
        if isinstance(detail, Identity) and not detail.spare and not detail.symbols:
            return detail.opcode, detail.modifiers, detail.operands, inputs
        return "", (), (), inputs
