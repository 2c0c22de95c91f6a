"""An instruction that is a function of one thread's registers, on numbers, on positions or on data."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from sass2mlir.isa.meaning.formula import Expr, Formula, Primitive, join, make, select
from sass2mlir.machine.environment import Environment
from sass2mlir.machine.memory import WORD, is_uniform
from sass2mlir.machine.plain import evaluate
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import Threads
from sass2mlir.tiles.recovery.data.elementwise import composition, is_pair
from sass2mlir.tiles.recovery.data.exprs import HALF, reads_of, substituted
from sass2mlir.tiles.recovery.data.terms import Term, Value, leaf
from sass2mlir.tiles.recovery.positions.cohort import OpaqueError
from sass2mlir.tiles.recovery.positions.forms import WORD_BITS, Form
from sass2mlir.tiles.recovery.positions.integers import Evaluation
from sass2mlir.tiles.recovery.running.machine import SymbolicMachine

_BLOCK_INDICES = ("SR_CTAID.X", "SR_CTAID.Y", "SR_CTAID.Z")
_SAME_IN_EVERY_BLOCK = frozenset(
    f"SR_{name}"
    for names in ("TID.X TID.Y TID.Z LANEID", "EQMASK LTMASK LEMASK GTMASK GEMASK", "CgaCtaId SWINHI LWINHI")
    for name in names.split()
)

_Operand: TypeAlias = Callable[[SymbolicMachine, Threads], list[Value]]


class Computation:
    """With `under_guard`, the guard is one more operand: it differs between blocks, or depends on data."""

    def __init__(self, site: Site, formula: Formula, under_guard: bool = False) -> None:
        self._site, self._writes = site, site.operation.effects.writes
        results = formula.results
        if under_guard:
            guard = make(Primitive.READ, 1, (), 0)
            guard = ~guard if site.operation.guard.marks else guard
            olds = [make(Primitive.OLD, each.width, (), index) for index, each in enumerate(results)]
            results = tuple(select(guard, new, old) for new, old in zip(results, olds, strict=True))
        self._results = [_Result(site, each) for each in results]

    def __call__(self, machine: SymbolicMachine, threads: Threads) -> None:
        if self._writes and is_uniform(self._writes[0]):
            threads = threads.whole_warps
        results = [result(machine, threads) for result in self._results]
        for register, values in zip(self._writes, results, strict=True):
            machine.give(register, threads, values)


class _Result:
    """One expression, in which every leaf has become a READ of an operand."""

    def __init__(self, site: Site, expr: Expr) -> None:
        self._operands: list[_Operand] = []
        leaves = {node: self._read_of(site, node) for node in _leaves(expr)}
        self._expr = substituted(expr, leaves)
        self._composition = composition(self._expr)

    def __call__(self, machine: SymbolicMachine, threads: Threads) -> list[Value]:
        if self._expr.value is not None:
            return [self._expr.value] * threads.count
        columns = [operand(machine, threads) for operand in self._operands]
        if self._expr is leaf(0):
            return columns[0]
        types = {kind for column in columns for kind in set(map(type, column))}
        if types <= {int}:
            lanes = [np.array(column, np.uint32) for column in columns] or [
                np.zeros(threads.count, np.uint32)
            ]
            results: list[Value] = evaluate(Formula((self._expr,)), lanes)[0].tolist()
            return results
        if Form not in types:
            return [machine.compose(self._composition, each) for each in zip(*columns, strict=True)]
        return list(map(functools.cache(functools.partial(self._on_positions, machine)), *columns))

    def _on_positions(self, machine: SymbolicMachine, *operands: Value) -> Value:
        if _clears_a_half(self._expr, operands):
            stale = [machine.lose("keeps half of a position") if isinstance(o, Form) else o for o in operands]
            return machine.compose(self._composition, stale)
        integers = [None if isinstance(each, Term) else each for each in operands]
        try:
            result = Evaluation(machine.cohort, integers).result(self._expr)
        except OpaqueError as error:
            if None in integers:
                return machine.compose(self._composition, operands)
            return machine.lose(f"computes {error}", self._expr.width)
        number = machine.cohort.number(result)
        return result if number is None else number % (1 << WORD_BITS)

    def _read_of(self, site: Site, node: Expr) -> Expr:
        effects = site.operation.effects
        if node.primitive is Primitive.SPECIAL:
            return self._add(functools.partial(_special, node.detail), WORD_BITS)[: node.width]
        if node.primitive is Primitive.CONSTANT:
            address, size = _Result(site, node.arguments[0]), node.width // 8
            words = [
                self._add(
                    functools.partial(_constant, node.detail, address, byte, min(size, WORD)), WORD_BITS
                )
                for byte in range(0, size, WORD)
            ]
            return join(*reversed(words))[: node.width]
        register = (effects.reads if node.primitive is Primitive.READ else effects.writes)[node.detail]
        return self._add(lambda machine, threads: machine.values(register, threads), node.width)

    def _add(self, operand: _Operand, width: int) -> Expr:
        self._operands.append(operand)
        return make(Primitive.READ, width, (), len(self._operands) - 1)


def _clears_a_half(expr: Expr, operands: Sequence[Value]) -> bool:
    """ptxas makes a 16-bit zero so, and leaves above it whatever the register held."""
    if not is_pair(expr):
        return False
    high, low = expr.arguments
    return (
        high.primitive is Primitive.EXTRACT
        and high.detail == HALF
        and all(operands[n] == 0 for n in reads_of(low))
    )


def _leaves(expr: Expr) -> list[Expr]:
    """The address of a constant belongs to that constant."""
    if expr.primitive in (Primitive.READ, Primitive.OLD, Primitive.CONSTANT, Primitive.SPECIAL):
        return [expr]
    return list(dict.fromkeys(each for argument in expr.arguments for each in _leaves(argument)))


def _special(name: str, machine: SymbolicMachine, threads: Threads) -> list[Value]:
    if name in _BLOCK_INDICES:
        return [machine.setting.block_index(_BLOCK_INDICES.index(name))] * threads.count
    if name not in _SAME_IN_EVERY_BLOCK:
        return [machine.lose(f"reads {name}")] * threads.count
    environment = machine.unit(Environment)
    environment.threads = threads
    values: list[Value] = environment.special(name).tolist()
    return values


def _constant(
    bank: int, address: _Result, byte: int, size: int, machine: SymbolicMachine, threads: Threads
) -> list[Value]:
    @functools.cache
    def at(start: Value) -> Value:
        first = machine.cohort.settle(machine.integer(start)) + byte
        if bank == 0:
            machine.trace.constants[machine.site.offset].update(range(first, first + size))
        value = machine.setting.constant(bank, first, size)
        return (
            machine.lose(f"reads c[{bank:#x}][{first:#x}], which no launch fixes") if value is None else value
        )

    return list(map(at, address(machine, threads)))
