"""What can be told from one instruction: whether its tuples are legal, and how many registers it needs."""

import functools

from sass2mlir.isa.operation import IMPLICIT, Access, Operation
from sass2mlir.isa.registers import FILE_OF, NAME_OF, RZ
from sass2mlir.kernel.budget import RESERVED_REGISTERS

_MAX_ALIGNMENT = 4


@functools.lru_cache(maxsize=1 << 17)
def usage(operation: Operation) -> tuple[int, str | None]:
    """The register count that the instruction needs, and what is wrong with its tuples."""
    need, fault = 0, None
    for access in operation.effects.uses + operation.effects.defs:
        first, width, operand = access
        if operand == IMPLICIT:
            continue
        if first < RZ and first + width + RESERVED_REGISTERS > need:
            need = first + width + RESERVED_REGISTERS
        if width > 1 and not fault and (problem := _problem(access, operation.opcode == "DMMA")):
            fault = f"{operation.opcode}'s {width} registers from {NAME_OF[first]} {problem}"
    return need, fault


@functools.cache
def _problem(access: Access, is_dmma: bool) -> str | None:
    file = FILE_OF[access.first]
    number = access.first - file.first
    # An H100 traps on a DMMA whose sixteen registers start at an odd multiple of eight.
    alignment = access.width if is_dmma or access.width == 2 else _MAX_ALIGNMENT
    if number % alignment:
        return f"must start at a multiple of {alignment}"
    if number + access.width >= file.size:  # the last of a file is its zero register
        return "run past the end of their file"
    return None
