"""What the ledger records of an instruction that has a formula."""

import functools
from collections.abc import Hashable
from typing import NamedTuple

from sass2mlir.contracts.equivalence.making import identity, sources_of
from sass2mlir.contracts.equivalence.meanings import WORD, read
from sass2mlir.equiv.ledger import Result
from sass2mlir.isa.meaning.formula import Expr, Formula, Primitive, join, nodes, select, substituted
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import Register

_OUTSIDE = (Primitive.CONSTANT, Primitive.SPECIAL)


class Entry(NamedTuple):
    """Its operands are the values of some registers, and then the results of `outside`."""

    heads: tuple[Hashable, ...]  # for each result
    registers: tuple[Register, ...]
    outside: Formula | None  # the constants and special registers that it reads, a word at a time
    addressing: tuple[Register, ...]  # what their addresses depend on
    approximates: bool
    copies: bool  # its one result is its one operand


@functools.lru_cache(maxsize=1 << 16)
def entry_of(operation: Operation, formula: Formula, is_open: bool) -> Entry:
    """`is_open`: data decides the guard."""
    effects, parts, sources = operation.effects, nodes(formula.results), sources_of(operation)
    used = {node.primitive for node in parts}
    guard, truth = (operation.guard.registers, not operation.guard.marks) if is_open else ((), None)
    registers = (*sources, *guard, *(effects.writes if is_open or Primitive.OLD in used else ()))
    outside = [node for node in parts if node.primitive in _OUTSIDE]
    addressing = tuple(
        effects.reads[node.detail] for node in nodes(outside) if node.primitive is Primitive.READ
    )
    heads: tuple[Hashable, ...]
    words: list[Expr] = []
    if outside or Primitive.OLD in used:
        # The two cubins need not agree on what their banks hold, so the words stand in for their names.
        olds = len(sources) + is_open
        first = {Primitive.READ: len(sources) - len(effects.reads), Primitive.OLD: olds}
        leaves = {n: read(first[n.primitive] + n.detail, n.width) for n in parts if n.primitive in first}
        for node in outside:
            pieces = node.zero_extended(max(node.width, WORD)).parts(WORD)
            places = range(len(registers) + len(words), len(registers) + len(words) + len(pieces))
            leaves[node] = join(*map(read, reversed(places)))[: node.width]
            words += pieces
        results = [substituted(result, leaves).zero_extended(WORD) for result in formula.results]
        if is_open:
            holds = read(len(sources), 1).equals(bool(truth))
            results = [select(holds, result, read(olds + word)) for word, result in enumerate(results)]
        heads = tuple(results)
    else:
        name = identity(operation, operation.operands)
        heads = tuple(Result(name, word, truth, operation) for word in range(len(effects.writes)))
    copies = len(registers) == len(formula.results) == 1 and formula.results[0].primitive is Primitive.READ
    fetch = Formula(tuple(words)) if words else None
    return Entry(heads, registers, fetch, addressing, Primitive.APPROXIMATE in used, copies)
