"""The named rules: all that is believed of an instruction beyond "same inputs, same results"."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple, TypeAlias, cast

from sass2mlir.contracts.equivalence.terms import Sort, Term, Terms
from sass2mlir.isa.operation import Kind, Operand, Operation
from sass2mlir.isa.registers import CONSTANT_REGISTERS
from sass2mlir.kernel.moves import data_operands, moved

# From the values of an instruction's source registers, in the order of its operands, to its results.
Meaning: TypeAlias = Callable[[Sequence[Term]], Sequence[Term]]
Settle: TypeAlias = Callable[[Term], Term]


class Rule(StrEnum):
    COPY = "copy"
    COMMUTATION = "commutation"
    SIGN = "sign placement"
    SELECT = "select"
    CONTRACT = "contract"
    FTZ = "ftz"
    DEAD_LOAD = "dead load"
    CACHE_HINT = "cache hint"
    MEANING = "meanings"


class Arithmetic(NamedTuple):
    """The head of a sum or a product."""

    opcode: str
    modifiers: frozenset[str]
    signs: tuple[tuple[bool, bool], ...]  # for each operand: negated, absolute


class Special(NamedTuple):
    """The head of a MUFU on single precision."""

    name: str
    negated: bool
    absolute: bool


class Marks(NamedTuple):
    """The head of what FSEL makes of a negated or absolute operand."""

    marks: tuple[str, ...]


class Signed(NamedTuple):
    value: Term
    negated: bool
    absolute: bool

    @property
    def marks(self) -> tuple[str, ...]:
        return ("-",) * self.negated + ("|",) * self.absolute

    def under(self, marks: tuple[str, ...]) -> "Signed":
        """As an operand with these marks sees it."""
        if "|" in marks:
            return Signed(self.value, "-" in marks, True)
        return Signed(self.value, self.negated != ("-" in marks), self.absolute)


FUSED = {"FFMA": ("FMUL", "FADD"), "DFMA": ("DMUL", "DADD")}
_SOURCES = {"FADD": 2, "FMUL": 2, "FFMA": 3, "DADD": 2, "DMUL": 2, "DFMA": 3, "IADD3": 3, "IMAD": 3}
_SPECIALS = frozenset((name,) for name in ("EX2", "LG2", "RCP", "RSQ", "SQRT"))
_ROUNDINGS = frozenset(("RN", "RZ", "RM", "RP"))
_FUSED_MODIFIERS = _ROUNDINGS | {"FTZ", "FMZ", "SAT"}
# With only these, the product of a negated factor is the negated product. RM and RP round one way,
# SAT clamps at zero, and FMZ makes every zero product positive.
_ODD_PRODUCT = frozenset(("RN", "RZ", "FTZ"))
_FLOAT_KINDS = (Kind.F32, Kind.F64)
_SIGN_BIT = 1 << 31
_WORD_BYTES = 4


class Rules:
    """Gives meanings by the rules that are allowed, and notes those that changed a term."""

    def __init__(self, terms: Terms, allowed: frozenset[Rule]) -> None:
        self.terms = terms
        self.allowed = allowed
        self.used: set[Rule] = set()

    def meaning(self, operation: Operation, contracted: Settle | None) -> Meaning | None:
        """Given `contracted`, a fused multiply-add is the two operations, and that sees the product first."""
        if Rule.COPY in self.allowed and (source := moved(operation)) and _is_simple(source):
            self.used.add(Rule.COPY)
            return lambda inputs: [self._word(source, list(inputs[-1:]), 0)]
        if Rule.COMMUTATION in self.allowed and (sources := self._sources(operation)):
            return lambda inputs: self._arithmetic(operation, sources, list(inputs), contracted)
        if Rule.SELECT in self.allowed and not operation.spare and len(operation.effects.writes) == 1:
            operands, modifiers = operation.operands, operation.modifiers
            if operation.opcode == "FSEL" and not modifiers and all(map(_is_simple, operands[1:3])):
                self.used.add(Rule.SELECT)
                return lambda inputs: [self._selection(operands, list(inputs))]
            if operation.opcode == "MUFU" and modifiers in _SPECIALS and _is_simple(operands[1]):
                return lambda inputs: [
                    self.special(modifiers[0], self._operand(operands[1], list(inputs), "MUFU"))
                ]
        return None

    def marked(self, term: Term, marks: tuple[str, ...] = ()) -> Signed:
        """A single-precision operand, with the signs of constants and of selections drawn out of it."""
        sort, detail = self.terms.head(term)
        if isinstance(detail, Marks):
            inner = self.marked(self.terms.arguments(term)[0], detail.marks)
        elif sort is Sort.INTEGER and isinstance(detail, int) and detail >= _SIGN_BIT:
            inner = Signed(self.terms.make(Sort.INTEGER, detail - _SIGN_BIT), True, False)
        else:
            inner = Signed(term, False, False)
        return self._signed(*inner.under(marks)) if marks else inner

    def special(self, name: str, argument: Signed) -> Term:
        return self.terms.make(Sort.FUNCTION, Special(name, *argument[1:]), argument.value)

    def arithmetic(
        self, opcode: str, operands: list[Signed], modifiers: frozenset[str] = frozenset()
    ) -> Term:
        return (self._sum if "ADD" in opcode else self._product)(opcode, modifiers, operands)

    def operands(self, term: Term) -> list[Signed]:
        """Those of a sum or a product."""
        signs = cast(Arithmetic, self.terms.head(term).detail).signs
        return [Signed(value, *sign) for value, sign in zip(self.terms.arguments(term), signs, strict=True)]

    def _selection(self, operands: tuple[Operand, ...], inputs: list[Term]) -> Term:
        arms = []
        for source in operands[1:3]:
            word = self._word(source, inputs, 0)
            arms.append(self.terms.make(Sort.FUNCTION, Marks(source.marks), word) if source.marks else word)
        if operands[3].marks:
            arms.reverse()
        return self.terms.choose(inputs[0], *arms) if inputs else arms[0]

    def _sources(self, operation: Operation) -> list[Operand] | None:
        opcode, effects = operation.opcode, operation.effects
        if opcode not in _SOURCES or operation.spare or len(effects.defs) != 1:
            return None
        if sum(access.width for access in effects.uses + effects.defs) != len(effects.reads + effects.writes):
            return None  # a pair that runs off the end of its file
        if opcode.startswith("D") and Rule.CONTRACT not in self.allowed:
            return None  # FP64 passes a NaN's sign and payload on, so the order of operands shows in the bits
        if opcode.startswith("I") and (operation.modifiers or not _has_no_carry(operation)):
            return None
        sources = data_operands(operation)[1:]
        return sources if len(sources) == _SOURCES[opcode] and all(map(_is_simple, sources)) else None

    def _arithmetic(
        self, operation: Operation, sources: list[Operand], inputs: list[Term], contracted: Settle | None
    ) -> list[Term]:
        opcode, modifiers = operation.opcode, frozenset(operation.modifiers)
        operands = [self._operand(source, inputs, opcode) for source in sources]
        if contracted and opcode in FUSED and Rule.CONTRACT in self.allowed and modifiers <= _FUSED_MODIFIERS:
            self.used.add(Rule.CONTRACT)
            multiply, add = FUSED[opcode]
            product = contracted(self._product(multiply, modifiers - {"SAT"}, operands[:2]))
            modifiers = frozenset("FTZ" if modifier == "FMZ" else modifier for modifier in modifiers)
            result = self._sum(add, modifiers, [Signed(product, False, False), operands[2]])
        else:
            result = self.arithmetic(opcode, operands, modifiers)
        if opcode.startswith("D"):
            return [self.terms.make(Sort.FUNCTION, ("half", half), result) for half in range(2)]
        return [result]

    def _sum(self, opcode: str, modifiers: frozenset[str], addends: list[Signed]) -> Term:
        return self._node(
            opcode, modifiers, self._ordered([self._absorb_sign(opcode, addend) for addend in addends])
        )

    def _product(self, opcode: str, modifiers: frozenset[str], operands: list[Signed]) -> Term:
        """Both factors' signs go to the first. A third operand is the addend."""
        left, right, *addend = operands
        first, second = self._ordered([left._replace(negated=False), right._replace(negated=False)])
        if left.negated or right.negated:
            self.used.add(Rule.SIGN)
        return self._node(
            opcode, modifiers, [first._replace(negated=left.negated != right.negated), second, *addend]
        )

    def _absorb_sign(self, add: str, addend: Signed) -> Signed:
        """-(a * b) is (-a) * b, and |a * b| is |a| * |b|."""
        product = self.terms.head(addend.value).detail
        if not (addend.negated or addend.absolute) or not isinstance(product, Arithmetic):
            return addend
        if (product.opcode, add) not in FUSED.values() or not product.modifiers <= _ODD_PRODUCT:
            return addend
        self.used.add(Rule.SIGN)
        left, right = (
            self._signed(factor.value, False, True) if addend.absolute else factor
            for factor in self.operands(addend.value)
        )
        left = left._replace(negated=left.negated != addend.negated)
        return Signed(self._product(product.opcode, product.modifiers, [left, right]), False, False)

    def _ordered(self, operands: list[Signed]) -> list[Signed]:
        ordered = sorted(operands)
        if ordered != operands:
            self.used.add(Rule.COMMUTATION)
        return ordered

    def _node(self, opcode: str, modifiers: frozenset[str], operands: list[Signed]) -> Term:
        head = Arithmetic(opcode, modifiers, tuple([operand[1:] for operand in operands]))
        return self.terms.make(Sort.FUNCTION, head, *[operand.value for operand in operands])

    def _operand(self, source: Operand, inputs: list[Term], opcode: str) -> Signed:
        """Takes the source's registers off the front of `inputs`."""
        if not opcode.startswith(("D", "I")):
            return self.marked(self._word(source, inputs, 0), source.marks)
        negated, absolute = "-" in source.marks, "|" in source.marks
        if source.kind in _FLOAT_KINDS:
            negated ^= source.value >= _SIGN_BIT and not absolute
            source = source._replace(value=source.value & ~_SIGN_BIT)
        if not opcode.startswith("D"):
            return self._signed(self._word(source, inputs, 0), negated, absolute)
        words = [self._word(source, inputs, word) for word in range(2)]
        if source.kind is Kind.F64:
            words[0] = self.terms.make(Sort.INTEGER, 0)
        return self._signed(self._double(*words), negated, absolute)

    def _signed(self, value: Term, negated: bool, absolute: bool) -> Signed:
        return Signed(value, negated, absolute and not self._is_positive(value))

    def _is_positive(self, value: Term) -> bool:
        sort, detail = self.terms.head(value)
        if detail == "double":
            return self._is_positive(self.terms.arguments(value)[1])
        return sort is Sort.INTEGER and isinstance(detail, int) and detail < _SIGN_BIT

    def _double(self, low: Term, high: Term) -> Term:
        terms = self.terms
        halves = terms.head(low).detail == ("half", 0) and terms.head(high).detail == ("half", 1)
        if halves and terms.arguments(low) == terms.arguments(high):
            return terms.arguments(low)[0]
        return terms.make(Sort.FUNCTION, "double", low, high)

    def _word(self, source: Operand, inputs: list[Term], word: int) -> Term:
        if source.kind is Kind.CONSTANT:
            return self.terms.make(Sort.FUNCTION, ("bank", source.bank, source.value + _WORD_BYTES * word))
        if source.kind is Kind.REGISTER and source.registers[0] not in CONSTANT_REGISTERS:
            return inputs.pop(0)
        return self.terms.make(Sort.INTEGER, source.value % (2 * _SIGN_BIT))


def _is_simple(source: Operand) -> bool:
    """A register, an immediate or a constant at a fixed address, perhaps negated or absolute."""
    if source.kind is Kind.CONSTANT and not CONSTANT_REGISTERS.issuperset(source.registers):
        return False
    known = source.kind in (Kind.REGISTER, Kind.CONSTANT, Kind.INTEGER, *_FLOAT_KINDS)
    return known and set(source.marks) <= {"-", "|"}


def _has_no_carry(operation: Operation) -> bool:
    """Without .X there is no carry in, and the one result must be the sum and not a carry out."""
    data = data_operands(operation)
    accesses = [access for access in operation.effects.uses + operation.effects.defs if access.operand >= 0]
    return all(operation.operands[access.operand] in data for access in accesses)
