"""Runs one side's block on symbolic values, and records what the rest of the machine can see of it."""

import functools
from collections.abc import Container, Hashable, Sequence
from typing import NamedTuple

from sass2mlir.contracts.equivalence.flushing import Flushing
from sass2mlir.contracts.equivalence.pairing import Side
from sass2mlir.contracts.equivalence.rules import Meaning, Rule, Rules
from sass2mlir.contracts.equivalence.terms import Guard, Identity, Sort, Term
from sass2mlir.isa.operation import GUARD, IMPLICIT, Operand, Operation
from sass2mlir.isa.registers import (
    CONSTANT_REGISTERS,
    FILE_OF,
    UNIFORM_REGISTERS,
    File,
    Register,
    registers_in,
)
from sass2mlir.isa.traits import Trait, traits_of

_OBSERVABLE = Trait.STORES | Trait.SYNCHRONIZES | Trait.VOLATILE | Trait.JUMPS
# Each register stands for its file's first. Convergence barriers are the warp's, so they keep their names.
_ANONYMOUS = tuple(
    register if register in CONSTANT_REGISTERS or file is File.B else file.first
    for register, file in enumerate(FILE_OF)
)


class Event(NamedTuple):
    """An effect, or a load."""

    function: int  # the number of a head: the instruction, less the names of its registers
    guard: Guard | None
    inputs: tuple[Term, ...]
    instruction: int
    shared: Register | None = None  # set if the effect is only that parked threads see this register change


class Run(NamedTuple):
    effects: list[Event]
    loads: list[Event]


class Licensed(NamedTuple):
    """The instructions of one side to which a rule applies that holds in one direction only."""

    contracted: Container[int] = ()  # fused multiply-adds that are new
    removed: Container[int] = ()  # choices that the edit no longer makes


class _Form(NamedTuple):
    """How an operation runs, whichever kernel it is in."""

    sources: tuple[Register, ...]  # without the guard
    observable: bool
    loads: bool
    lanewise: bool  # no thread's result depends on another thread or its guard
    regroups: bool  # the active mask may differ after it
    merges: bool  # what the destinations held is an input, apart from any per-thread choice
    broadcasts: bool  # one thread's true guard writes a uniform register for all of them


class _Step(NamedTuple):
    operation: Operation
    form: _Form
    function: int
    meaning: Meaning | None


@functools.lru_cache(maxsize=1 << 16)
def _form(operation: Operation, fenced: bool) -> _Form:
    """`fenced`: a named NOP, or a collective whose partners may be at another instruction."""
    traits, effects = traits_of(operation), operation.effects
    sources = effects.reads[1:] if effects.uses and effects.uses[0].operand == GUARD else effects.reads
    broadcasts = (
        operation.guarded
        and FILE_OF[operation.guard.registers[0]] is File.P
        and bool(effects.write_mask & UNIFORM_REGISTERS)
    )
    implicit = any(access.operand == IMPLICIT for access in effects.defs)
    merges = broadcasts or (effects.keeps_old and (implicit or not operation.guarded))
    regroups = fenced or bool(traits & (Trait.SYNCHRONIZES | Trait.JUMPS))
    lanewise = not (traits & Trait.COLLECTIVE or broadcasts)
    return _Form(
        sources,
        fenced or bool(traits & _OBSERVABLE),
        Trait.LOADS in traits,
        lanewise,
        regroups,
        merges,
        broadcasts,
    )


@functools.lru_cache(maxsize=1 << 16)
def _anonymous(operand: Operand) -> Operand:
    return operand._replace(registers=tuple([_ANONYMOUS[register] for register in operand.registers]))


def _identity(operation: Operation, operands: Sequence[Operand], symbols: Hashable) -> Identity:
    effects = operation.effects
    implicit = tuple([access for access in effects.uses + effects.defs if access.operand == IMPLICIT])
    anonymous = tuple(map(_anonymous, operands))
    return Identity(operation.opcode, operation.modifiers, operation.spare, anonymous, implicit, symbols)


class Executor:
    def __init__(self, side: Side, rules: Rules, licensed: Licensed, parked: dict[int, int]) -> None:
        """`parked`: by block, what parked threads read."""
        self.side = side
        self.makers: dict[Term, int] = {}  # an instruction that computes each term
        self._rules, self._terms = rules, rules.terms
        (self._contracted, self._removed), self._parked = licensed, parked
        self._flushing = None
        if Rule.FTZ in rules.allowed:
            makers = self.makers
            self._flushing = Flushing(rules, lambda term: makers.get(term) in licensed.removed)
        self._known: dict[tuple[Operation, bool, bool], _Step] = {}
        self._steps = {block: self._plan(block) for block in side.spans}

    def run(self, block: int, registers: list[Term]) -> Run:
        """Updates `registers`, and returns what happened in order."""
        terms, run, parked = self._terms, Run([], []), self._parked[block]
        memory = mask = terms.make(Sort.EPOCH, (block, 0))
        unpublished: dict[Register, int] = {}
        for index, (operation, form, function, meaning) in self._steps[block]:
            guard, inputs = self._inputs(operation, form, registers, mask)
            writes = operation.effects.writes
            if form.observable:
                if form.regroups:
                    self._publish(unpublished, registers, run)
                run.effects.append(Event(function, guard, tuple(inputs), index))
                memory = terms.make(Sort.EPOCH, (block, len(run.effects)))
                mask = memory if form.regroups else mask
                results: Sequence[Term] = [
                    terms.make(Sort.OUTCOME, word, memory) for word in range(len(writes))
                ]
            elif meaning:
                results = meaning(inputs)
            else:
                if form.loads:
                    inputs.append(memory)
                    run.loads.append(Event(function, guard, tuple(inputs), index))
                results = self._parts(terms.apply(function, *inputs), len(writes))
            self._write(index, writes, results, None if form.broadcasts else guard, registers)
            if parked & operation.effects.write_mask:
                unpublished |= dict.fromkeys(registers_in(parked & operation.effects.write_mask), index)
        self._publish(unpublished, registers, run)
        return run

    def _inputs(
        self, operation: Operation, form: _Form, registers: list[Term], mask: Term
    ) -> tuple[Guard | None, list[Term]]:
        inputs = [registers[register] for register in form.sources]
        if form.merges:
            inputs += [registers[register] for register in operation.effects.writes]
        guard = None
        if operation.guarded:
            guard = Guard(registers[operation.guard.registers[0]], not operation.guard.marks)
            if form.lanewise:
                inputs = [self._terms.given(*guard, term) for term in inputs]
            else:
                inputs += [guard.predicate, self._terms.make(Sort.INTEGER, int(guard.truth))]
        if not form.lanewise:
            inputs.append(mask)
        return guard, inputs

    def _write(
        self,
        index: int,
        writes: tuple[Register, ...],
        results: Sequence[Term],
        guard: Guard | None,
        registers: list[Term],
    ) -> None:
        if len(results) > 1:  # they are the parts of one term
            self.makers.setdefault(self._terms.arguments(results[0])[0], index)
        for register, result in zip(writes, results, strict=True):
            result = self._made(result, index)
            if guard:
                arms = (result, registers[register]) if guard.truth else (registers[register], result)
                result = self._made(self._terms.choose(guard.predicate, *arms), index)
            registers[register] = result

    def _made(self, term: Term, index: int) -> Term:
        if self._flushing:
            term = self._flushing.simplified(term, index in self._removed)
        self.makers.setdefault(term, index)
        return term

    def _parts(self, whole: Term, count: int) -> list[Term]:
        return (
            [whole] if count == 1 else [self._terms.make(Sort.FUNCTION, word, whole) for word in range(count)]
        )

    def _publish(self, unpublished: dict[Register, int], registers: list[Term], run: Run) -> None:
        for register, index in sorted(unpublished.items()):
            function = self._terms.intern(Sort.FUNCTION, ("shared", register))
            run.effects.append(Event(function, None, (registers[register],), index, register))
        unpublished.clear()

    def _plan(self, block: int) -> list[tuple[int, _Step]]:
        steps, gathering = [], False
        for index in self.side.working(block):
            operation = self.side.operations[index]
            fenced = operation.opcode == "NOP" or (gathering and Trait.COLLECTIVE in traits_of(operation))
            gathering |= operation.opcode == "WARPSYNC" and "COLLECTIVE" in operation.modifiers
            steps.append((index, self._step(index, operation, fenced)))
        return steps

    def _step(self, index: int, operation: Operation, fenced: bool) -> _Step:
        form = _form(operation, fenced)
        if symbolic := self.side.symbolic.get(index):
            return _Step(
                operation, form, self._terms.intern(Sort.FUNCTION, _identity(operation, *symbolic)), None
            )
        key = operation, fenced, index in self._contracted
        if key not in self._known:
            function = self._terms.intern(Sort.FUNCTION, _identity(operation, operation.operands, ()))
            meaning = self._rules.meaning(operation, key[2]) if form.lanewise and not form.merges else None
            self._known[key] = _Step(operation, form, function, meaning)
        return self._known[key]
