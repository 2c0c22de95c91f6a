"""Registers in the metadata. An mbarrier's entry follows its address: for the rest, see `kernel.named`."""

from sass2mlir.binary.attributes import Entry
from sass2mlir.binary.mentions import mbarrier_address, with_mbarrier_address
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import File


def readdressed(entry: Entry, old: Operation, new: Operation) -> Entry:
    """An entry of EIATTR_MBARRIER_INSTR_OFFSETS, for an instruction whose registers may have been renamed."""
    renamed = {
        was: now
        for before, after in zip(old.operands, new.operands, strict=True)
        if before.kind is Kind.ADDRESS
        for was, now in zip(before.registers, after.registers, strict=True)
    }
    general, uniform = (
        renamed.get(file(number), file(number)) - file.first
        for file, number in zip((File.R, File.UR), mbarrier_address(entry), strict=True)
    )
    return with_mbarrier_address(entry, general, uniform)


def but_for_registers(operation: Operation) -> tuple[object, ...]:
    """What renaming leaves as it was."""
    operands = (operand._replace(registers=(len(operand.registers),)) for operand in operation.operands)
    return operation.opcode, operation.modifiers, *operands
