"""The instructions that are a function of one thread's registers, on numbers and on terms."""

import functools
from typing import NamedTuple

import numpy as np

from sass2mlir.contracts.concurrency.running.state import Act, Run
from sass2mlir.contracts.concurrency.slices.plan import Plan
from sass2mlir.contracts.concurrency.symbolic.terms import TERM, Taint, is_open
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.isa.meaning import formula_of
from sass2mlir.isa.meaning.formula import Expr, Formula, Primitive, join, nodes, substituted
from sass2mlir.isa.operation import Operation
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.instructions import formulas
from sass2mlir.machine.memory import WORD, is_uniform
from sass2mlir.machine.plain import evaluate
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import WARP, Threads


class _Outside(NamedTuple):
    """A word that is not in a register: a special register by its name, or one of a bank at an address."""

    source: str | int
    address: Expr | None = None


class _Plain(NamedTuple):
    """It reads the registers, and after them the words from outside."""

    formula: Formula
    registers: tuple[int, ...]
    outside: tuple[_Outside, ...]


def prepare(site: Site, plan: Plan) -> Act:
    writes = site.operation.effects.writes
    if not writes:
        return lambda *_: None
    if (plain := plain_of(site.operation)) is None:
        return unfollowed(site, plan)

    on_numbers = None if plain.outside else formulas.prepare(site)

    def compute(run: Run, threads: Threads, when: Array | None) -> None:
        is_shared = is_uniform(writes[0]) and when is None and run.region is None
        written = threads.whole_warps if is_shared else threads
        is_simple = when is None and is_shared == is_uniform(writes[0])
        if on_numbers and is_simple and not run.bank.is_open(plain.registers, written):
            run.bank.clear(writes, written)
            on_numbers(run.machine, threads)
            return
        computing = leaders(threads) if is_shared else threads
        operands = [run.bank.get(register, computing, when) for register in plain.registers]
        for each in plain.outside:
            operands.append(_fetched(run, each, computing, operands))
        if operands and not any(map(is_open, operands)):
            results = [
                each.astype(np.int64)
                for each in evaluate(plain.formula, [each.astype(np.uint32) for each in operands])
            ]
        else:
            results = [
                run.terms.apply(result, *operands or [np.zeros(1, np.int64)])
                for result in plain.formula.results
            ]
        for register, result in zip(writes, results, strict=True):
            if is_shared:
                run.bank.set(
                    register, threads.whole_warps, np.broadcast_to(result, computing.count).repeat(WARP)
                )
            else:
                run.bank.set(register, threads, result, when)

    return compute


def unfollowed(site: Site, _plan: Plan) -> Act:
    """Its results may be anything."""

    def forget(run: Run, threads: Threads, when: Array | None) -> None:
        live = run.plan.slice.live_after(site)
        for register in filter(lambda each: live >> each & 1, site.operation.effects.writes):
            if is_uniform(register) and when is None and run.region is None:
                values = run.unfollowed(register, leaders(threads))
                run.bank.set(register, threads.whole_warps, values.repeat(WARP))
            else:
                run.bank.set(register, threads, run.unfollowed(register, threads), when)

    return forget


@functools.lru_cache(maxsize=1 << 10)
def leaders(threads: Threads) -> Threads:
    """The first of each warp."""
    return Threads.of(sum(1 << first for first in threads.ids[threads.warp_starts].tolist()))


def part_of(word: Expr, address: Expr, width: int) -> Expr:
    """Of the aligned word that holds the address."""
    return word if width == 32 else (word >> (address & WORD - 1) * 8)[:width]


@functools.lru_cache(maxsize=1 << 14)
def plain_of(operation: Operation) -> _Plain | None:
    if operation.spare or (formula := formula_of(operation)) is None:
        return None
    effects, parts = operation.effects, nodes(formula.results)
    leaves = [node for node in parts if node.primitive in (Primitive.READ, Primitive.OLD)]
    registers = [
        (effects.reads if n.primitive is Primitive.READ else effects.writes)[n.detail] for n in leaves
    ]
    replaced = {node: read(place, node.width) for place, node in enumerate(leaves)}
    outside: list[_Outside] = []

    def word(source: str | int, address: Expr | None = None) -> Expr:
        outside.append(_Outside(source, address))
        return read(len(registers) + len(outside) - 1)

    for node in parts:
        if node.primitive is Primitive.SPECIAL:
            replaced[node] = word(node.detail)[: node.width]
        elif node.primitive is Primitive.CONSTANT:
            address = substituted(node.arguments[0], replaced).zero_extended(32)
            words = [word(node.detail, (address & -WORD) + at) for at in range(0, node.width // 8, WORD)]
            replaced[node] = join(*words[::-1]) if words[1:] else part_of(words[0], address, node.width)
    results = tuple(substituted(result, replaced) for result in formula.results)
    return _Plain(Formula(results), tuple(registers), tuple(outside))


def _fetched(run: Run, outside: _Outside, threads: Threads, operands: list[Array]) -> Array:
    source, address = outside
    if isinstance(source, str):
        values = run.inputs.special(source, run.machine, threads)
        return run.unfollowed(0, threads) if values is None else values
    assert address is not None
    if address.value is not None:
        return np.full(threads.count, run.inputs.word(source, address.value))
    addresses = run.terms.apply(address, *operands)
    if not run.path.taint(addresses) & Taint.FREE:
        addresses = run.path.choose(run.machine.site, addresses)
    distinct, places = np.unique(addresses, return_inverse=True)
    words = (
        run.inputs.word(source, at) if at < TERM else run.inputs.entry(source, at) for at in distinct.tolist()
    )
    return np.array([*words], np.int64)[places]
