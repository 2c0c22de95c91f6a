"""Truths that go to z3. Where it gives up, nothing is ruled out and there is no example."""

import copy
from collections import deque
from collections.abc import Callable
from typing import Any, TypeAlias

import z3

from sass2mlir.isa.meaning.formula import FALSE, TRUE, Expr, Primitive
from sass2mlir.machine.smt import Translation, Vector
from sass2mlir.traffic.symbols import all_of, conjuncts, products

Example: TypeAlias = Callable[[Expr], int]  # each value, for one choice of the symbols

_RESOURCE_LIMITS = (700_000, 15_000_000)  # z3's own count of work, so that machines agree
_PATIENCE = 2  # after giving up so often on one kernel, it tries only briefly
# Truths that cannot all hold. A pass asks again as it assumes more, and a checker asks what its pass has.
_RULED_OUT: deque[frozenset[Expr]] = deque(maxlen=1 << 11)


class _Linear(Translation):
    def _node(self, node: Expr, *arguments: Vector) -> Vector:
        """ptxas multiplies by three with a shift and an addition."""
        if node.primitive is Primitive.SHIFT_LEFT and (count := node.arguments[1].value) is not None:
            return arguments[0] * (1 << min(count, node.width))
        return super()._node(node, *arguments)


class _Opaque(_Linear):
    """A product of two unknowns may be anything. What is impossible even so is impossible."""

    def _node(self, node: Expr, *arguments: Vector) -> Vector:
        if node not in products(node):
            return super()._node(node, *arguments)
        value = z3.BitVec(f"product {len(self.known)}", node.width, self.context)
        if node.width < 64:
            return value
        # A block's size times its index cannot wrap round.
        orders = (arguments, arguments[::-1])
        is_small = z3.Or([z3.And(z3.ULT(a, 1 << 11), z3.ULT(b, 1 << 32)) for a, b in orders])
        return z3.If(is_small, value & (1 << 43) - 1, value)


class Prover:
    def __init__(self, facts: Expr = TRUE) -> None:
        self.facts = facts
        self._vector = _Linear({}, context := z3.Context())
        self._opaque = _Opaque({}, context)
        # As sums of monomials, two indices share all but their small terms. z3's usual steps hide that.
        sums = z3.With(z3.Tactic("simplify", context), som=True, hoist_mul=False, ctx=context)
        self._by_monomials = z3.Then(sums, "ackermannize_bv", "simplify", "bit-blast", "sat", ctx=context)
        self._answers: dict[Expr, Any] = {}  # a model, or z3's word for having none

    def assuming(self, *facts: Expr) -> "Prover":
        other = copy.copy(self)
        other.facts = all_of(self.facts, *facts)
        return other

    def rules_out(self, *truths: Expr) -> bool:
        return self._answer(all_of(*truths)) is z3.unsat

    def proves(self, claim: Expr, given: Expr = TRUE) -> bool:
        """Part by part, since many claims have parts in common."""
        pending = [claim]
        while pending:
            part = pending.pop()
            if part.primitive is Primitive.AND:
                pending += part.arguments
            elif part is not given and not self.rules_out(given, ~part):
                return False
        return True

    def example(self, *truths: Expr) -> Example | None:
        model = self._answer(all_of(*truths))
        if not isinstance(model, z3.ModelRef):
            return None
        return lambda value: int(model.eval(self._vector(value), model_completion=True).as_long())

    def _answer(self, question: Expr) -> Any:
        question &= self.facts
        truths = conjuncts(question)
        if question is FALSE or any(map(truths.issuperset, _RULED_OUT.copy())):
            return z3.unsat
        if question not in self._answers:
            self._answers[question] = self._ask(question)
            _RULED_OUT.extendleft([truths] if self._answers[question] is z3.unsat else [])
        return self._answers[question]

    def _ask(self, question: Expr) -> Any:
        has_patience = sum(each is z3.unknown for each in self._answers.values()) < _PATIENCE
        loosely = z3.unknown if products(question) else z3.sat
        for limit in _RESOURCE_LIMITS if has_patience else _RESOURCE_LIMITS[:1]:
            if loosely is z3.unknown and (loosely := self._solve(self._opaque(question), limit)) is z3.unsat:
                return z3.unsat
            if (answer := self._solve(self._vector(question), limit)) is not z3.unknown:
                return answer
        return z3.unknown

    def _solve(self, truth: Vector, limit: int) -> Any:
        """Each solver settles at once some questions on which the other gives up."""
        for solver in (z3.SimpleSolver(truth.ctx), self._by_monomials.solver()):
            solver.set("rlimit", limit)
            solver.add(truth == 1)
            if (outcome := solver.check()) != z3.unknown:
                return solver.model() if outcome == z3.sat else z3.unsat
        return z3.unknown
