"""Runs one side's block on symbolic values, and records what the rest of the machine can see of it."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from sass2mlir.contracts.equivalence.making import Maker, identity, sources_of
from sass2mlir.contracts.equivalence.pairing import Side
from sass2mlir.contracts.equivalence.rules import Meaning
from sass2mlir.contracts.equivalence.terms import Guard, Sort, Term
from sass2mlir.isa.operation import IMPLICIT, Operation
from sass2mlir.isa.registers import FILE_OF, UNIFORM_REGISTERS, File, Register, registers_in
from sass2mlir.isa.traits import Trait, traits_of

_OBSERVABLE = Trait.STORES | Trait.SYNCHRONIZES | Trait.VOLATILE | Trait.JUMPS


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
        sources_of(operation),
        fenced or bool(traits & _OBSERVABLE),
        Trait.LOADS in traits,
        lanewise,
        regroups,
        merges,
        broadcasts,
    )


class Executor:
    def __init__(self, side: Side, maker: Maker, parked: dict[int, int]) -> None:
        """`parked`: by block, what parked threads read."""
        self.side, self.makers = side, maker.makers
        self._maker, self._terms, self._parked = maker, maker.terms, parked
        self._known: dict[tuple[Operation, bool, bool], _Step] = {}
        self._steps = {block: self._plan(block) for block in side.spans}

    def run(self, block: int, registers: list[Term]) -> Run:
        """Updates `registers`, and returns what happened in order."""
        terms, maker, run, parked = self._terms, self._maker, Run([], []), self._parked[block]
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
                results = maker.results(function, inputs, len(writes), index)
            choosing = None if form.broadcasts else guard
            for register, result in zip(writes, results, strict=True):
                registers[register] = maker.written(result, index, choosing, registers[register])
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
                operation, form, self._terms.intern(Sort.FUNCTION, identity(operation, *symbolic)), None
            )
        key = operation, fenced, index in self._maker.licensed.contracted
        if key not in self._known:
            function = self._maker.function(operation)
            meaning = self._maker.meaning(operation, key[2]) if form.lanewise and not form.merges else None
            self._known[key] = _Step(operation, form, function, meaning)
        return self._known[key]
