"""The values behind an instruction's operands, as its text numbers them."""

from sass2mlir.ir.ops import Op, Value
from sass2mlir.isa.operation import GUARD


def value_at(op: Op, operand: int) -> Value | None:
    """What an operand, or the GUARD, reads from its first register."""
    position = 0
    for access in op.operation.effects.uses:
        if access.operand == operand:
            return op.operands[position]
        position += access.width
    return None


def guard_of(op: Op) -> tuple[Value | None, bool] | None:
    """The predicate, and the truth under which the instruction runs."""
    return (value_at(op, GUARD), not op.operation.guard.marks) if op.operation.guarded else None
