"""The meaning of each instruction that is a function of one thread's registers and of the constant banks."""

from sass2mlir.isa.meaning import (  # noqa: F401  (each family declares its meanings as it is imported)
    approximations,
    arithmetic,
    bits,
    comparisons,
    conversions,
    halves,
    integers,
    moves,
    packing,
)
from sass2mlir.isa.meaning.binding import formula_of

__all__ = ["formula_of"]
