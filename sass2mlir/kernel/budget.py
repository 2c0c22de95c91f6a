"""The register counts that a rewrite may declare, so that every launch of its source still works as well."""

from sass2mlir.binary.attributes import max_registers
from sass2mlir.kernel.model import Kernel

MAX_REGISTERS = 255
GRANULE = 8  # registers are handed out in eights
RESERVED_REGISTERS = 2  # the top two of a thread's are never named, so R(n) needs a count of n + 3
_SCHEDULERS, _REGISTERS_PER_LANE = 4, 512  # of a multiprocessor, and of each of those
_FULL_OCCUPANCY = 32  # an SM has this many for each of its 2,048 threads


def allocated(count: int) -> int:
    return -(-count // GRANULE) * GRANULE


def resident_warps(count: int) -> int:
    """How many warps fit on a multiprocessor, as far as registers decide."""
    return _SCHEDULERS * (_REGISTERS_PER_LANE // max(allocated(count), _FULL_OCCUPANCY))


def register_budget(kernel: Kernel) -> int:
    """The highest count. A device function lives within its callers' counts, and roles share a pool."""
    count = kernel.function.register_count
    if not kernel.function.is_entry or _resizes(kernel):
        return count
    ceiling = min(max_registers(kernel.function) or MAX_REGISTERS, MAX_REGISTERS)
    return max(count, min(max(_FULL_OCCUPANCY, allocated(count)), ceiling))


def register_floor(kernel: Kernel) -> int:
    """The lowest count, whatever the code names. A count also covers the callees in other sections."""
    calls_outside = any(
        operation.opcode == "CALL" and "REL" not in operation.modifiers
        for operation, _, _ in kernel.instructions
    )
    return kernel.function.register_count if calls_outside or _resizes(kernel) else 0


def _resizes(kernel: Kernel) -> bool:
    return any(operation.opcode == "USETMAXREG" for operation, _, _ in kernel.instructions)
