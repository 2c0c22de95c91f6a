"""A workspace starts as garbage, so what the code reads there must have been reset or written."""

from collections.abc import Collection, Iterator
from operator import or_
from typing import NamedTuple

from sass2mlir.binary.function import PARAMETERS
from sass2mlir.contracts.dataflow import forward
from sass2mlir.contracts.verdict import Verdict, unknown, violated
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import FILE_OF, File
from sass2mlir.kernel.model import Kernel

_LOADS = ("LD", "LDG", "LDGSTS")
_ATOMICS = ("ATOM", "ATOMG", "RED", "REDG")
_ADDRESSES = (Kind.ADDRESS, Kind.DESCRIBED)
_DATA = sum(1 << register for register, file in enumerate(FILE_OF) if file in (File.R, File.UR))


class Uses(NamedTuple):
    """The instructions that may go through a pointer."""

    loads: list[int]
    updates: list[int]  # atomics, whose results depend on what was there
    stores: list[int]  # and whatever lets the pointer out of sight


def uses_of(kernel: Kernel, offsets: Collection[int]) -> Uses:
    """Of the pointers at these offsets among the parameters, and of all that is computed from them."""
    words = {PARAMETERS + offset + half for offset in offsets for half in (0, 4)}

    def after(operation: Operation, carriers: int) -> int:
        effects = operation.effects
        is_fetched = any(
            o.kind is Kind.CONSTANT and not o.bank and o.value in words for o in operation.operands
        )
        if (is_fetched or carriers & effects.read_mask) and not _touches_memory(operation):
            return carriers | effects.write_mask & _DATA
        return carriers if effects.keeps_old else carriers & ~effects.write_mask

    uses = Uses([], [], [])
    for index, operation, carriers in forward(kernel, 0, after, or_):
        if not carriers & operation.effects.read_mask:
            continue
        is_address = all(
            access.operand >= 0 and operation.operands[access.operand].kind in _ADDRESSES
            for access in operation.effects.uses
            if carriers >> access.first & (1 << access.width) - 1
        )
        if is_address and operation.opcode in _LOADS:
            uses.loads.append(index)
        elif is_address and operation.opcode in _ATOMICS and "EXCH" not in operation.modifiers:
            uses.updates.append(index)
        elif _touches_memory(operation) or operation.opcode in ("", "CALL"):
            uses.stores.append(index)
    return uses


def garbage_faults(area: str, uses: Uses) -> Iterator[Verdict]:
    """For an area that nothing before this kernel has reset or written."""
    cause = f"the area {area!r}, which no reset covers"
    if not uses.stores:
        for index in sorted(uses.loads + uses.updates):
            yield violated(f"the kernel reads {cause} and nothing writes", index)
    for index in uses.updates:
        yield unknown(f"the kernel updates {cause}: its own store would have to come first", index)


def _touches_memory(operation: Operation) -> bool:
    return any(operand.kind in _ADDRESSES for operand in operation.operands)
