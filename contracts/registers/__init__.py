"""`registers`: each register that the code names exists, is aligned, and is the thread's to use just then."""

from collections.abc import Iterator
from dataclasses import replace

from sass2mlir.contracts.registers.habits import habit_faults
from sass2mlir.contracts.registers.roles import pool_block, role_faults
from sass2mlir.contracts.registers.stack import stack_faults
from sass2mlir.contracts.registers.tuples import usage
from sass2mlir.contracts.verdict import Subject, Verdict, conclude, proved, unknown, violated
from sass2mlir.isa.operation import Operation
from sass2mlir.kernel.budget import MAX_REGISTERS, register_budget, register_floor
from sass2mlir.kernel.model import Kernel


def check(subject: Subject) -> Verdict:
    operations = [instruction.operation for instruction in subject.kernel.instructions]
    needs, faults = zip(*map(usage, operations), strict=True) if operations else ((), ())
    claim = proved("every register is aligned and within the thread's count, and R1 is the stack pointer")
    if block := pool_block(subject):
        claim = replace(claim, blocks=(block,))
    return conclude(claim, _findings(subject, operations, needs, faults))


def _findings(
    subject: Subject, operations: list[Operation], needs: tuple[int, ...], faults: tuple[str | None, ...]
) -> Iterator[Verdict]:
    count = subject.kernel.function.register_count
    if any(faults):
        yield next(violated(fault, index) for index, fault in enumerate(faults) if fault)
    if count > MAX_REGISTERS:
        yield violated(f"{count} registers are declared, and a thread can have {MAX_REGISTERS}")
    if subject.edit and count != subject.edit.original.function.register_count:
        yield from _budget_faults(subject.edit.original, count)
    yield from role_faults(subject, operations, needs)
    opcodes = [operation.opcode for operation in operations]
    if "" in opcodes:
        yield unknown("an instruction that is not understood may name any register", opcodes.index(""))
    else:
        yield from stack_faults(subject.kernel, operations)
    if subject.edit and not subject.edit.by_hand:
        yield from habit_faults(subject.kernel, subject.edit)


def _budget_faults(source: Kernel, count: int) -> Iterator[Verdict]:
    if count > (budget := register_budget(source)):
        yield violated(f"{count} registers are declared, and the source's launches were sized for {budget}")
    if count < (floor := register_floor(source)):
        yield violated(f"{count} registers are declared, and the source's callees or roles count on {floor}")
