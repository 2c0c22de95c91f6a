"""Questions about terms, put to z3. Its limits are counts of work, so that machines agree."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import z3

from sass2mlir.contracts.concurrency.findings import GiveUpError
from sass2mlir.contracts.concurrency.symbolic.heads import leaves_of
from sass2mlir.contracts.concurrency.symbolic.models import Model
from sass2mlir.contracts.concurrency.symbolic.terms import LOAD, TERM, Symbol, Terms
from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.machine.smt import Vector, translate

Fact: TypeAlias = tuple[int, int]  # two values that are equal
Shape: TypeAlias = tuple[tuple[Any, ...], ...]  # a term as a list of its parts, with no names for its inputs

_WORK_A_QUESTION, _WORK_IN_ALL = 6_000_000, 30_000_000
_PATIENCE = 30_000  # milliseconds, for the work that z3 does not count
_MAX_VECTORS = 60_000
_SMALL = 64  # a witness reads better with numbers below this
_SHAPE_DEPTH = 12


class UndecidedError(GiveUpError):
    def __init__(self) -> None:
        super().__init__("z3 reached its limit")


class Solver:
    def __init__(self, terms: Terms) -> None:
        self._terms, self._context = terms, z3.Context()
        self._vectors: dict[int, Vector] = {}
        self._memory = z3.Function("memory", *(z3.BitVecSort(width, self._context) for width in (64, 32)))
        self._fact = functools.cache(lambda fact: self._vector(fact[0]) == self._vector(fact[1]))
        self._template, self._denial = functools.cache(self._template_of), functools.cache(self._denial_of)
        self.is_never_true = functools.cache(self._is_never_true)
        self._spent = 0

    @property
    def effort(self) -> float:
        """The share of its work that is spent."""
        return self._spent / _WORK_IN_ALL

    def example(
        self, facts: Sequence[Fact], excluded: Sequence[Sequence[Fact]] = (), is_for_people: bool = True
    ) -> Model | None:
        """Numbers for which the facts hold, and no excluded group of them does. Raises UndecidedError."""
        inputs = sorted(self._terms.inputs(v for group in (facts, *excluded) for fact in group for v in fact))
        symbols = {term: head for term in inputs if isinstance(head := self._terms.head(term), Symbol)}
        claims = [*map(self._fact, facts), *(self._denial(tuple(group)) for group in excluded)]
        claims += (_within(self._vector(term), symbol.least, symbol.most) for term, symbol in symbols.items())
        if (found := self._solved(claims)) is None:
            return None
        if is_for_people:
            found = self._smaller(claims, inputs) or found

        def number(value: int) -> int:
            return int(found.eval(self._vector(value), True).as_long())

        addresses = {
            term: [*map(number, self._terms.operands(term))] for term in inputs if term not in symbols
        }
        memory = {high << 32 | low: number(term) for term, (low, high) in addresses.items()}
        return Model(self._terms, {term: number(term) for term in symbols}, memory)

    def implies(self, facts: Sequence[Fact], consequences: Sequence[Fact]) -> bool:
        """False also if that is too hard."""
        doubtful = [(a, b) for a, b in consequences if a != b]
        try:
            return not doubtful or self.example(facts, [doubtful], is_for_people=False) is None
        except UndecidedError:
            return False

    def shape_of(self, truth: int) -> Shape:
        """Threads whose terms differ only in their inputs share one shape. What lies deep is an input too."""
        places: dict[int, int] = {}
        rows: list[tuple[Any, ...]] = []

        def place(value: int, depth: int) -> int:
            if value not in places:
                if value < TERM:
                    row: tuple[Hashable, ...] = (value, value)
                elif isinstance(head := self._terms.head(value), Symbol):
                    row = (head.least, head.most)
                elif head is LOAD or depth == _SHAPE_DEPTH:
                    row = (0, (1 << head.width) - 1)
                else:
                    row = (head, *(place(operand, depth + 1) for operand in self._terms.operands(value)))
                places[value] = len(rows)
                rows.append(row)
            return places[value]

        place(truth, 0)
        return tuple(rows)

    def _is_never_true(self, shape: Shape) -> bool:
        vectors, claims = list[Vector](), []
        for head, *rest in shape:
            if isinstance(head, Expr):
                vectors.append(self._applied(head, [vectors[place] for place in rest]))
            elif head == rest[0]:
                vectors.append(self._vector(head))
            else:
                vectors.append(z3.BitVec(f"input {len(vectors)}", 32, self._context))
                claims.append(_within(vectors[-1], head, rest[0]))
        try:
            return self._solved([*claims, vectors[-1] == 1]) is None
        except UndecidedError:
            return False

    def _smaller(self, claims: list[Any], inputs: list[int]) -> Any:
        try:
            return self._solved([*claims, *(z3.ULT(self._vector(term), _SMALL) for term in inputs)])
        except UndecidedError:
            return None

    def _solved(self, claims: list[Any]) -> Any:
        if self._spent >= _WORK_IN_ALL:
            raise UndecidedError
        solver = z3.Solver(ctx=self._context)
        solver.set("rlimit", _WORK_A_QUESTION)
        solver.set("timeout", _PATIENCE)
        solver.add(*claims)
        outcome = solver.check()
        self._spent = solver.statistics().get_key_value("rlimit count")  # of the whole context
        if outcome == z3.unknown:
            raise UndecidedError
        return solver.model() if outcome == z3.sat else None

    def _denial_of(self, facts: tuple[Fact, ...]) -> Any:
        return z3.Not(z3.And(*map(self._fact, facts), self._context))

    def _vector(self, value: int) -> Vector:
        if value < TERM:
            return z3.BitVecVal(value, 32, self._context)
        if value not in self._vectors:
            parts = self._terms.parts([value], self._vectors)
            if len(self._vectors) + len(parts) > _MAX_VECTORS:
                raise UndecidedError
            for term in parts:
                self._vectors[term] = self._new_vector(term)
        return self._vectors[value]

    def _new_vector(self, term: int) -> Vector:
        if isinstance(head := self._terms.head(term), Symbol):
            return z3.BitVec(term - TERM, 32, self._context)
        operands = [self._vector(operand) for operand in self._terms.operands(term)]
        return self._memory(z3.Concat(*operands[::-1])) if head is LOAD else self._applied(head, operands)

    def _applied(self, head: Expr, operands: list[Vector]) -> Vector:
        return z3.substitute_vars(self._template(head), *operands)

    def _template_of(self, head: Expr) -> Vector:
        word = z3.BitVecSort(32, self._context)
        leaves = {node: z3.Extract(node.width - 1, 0, z3.Var(node.detail, word)) for node in leaves_of(head)}
        return z3.ZeroExt(32 - head.width, translate(head, leaves, self._context))


def _within(vector: Vector, least: int, most: int) -> Any:
    return z3.And(z3.UGE(vector, least), z3.ULE(vector, most))
