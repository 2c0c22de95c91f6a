"""The new instruction words, with the code positions that they hold."""

from sass2mlir.emit.placement import Placement
from sass2mlir.errors import RefusalError
from sass2mlir.isa import codec
from sass2mlir.isa.control import CONTROL_MASK, control_of
from sass2mlir.isa.operation import WORD_BYTES, Kind, Operation
from sass2mlir.kernel.intent import Step
from sass2mlir.kernel.transfers import ANCHORED_WAYS, TRANSFER_OPCODES, transfer_of

_TAIL_NOP = 0x000FC000_00000000_00000000_00007918  # the word that ptxas pads with


def emit_text(placement: Placement) -> bytes:
    steps = placement.intent.steps
    words = []
    for index, step in enumerate(steps):
        try:
            words.append(_word(step, index))
        except codec.EncodingError as error:
            raise _refusal(step, f"cannot be encoded: {error}") from None
    words += [_TAIL_NOP] * (placement.size // WORD_BYTES - len(steps))
    return b"".join([word.to_bytes(WORD_BYTES, "little") for word in words])


def _word(step: Step, index: int) -> int:
    """A raw word wins over the operation beside it: whether the two agree is for `encoding` to judge."""
    operation, control, word = step.operation, step.control, step.word
    if control is None:
        if word is None:
            raise _refusal(step, "has no control code")
        control = control_of(word)
    if step.target is not None or operation.opcode in TRANSFER_OPCODES:
        stale = operation if word is None else codec.decode(word)
        operation = _aimed(stale, step, index)
        if operation != stale:
            word = None
    return codec.encode(operation, control) if word is None else word & ~CONTROL_MASK | control.bits()


def _aimed(operation: Operation, step: Step, index: int) -> Operation:
    following = (index + 1) * WORD_BYTES
    transfer = transfer_of(operation)
    if transfer is not None and transfer.way in ANCHORED_WAYS:
        return operation if transfer.distance == -following else codec.with_value(operation, -following)
    is_relative = any(operand.kind is Kind.OFFSET for operand in operation.operands)
    if step.target is not None:
        return codec.with_value(operation, step.target * WORD_BYTES - (following if is_relative else 0))
    if is_relative and "ABS" not in operation.modifiers:
        raise _refusal(step, "names a code position, and the edit does not say which")
    return operation


def _refusal(step: Step, fault: str) -> RefusalError:
    if step.origin is None:
        return RefusalError(f"an inserted {step.operation.opcode} {fault}")
    return RefusalError(f"this {step.operation.opcode} {fault}", step.origin * WORD_BYTES)
