"""The one instruction that computes what a multiply and an add do, rounding once."""

import functools

from sass2mlir.errors import RefusalError
from sass2mlir.isa import codec
from sass2mlir.isa.operation import EncodingError, Kind, Operand, Operation

MULTIPLY_OF = {"FADD": "FMUL", "DADD": "DMUL"}
_FUSED_OF = {"FADD": "FFMA", "DADD": "DFMA"}
_DIRECTED = frozenset(("RM", "RP"))
_SIGN_BIT = 1 << 31  # of an F32 immediate, and of the high half that an F64 one holds


@functools.lru_cache(maxsize=1 << 14)
def fuse(multiply: Operation, add: Operation, product: int) -> Operation:
    """`product` is the operand of the add that the multiply made. Raises RefusalError if there is none."""
    # Only the add may saturate. A multiply's SAT, scale or FMZ has no counterpart there, so it differs.
    if set(multiply.modifiers) != set(add.modifiers) - {"SAT"}:
        raise RefusalError(f"the modifiers differ in meaning: {_name(multiply)} and {_name(add)}")
    if multiply.spare or add.spare:
        raise RefusalError("one of the pair sets bits whose meaning is not known")
    result, addend, marks = add.operands[0], add.operands[3 - product], add.operands[product].marks
    if marks and _DIRECTED.intersection(add.modifiers):
        raise RefusalError(
            f"the modifiers differ in meaning: {_name(multiply)} rounds before its sign changes"
        )
    first, second = multiply.operands[1:3]
    if "|" in marks:
        first, second = _absolute(first), _absolute(second)
    if "-" in marks:
        first = _negated(first)  # always a register
    try:
        return codec.build(_FUSED_OF[add.opcode], add.modifiers, (result, first, second, addend))
    except EncodingError:
        raise RefusalError(f"{_FUSED_OF[add.opcode]} takes only one operand that is not a register") from None


def _name(operation: Operation) -> str:
    return ".".join((operation.opcode, *operation.modifiers))


def _absolute(factor: Operand) -> Operand:
    if factor.kind in (Kind.F32, Kind.F64):
        return factor._replace(value=factor.value & ~_SIGN_BIT)
    return factor._replace(marks=("|", *(mark for mark in factor.marks if mark not in ("-", "|"))))


def _negated(factor: Operand) -> Operand:
    return factor._replace(marks=factor.marks[1:] if "-" in factor.marks else ("-", *factor.marks))
