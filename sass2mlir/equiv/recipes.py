"""Proves that a family's two outputs are equal, with the terms, rules and solver of the contract."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from sass2mlir.contracts.equivalence.making import Attempt, Maker, Reasoning
from sass2mlir.contracts.equivalence.rules import Meaning, Rule
from sass2mlir.contracts.equivalence.solver import Solver
from sass2mlir.contracts.equivalence.terms import Guard, Sort, Term
from sass2mlir.equiv.families import Recipe
from sass2mlir.equiv.ledger import Result


class Doubt(NamedTuple):
    example: dict[int, int]  # by step, values of the symbols for which the outputs may differ


def prove(recipe: Recipe, attempts: Sequence[Attempt]) -> set[Rule] | Doubt:
    """The rules that it took. The last attempt is the one with the solver."""
    for attempt in attempts:
        reasoning = Reasoning(attempt)
        terms = terms_of(recipe, reasoning)
        old, new, solver = terms[recipe.a], terms[recipe.b], reasoning.solver
        if old == new or (solver and solver.equal(old, new, None)):
            return reasoning.used()
        # Where samples tell the two apart, the solver need not try to match them step by step.
        if attempt is attempts[-2] and (found := Solver(reasoning.terms).sampled_witness(old, new)):
            break
    else:
        found = solver.witness(old, new) if solver else None
    values = found.values if found else {}
    symbols = (step for step, (head, _) in enumerate(recipe.steps) if head is None)
    return Doubt({step: values[terms[step]] for step in symbols if terms[step] in values})


def terms_of(recipe: Recipe, reasoning: Reasoning) -> list[Term]:
    """By step."""
    sides, terms = (_Replay(reasoning.original), _Replay(reasoning.candidate)), list[Term]()
    for index, (head, operands) in enumerate(recipe.steps):
        terms.append(sides[index > recipe.a].term(index, head, [terms[each] for each in operands]))
    return terms


class _Replay:
    def __init__(self, maker: Maker) -> None:
        self._maker, self._terms = maker, maker.terms
        self._known: dict[Result, tuple[int, Meaning | None]] = {}

    def term(self, index: int, head: Hashable, operands: list[Term]) -> Term:
        if head is None:
            return self._terms.make(Sort.OUTCOME, index)
        if isinstance(head, int):
            return self._terms.make(Sort.INTEGER, head)
        if isinstance(head, Result):
            return self._result(index, head, operands)
        term = self._terms.make(Sort.FUNCTION, head, *operands)
        return self._maker.written(term, index, None, term)

    def _result(self, index: int, head: Result, operands: list[Term]) -> Term:
        maker, (sources, count) = self._maker, head.identity.shape
        if (known := self._known.get(head)) is None:
            contracted = index in maker.licensed.contracted
            known = self._known[head] = (
                maker.function(head.operation),
                maker.meaning(head.operation, contracted),
            )
        (function, meaning), inputs, guard = known, operands[:sources], None
        if head.truth is not None:
            guard = Guard(operands[sources], head.truth)
            inputs = [self._terms.given(*guard, term) for term in inputs]
        result = (meaning(inputs) if meaning else maker.results(function, inputs, count, index))[head.word]
        return maker.written(result, index, guard, operands[sources + 1 + head.word] if guard else result)
