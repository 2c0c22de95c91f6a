"""The modifiers that only advise the caches: PTX's eviction priorities and prefetch sizes."""

import functools

from sass2mlir.isa import codec
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.traits import Trait, traits_of

_HINTS = frozenset(("EF", "EL", "EU", "NA", "LTC64B", "LTC128B", "LTC256B"))


def hints_of(operation: Operation) -> frozenset[str]:
    """None on an ordered access, since a device may see how that is cached."""
    is_plain = operation.opcode in ("LDG", "STG") and Trait.VOLATILE not in traits_of(operation)
    return _HINTS.intersection(operation.modifiers if is_plain else ())


@functools.lru_cache(maxsize=1 << 12)
def without_hints(operation: Operation) -> Operation:
    hints = hints_of(operation)
    return codec.rebuild(operation, modifiers=(each for each in operation.modifiers if each not in hints))
