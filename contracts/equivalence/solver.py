"""Asks z3 about terms that differ. Functions are uninterpreted: a real meaning belongs in `_node`."""

from collections.abc import Container
from typing import Any

import z3

from sass2mlir.contracts.equivalence.terms import Guard, Head, Sort, Term, Terms

_WORD_BITS = 32
_RESOURCE_LIMIT = 2_000_000  # z3's own count of work, so that the answer does not depend on the machine
_MAX_TERMS = 2000  # beyond these, what lies deeper is left free


class Solver:
    def __init__(self, terms: Terms, common: Container[Term]) -> None:
        """`common`: the terms that both kernels compute. How they do so is not looked into."""
        self._terms, self._common = terms, common
        self._context = z3.Context()
        self._word = z3.BitVecSort(_WORD_BITS, self._context)
        self._functions: dict[tuple[Head, int], Any] = {}

    def equal(self, left: Term, right: Term, guard: Guard | None) -> bool | None:
        """None if z3 gives up. False only says that some meaning of the functions tells the two apart."""
        values = self._translate([left, right, *([guard.predicate] if guard else [])])
        solver = z3.SimpleSolver(ctx=self._context)
        solver.set("rlimit", _RESOURCE_LIMIT)
        solver.add(values[left] != values[right])
        if guard:
            solver.add((values[guard.predicate] != 0) == guard.truth)
        answer = solver.check()
        return None if answer == z3.unknown else bool(answer == z3.unsat)

    def _translate(self, roots: list[Term]) -> dict[Term, Any]:
        queue, seen = list(roots), set(roots)
        opened: set[Term] = set()
        for term in queue:
            sort = self._terms.head(term).sort
            wanted = sort in (Sort.CHOICE, Sort.INTEGER) or (
                sort is Sort.FUNCTION and term not in self._common
            )
            if wanted and len(opened) < _MAX_TERMS:
                opened.add(term)
                fresh = [argument for argument in self._terms.arguments(term) if argument not in seen]
                seen.update(fresh)
                queue += fresh
        values: dict[Term, Any] = {}
        for term in sorted(seen):  # a term is younger than its arguments
            values[term] = self._node(term, values) if term in opened else z3.Const(f"t{term}", self._word)
        return values

    def _node(self, term: Term, values: dict[Term, Any]) -> Any:
        head = self._terms.head(term)
        arguments = [values[argument] for argument in self._terms.arguments(term)]
        if head.sort is Sort.INTEGER:
            return z3.BitVecVal(head.detail, self._word)
        if head.sort is Sort.CHOICE:
            return z3.If(arguments[0] != 0, arguments[1], arguments[2])
        key = head, len(arguments)
        if key not in self._functions:
            self._functions[key] = z3.Function(
                f"f{len(self._functions)}", *[self._word] * (len(arguments) + 1)
            )
        return self._functions[key](*arguments)
