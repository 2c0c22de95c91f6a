"""R1 is the stack pointer, even in a kernel with no frame: the trap handler and the debugger rely on it."""

from collections.abc import Iterator

from sass2mlir.contracts.verdict import Verdict, violated
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import CONSTANT_REGISTERS, STACK_POINTER, File
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.model import Kernel

_R1 = 1 << STACK_POINTER
_STACK_TOP = (0, 0x28)  # the bank and the offset at which the driver leaves it
# What ptxas moves, aligns, saves and restores a stack pointer with.
_ADDRESS_ARITHMETIC = frozenset(
    ("IADD3", "IMAD", "LDL", "LEA", "LOP3", "MOV", "R2UR", "SEL", "UMOV", "VIADD")
)


def stack_faults(kernel: Kernel, operations: list[Operation]) -> Iterator[Verdict]:
    writers = [index for index, operation in enumerate(operations) if operation.effects.write_mask & _R1]
    others = [index for index in writers if not initializes(operations[index])]
    suspects = [
        index
        for index in others
        if not _derives(operations[index], _R1) and operations[index].opcode != "CALL"
    ]
    if suspects:
        pointers = _stack_addresses(operations)
        for index in suspects:
            if not _derives(operations[index], pointers):
                yield violated(
                    f"this {operations[index].opcode} uses R1, which is reserved for the stack pointer", index
                )
    if kernel.function.is_entry:
        yield from _uninitialized(kernel, operations)


def initializes(operation: Operation) -> bool:
    if (
        operation.opcode not in ("LDC", "MOV", "IMAD")
        or operation.effects.reads
        or len(operation.effects.writes) != 1
    ):
        return False
    return any(
        operand.kind is Kind.CONSTANT
        and (operand.bank, operand.value) == _STACK_TOP
        and CONSTANT_REGISTERS.issuperset(operand.registers)
        for operand in operation.operands
    )


def _derives(operation: Operation, pointers: int) -> bool:
    effects = operation.effects
    one_word = (effects.write_mask & (File.R.mask | File.UR.mask)).bit_count() == 1
    return operation.opcode in _ADDRESS_ARITHMETIC and one_word and bool(effects.read_mask & pointers)


def _stack_addresses(operations: list[Operation]) -> int:
    """The registers that somewhere hold a value computed from R1, as a frame pointer does."""
    pointers, grown = 0, _R1
    while grown != pointers:
        pointers = grown
        for operation in operations:
            if operation.effects.read_mask & grown and _derives(operation, grown):
                grown |= operation.effects.write_mask & (File.R.mask | File.UR.mask)
    return pointers


def _uninitialized(kernel: Kernel, operations: list[Operation]) -> Iterator[Verdict]:
    flow = kernel.analysis(control_flow)
    pending, seen = [0], {0}
    while pending:
        block = flow.blocks[pending.pop()]
        for index in range(block.start, block.end):
            operation = operations[index]
            if operation.effects.write_mask == _R1 and initializes(operation):
                break
            if operation.effects.read_mask & _R1 or operation.opcode in ("EXIT", "BPT"):
                yield violated(f"R1 is not loaded from c[0x0][0x28] before this {operation.opcode}", index)
                return
        else:
            pending += [successor for successor in block.successors if successor not in seen]
            seen.update(block.successors)
