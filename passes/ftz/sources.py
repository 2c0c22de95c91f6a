"""What a single-precision operand is, seen through the moves that brought it."""

import struct
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from sass2mlir.ir.operands import value_at
from sass2mlir.ir.ops import Block, Op, Value
from sass2mlir.isa.operation import Kind, Operand
from sass2mlir.kernel.moves import moved


class Variable(NamedTuple):
    name: Value | Operand  # or a word of a constant bank
    negated: bool = False
    absolute: bool = False

    def __neg__(self) -> "Variable":
        return self._replace(negated=not self.negated)


Source: TypeAlias = Variable | float


def source_at(op: Op, index: int) -> Source:
    operand = op.operation.operands[index]
    value = value_at(op, index)
    source = _literal(operand) if value is None else source_in(value)
    return signed(source, "-" in operand.marks, "|" in operand.marks)


def signed(source: Source, negated: bool = False, absolute: bool = False) -> Source:
    if absolute:
        source = Variable(source.name, absolute=True) if isinstance(source, Variable) else abs(source)
    return -source if negated else source


def source_in(value: Value) -> Source:
    while value.op and (copied := _copied(value.op)):
        if copied.kind is not Kind.REGISTER:
            return _literal(copied)
        (value,) = value.op.operands
    return Variable(value)


def maker_of(source: Source) -> Op | None:
    return source.name.op if isinstance(source, Variable) and not isinstance(source.name, Operand) else None


def readers_of(op: Op) -> Iterator[Op | Block]:
    """The users of its result and of that result's copies, other than the moves."""
    for user in op.results[0].users:
        if isinstance(user, Op) and _copied(user):
            yield from readers_of(user)
        else:
            yield user


def _copied(op: Op) -> Operand | None:
    return None if op.operation.guarded or op.pinned else moved(op.operation)


def _literal(operand: Operand) -> Source:
    if operand.kind in (Kind.CONSTANT, Kind.BINDLESS):
        return Variable(operand._replace(marks=()))
    number: float = struct.unpack("<f", operand.value.to_bytes(4, "little"))[0]
    return number
