"""Two kernels that differ only where one instruction stands for another that computes the same.

That needs no fact about the operands, so it holds however large the kernel is and whatever its loops do.
"""

import functools

from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.contracts.equivalence.pairing import Side
from sass2mlir.contracts.equivalence.questions import are_equal
from sass2mlir.isa.meaning import formula_of
from sass2mlir.isa.meaning.formula import Expr, Primitive, nodes, substituted
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import UNIFORM_REGISTERS, Register
from sass2mlir.isa.traits import Trait, traits_of


def differ_only_in_peepholes(before: Side, after: Side) -> bool:
    listings = [(before.listing(block), after.listing(block)) for block in before.spans]
    if any(len(old) != len(new) for old, new in listings):
        return False
    pairs = [(old, new) for each in listings for old, new in zip(*each, strict=True) if old != new]
    return all(
        isinstance(old, Operation) and isinstance(new, Operation) and _stands_for(old, new)
        for old, new in pairs
    )


@functools.lru_cache(maxsize=1 << 12)
def _stands_for(old: Operation, new: Operation) -> bool:
    was, now = old.effects, new.effects
    if (old.guard, was.writes, was.keeps_old) != (new.guard, now.writes, now.keeps_old):
        return False
    newly_read = now.read_mask & ~was.read_mask
    # Uniform registers are the warp's, so what one thread computes does not settle their use.
    if (was.write_mask | newly_read) & UNIFORM_REGISTERS:
        return False
    registers = list(dict.fromkeys((*was.reads, *now.reads, *was.writes)))
    olds, news = _results(old, registers), _results(new, registers)
    return bool(olds and news) and all(
        are_equal(*pair, len(registers)) for pair in zip(olds, news, strict=True)
    )


def _results(operation: Operation, registers: list[Register]) -> list[Expr]:
    """A READ in them names a register by its place in this list. Empty if it does more than compute."""
    if traits_of(operation) is not Trait.PURE or (formula := formula_of(operation)) is None:
        return []
    sources = {Primitive.READ: operation.effects.reads, Primitive.OLD: operation.effects.writes}
    leaves = {
        node: read(registers.index(sources[node.primitive][node.detail]), node.width)
        for node in nodes(formula.results)
        if node.primitive in sources
    }
    return [substituted(each, leaves) for each in formula.results]
