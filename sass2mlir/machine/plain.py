"""Formulas that read nothing but the values that they are given."""

from collections.abc import Sequence

from sass2mlir.isa.meaning.formula import Formula
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.lanes import compile_formula


class _Nothing:
    def constant(self, bank: int, addresses: Array, size: int) -> Array:
        raise LookupError(bank)

    def special(self, name: str) -> Array:
        raise LookupError(name)


def evaluate(formula: Formula, reads: Sequence[Array]) -> Sequence[Array]:
    return compile_formula(formula)(reads, reads, _Nothing())
