"""Makes the terms of both kernels, under the rules of one attempt at a proof."""

import functools
from collections.abc import Container, Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from sass2mlir.contracts.equivalence.flushing import Flushing
from sass2mlir.contracts.equivalence.hints import hints_of, without_hints
from sass2mlir.contracts.equivalence.rules import Meaning, Rule, Rules
from sass2mlir.contracts.equivalence.terms import Guard, Identity, Sort, Term, Terms
from sass2mlir.isa.operation import GUARD, IMPLICIT, Operand, Operation
from sass2mlir.isa.registers import CONSTANT_REGISTERS, FILE_OF, File, Register

if TYPE_CHECKING:
    from sass2mlir.contracts.equivalence.solver import Solver

# Each register stands for its file's first. Convergence barriers are the warp's, so they keep their names.
_ANONYMOUS = tuple(
    register if register in CONSTANT_REGISTERS or file is File.B else file.first
    for register, file in enumerate(FILE_OF)
)


class Licensed(NamedTuple):
    """The instructions of one side to which a rule applies that holds in one direction only."""

    contracted: Container[int | None] = ()  # fused multiply-adds that stand for two operations
    removed: Container[int | None] = ()  # choices that the other side no longer makes


class Attempt(NamedTuple):
    allowed: frozenset[Rule]
    original: Licensed = Licensed()
    candidate: Licensed = Licensed()


def sources_of(operation: Operation) -> tuple[Register, ...]:
    """What it reads, without its guard."""
    effects = operation.effects
    return effects.reads[1:] if effects.uses and effects.uses[0].operand == GUARD else effects.reads


@functools.lru_cache(maxsize=1 << 16)
def _anonymous(operand: Operand) -> Operand:
    return operand._replace(registers=tuple([_ANONYMOUS[register] for register in operand.registers]))


def identity(operation: Operation, operands: Sequence[Operand], symbols: Hashable = ()) -> Identity:
    effects = operation.effects
    implicit = tuple([access for access in effects.uses + effects.defs if access.operand == IMPLICIT])
    anonymous, shape = tuple(map(_anonymous, operands)), (len(sources_of(operation)), len(effects.writes))
    return Identity(
        operation.opcode, operation.modifiers, operation.spare, anonymous, implicit, shape, symbols
    )


class Reasoning:
    """One attempt's terms, and a maker for each side."""

    def __init__(self, attempt: Attempt) -> None:
        self.terms = Terms()
        self.rules = Rules(self.terms, attempt.allowed)
        self.solver: Solver | None = None
        if Rule.MEANING in attempt.allowed:
            from sass2mlir.contracts.equivalence import solver  # NumPy is slow to load, and seldom needed

            self.solver = solver.Solver(self.terms)
        self.original = Maker(self.rules, self.solver, attempt.original, is_candidate=False)
        self.candidate = Maker(self.rules, self.solver, attempt.candidate, is_candidate=True)

    def used(self) -> set[Rule]:
        return self.rules.used | ({Rule.MEANING} if self.solver and self.solver.has_proved else set())


class Maker:
    """An index names an instruction of its side."""

    def __init__(self, rules: Rules, solver: "Solver | None", licensed: Licensed, is_candidate: bool) -> None:
        self.terms, self.licensed = rules.terms, licensed
        self.makers: dict[Term, int] = {}  # an instruction that computes each term
        self._rules, self._solver, self._is_candidate = rules, solver, is_candidate
        self._flushing = None
        if Rule.FTZ in rules.allowed:
            makers = self.makers
            self._flushing = Flushing(rules, lambda term: makers.get(term) in licensed.removed)

    def function(self, operation: Operation) -> int:
        if Rule.CACHE_HINT in self._rules.allowed and hints_of(operation):
            self._rules.used.add(Rule.CACHE_HINT)
            operation = without_hints(operation)
        head = self.terms.intern(Sort.FUNCTION, identity(operation, operation.operands))
        self.terms.operations[head] = operation
        return head

    def meaning(self, operation: Operation, contracted: bool) -> Meaning | None:
        return self._rules.meaning(operation, self._settled if contracted else None)

    def results(self, function: int, inputs: Sequence[Term], count: int, index: int) -> list[Term]:
        """Of an instruction that no rule speaks of."""
        whole = self.terms.apply(function, *inputs)
        if count == 1:
            return [whole]
        self.makers.setdefault(whole, index)
        return [self.terms.make(Sort.FUNCTION, word, whole) for word in range(count)]

    def written(self, result: Term, index: int, guard: Guard | None, old: Term) -> Term:
        """What a destination holds afterwards."""
        if self._flushing or self._solver:
            result = self._settled(result, index)
        self.makers.setdefault(result, index)
        if guard is None:
            return result
        arms = (result, old) if guard.truth else (old, result)
        return self.written(self.terms.choose(guard.predicate, *arms), index, None, old)

    def _settled(self, term: Term, index: int | None = None) -> Term:
        if self._flushing:
            term = self._flushing.simplified(term, index in self.licensed.removed)
        return self._solver.merged(term, self._is_candidate) if self._solver else term
