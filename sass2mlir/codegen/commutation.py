"""The same arithmetic with its first two sources swapped, so that the reuse cache can serve one."""

from sass2mlir.isa import codec
from sass2mlir.isa.operation import EncodingError, Kind
from sass2mlir.isa.registers import RZ
from sass2mlir.kernel.intent import Step

# FP64 passes on the payload of its first NaN, so its order shows in the bits.
_COMMUTATIVE = frozenset(("FADD", "FFMA", "FMUL"))


def commuted(step: Step) -> Step | None:
    operation = step.operation
    if operation.opcode not in _COMMUTATIVE or operation.spare:
        return None
    result, first, second, *rest = operation.operands
    if any(source.kind is not Kind.REGISTER or source.registers[0] >= RZ for source in (first, second)):
        return None
    try:
        swapped = codec.rebuild(operation, operands=(result, second, first, *rest))
    except EncodingError:
        return None
    inputs, at = list(step.inputs), [access.operand for access in operation.effects.uses].index(1)
    inputs[at : at + 2] = inputs[at + 1], inputs[at]
    return step._replace(operation=swapped, control=None, word=None, inputs=tuple(inputs))
