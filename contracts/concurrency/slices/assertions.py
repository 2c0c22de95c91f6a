"""The calls that report a failed `assert`. They do not come back, though the code goes on as if they did."""

from sass2mlir.binary.data import ModuleData
from sass2mlir.contracts.concurrency.slices.roles import calls_out
from sass2mlir.isa.operation import WORD_BYTES, Kind, Operation
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline

_HANDLER = "__assertfail"
ADDRESS_BANK = 4  # the loader fills it with the addresses of symbols


def failed_assertions(kernel: Kernel, data: ModuleData) -> set[int]:
    """A call has the handler's address in its own word, or its block loads that from a bank."""
    outline, bank = kernel.analysis(Outline), data.sections.get(f".nv.constant{ADDRESS_BANK}")
    slots = {each.offset for each in (bank.relocations if bank else ()) if each.symbol == _HANDLER}
    patched = {each.offset // WORD_BYTES for each in kernel.function.relocations if each.symbol == _HANDLER}
    return {
        index
        for index, operation in enumerate(outline.operations)
        if calls_out(operation)
        and not operation.guarded
        and (index in patched or _slot_called(outline, index) in slots)
    }


def _slot_called(outline: Outline, call: int) -> int | None:
    load, at = _source(outline, call)
    if not load or load.opcode not in ("LDC", "ULDC") or load.operands[1].bank != ADDRESS_BANK:
        return None
    if not load.effects.reads:
        return load.operands[1].value
    move, _ = _source(outline, at)
    is_number = move and move.opcode == "MOV" and move.operands[1].kind is Kind.INTEGER
    return load.operands[1].value + move.operands[1].value if move and is_number else None


def _source(outline: Outline, index: int) -> tuple[Operation | None, int]:
    """What surely wrote the register in the instruction's last operand that has one, within its block."""
    operands = outline.operations[index].operands
    register = next((each.registers[0] for each in reversed(operands) if each.registers), None)
    for at in reversed(range(outline.spans[outline.block_of[index]][0], index)):
        if register in (operation := outline.operations[at]).effects.writes:
            return None if operation.guarded else operation, at
    return None, index
