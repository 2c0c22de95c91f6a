"""Truths that go to z3. Where it gives up, nothing is ruled out and there is no example."""

import copy
from collections.abc import Callable
from typing import Any, TypeAlias

import z3

from sass2mlir.isa.meaning.formula import FALSE, TRUE, Expr
from sass2mlir.machine.smt import Translation
from sass2mlir.traffic.symbols import all_of

Example: TypeAlias = Callable[[Expr], int]  # each value, for one choice of the symbols

_RESOURCE_LIMIT = 10_000_000  # z3's own count of work, so that an answer does not depend on the machine


class Prover:
    def __init__(self, facts: Expr = TRUE) -> None:
        self.facts = facts
        self._vector = Translation({}, z3.Context())
        self._answers: dict[Expr, Any] = {}  # a model, or z3's word for having none

    def assuming(self, *facts: Expr) -> "Prover":
        other = copy.copy(self)
        other.facts = all_of(self.facts, *facts)
        return other

    def rules_out(self, *truths: Expr) -> bool:
        return self._answer(all_of(*truths)) is z3.unsat

    def proves(self, claim: Expr, given: Expr = TRUE) -> bool:
        return claim is given or self.rules_out(given, ~claim)

    def example(self, *truths: Expr) -> Example | None:
        model = self._answer(all_of(*truths))
        if not isinstance(model, z3.ModelRef):
            return None
        return lambda value: int(model.eval(self._vector(value), model_completion=True).as_long())

    def _answer(self, question: Expr) -> Any:
        question &= self.facts
        if question is FALSE:
            return z3.unsat
        if question not in self._answers:
            # The usual tactics multiply sums out, and then cannot see that two indices share a product.
            solver = z3.SimpleSolver(self._vector.context)
            solver.set("rlimit", _RESOURCE_LIMIT)
            solver.add(self._vector(question) == 1)
            outcome = solver.check()
            self._answers[question] = (
                solver.model() if outcome == z3.sat else z3.unsat if outcome == z3.unsat else z3.unknown
            )
        return self._answers[question]
