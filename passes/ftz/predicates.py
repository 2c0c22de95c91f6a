"""Follows a predicate back to the comparison that it stands for."""

from typing import NamedTuple, TypeAlias

from sass2mlir.ir.operands import guard_of, value_at
from sass2mlir.ir.ops import Op, Value
from sass2mlir.isa.operation import ALWAYS, GUARD, Kind
from sass2mlir.isa.registers import File
from sass2mlir.kernel.moves import is_zero
from sass2mlir.passes.ftz.sources import Source, source_at

Truth: TypeAlias = tuple[Value | None, bool]  # a predicate, and what it must be

_AND, _OR, _ALL_THREE = 0xC0, 0xFC, 0x80  # the truth tables of LOP3 and PLOP3


class Comparison(NamedTuple):
    subject: Source
    is_upper: bool  # the rare inputs lie above the bound, and not below
    bound: Source


class Condition(NamedTuple):
    comparison: Comparison
    rare_if: bool  # the predicate's truth for a rare input
    within: Truth | None = None  # the guard outside which no input counts as rare


def condition_of(predicate: Value | None) -> Condition | None:
    op = predicate and predicate.op
    if op is None or op.operation.spare or len(op.results) != 1:
        return None
    operation, operands = op.operation, op.operation.operands
    match operation.opcode, operation.modifiers:
        case "FSETP", ("GEU" | "GT" as relation, connective) if operands[1] == ALWAYS:
            found = Condition(
                Comparison(source_at(op, 2), relation == "GT", source_at(op, 3)), relation == "GT"
            )
            if (connective, operands[4]) == ("AND", ALWAYS):
                return found
            if (relation, connective) == ("GEU", "OR"):
                return found._replace(within=(value_at(op, 4), bool(operands[4].marks)))
        case "PLOP3", _ if operation.guarded and _passes_on(op) and _is_true(op.operands[-1]):
            inner = condition_of(value_at(op, 2))
            return inner._replace(within=guard_of(op)) if inner and not inner.rare_if else None
        case "ISETP", ("NE", "AND") if is_zero(operands[3]) and operands[4] == ALWAYS:
            word = value_at(op, 2)
            parker = word.op.operation if word and word.op and not operation.guarded else None
            if parker and parker.opcode == "P2R" and is_zero(parker.operands[2]):
                return _parked(word, parker.operands[3].value)
        case "LOP3", _ if _logic(op) == _AND and not operation.guarded:
            return _parked(value_at(op, 2), operands[3].value)
    return None


def _parked(word: Value | None, bit: int) -> Condition | None:
    """ptxas parks a predicate by P2R, or clears a bit and then sets it under that predicate."""
    setter = _last_to_touch(word, bit)
    if setter is None or bit.bit_count() != 1:
        return None
    if setter.operation.opcode == "P2R":
        parked = File.P(bit.bit_length() - 1)
        return condition_of(next((value for value in setter.operands if value.register == parked), None))
    clearer = _last_to_touch(value_at(setter, 2), bit)
    if _logic(setter) != _OR or not clearer or _logic(clearer) != _AND or clearer.operation.guarded:
        return None
    found = condition_of(value_at(setter, GUARD))
    return found and found._replace(rare_if=found.rare_if != bool(setter.operation.guard.marks))


def _last_to_touch(word: Value | None, bit: int) -> Op | None:
    """The latest instruction that may have changed this bit, if it is one that parks predicates."""
    while word and (op := word.op):
        operation = op.operation
        mask, table = operation.operands[3:4], _logic(op)
        is_parking = (operation.opcode, operation.modifiers) == ("P2R", ()) and mask[0].kind is Kind.INTEGER
        if not (is_parking or table in (_AND, _OR)):
            break
        word = value_at(op, 2)
        if operation.guarded and word != op.operands[-1]:
            break
        if bool(mask[0].value & bit) != (table == _AND):
            return op
    return None


def _logic(op: Op) -> int | None:
    """The truth table of a LOP3 of a register and an immediate."""
    operation, operands = op.operation, op.operation.operands
    if (operation.opcode, operation.modifiers) != ("LOP3", ("LUT",)) or operands[3].kind is not Kind.INTEGER:
        return None
    return (
        operands[5].value if is_zero(operands[4]) and operands[6] == ALWAYS._replace(marks=("!",)) else None
    )


def _passes_on(op: Op) -> bool:
    """Whether a PLOP3 gives its first input."""
    operands = op.operation.operands
    return operands[3:5] == (ALWAYS, ALWAYS) and operands[5].value == _ALL_THREE and not operands[2].marks


def _is_true(predicate: Value) -> bool:
    op = predicate.op
    return op is not None and op.operation.opcode == "PLOP3" and _passes_on(op) and not op.operands
