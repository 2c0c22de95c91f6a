"""Edits that the edit API does not allow, for passes that are wrong on purpose."""

from torch_mlir import ir

from sass2mlir.ir.grouping import FILES, grouping_of
from sass2mlir.ir.signature import operand_registers
from sass2mlir.isa import text
from sass2mlir.isa.registers import FILE_OF


def respell(op, operation):
    """Change an instruction's fields, and keep its raw word and its SSA values."""
    op.handle.attributes["asm"] = op.body.builder.string(text.spell(operation))
    op.bind(op.handle)


def drop_operand(op, register):
    """Forget the last SSA operand in this register: a tied old value, or half of an address."""
    old, registers = op.handle, operand_registers(op.operation.effects)
    grouped = grouping_of(registers).group(registers)
    operands = list(old.operands)
    del operands[len(grouped) - 1 - grouped[::-1].index(register)]
    attributes = dict(old.attributes.items())
    sizes = list(attributes["operandSegmentSizes"])
    sizes[FILES.index(FILE_OF[register])] -= 1
    attributes["operandSegmentSizes"] = ir.DenseI32ArrayAttr.get(sizes, old.context)
    place = ir.InsertionPoint(old)
    new = ir.Operation.create(
        "sass.inst", old.results.types, operands, attributes, loc=old.location, ip=place
    )
    for before, after in zip(old.results, new.results, strict=True):
        before.replace_all_uses_with(after)
    old.erase()
    op.bind(new)
