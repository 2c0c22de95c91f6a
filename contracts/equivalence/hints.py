"""The modifiers that only advise the caches: PTX's eviction priorities and prefetch sizes."""

import functools

from sass2mlir.isa import codec
from sass2mlir.isa.operation import Operation

_HINTS = frozenset(("EF", "EL", "EU", "NA", "LTC64B", "LTC128B", "LTC256B"))
_ORDERED = frozenset(("MMIO", "STRONG"))  # a device may see how these are cached


def hints_of(operation: Operation) -> frozenset[str]:
    is_plain = operation.opcode in ("LDG", "STG") and not operation.spare
    return (
        _HINTS & set(operation.modifiers)
        if is_plain and _ORDERED.isdisjoint(operation.modifiers)
        else frozenset()
    )


@functools.lru_cache(maxsize=1 << 12)
def without_hints(operation: Operation) -> Operation:
    hints = hints_of(operation)
    return codec.rebuild(operation, modifiers=(each for each in operation.modifiers if each not in hints))
