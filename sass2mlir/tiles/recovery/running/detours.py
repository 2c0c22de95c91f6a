"""Branches that data decides, where both ways only compute and then meet.

Both are run, and each register gets a selection between their results, as in a tanh. If the deciding value is
lost, as the sum of a row beyond the last query is, a thread just loses whatever either way may write.
"""

import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sass2mlir.graphs import reach
from sass2mlir.isa.meaning import formula_of
from sass2mlir.isa.meaning.formula import Primitive, make, select
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.registers import FILE_OF, PT, Register, bits_in
from sass2mlir.kernel.dominance import PostDominators
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.liveness import liveness
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.machine.memory import is_uniform
from sass2mlir.machine.threads import NOBODY, Threads
from sass2mlir.tiles.recovery.data.elementwise import Composition
from sass2mlir.tiles.recovery.data.ranges import verdict_on
from sass2mlir.tiles.recovery.data.terms import ATOM, Term, Value, cause_in, lost
from sass2mlir.tiles.recovery.running.machine import SymbolicMachine
from sass2mlir.tiles.recovery.running.storage import FirstUse

if TYPE_CHECKING:
    from sass2mlir.tiles.recovery.running.instructions import Instructions

_HARMLESS = ("BRA", "BSSY", "BSYNC", "CALL", "RET", "NOP")
_CHOICES = {
    width: Composition(
        select(*(make(Primitive.READ, bits, (), n) for n, bits in enumerate((1, width, width))))
    )
    for width in (1, 32)
}
_DEAD = lost("it reads what one side of a branch has left behind").atoms


class Detour(NamedTuple):
    end: int  # an offset, as is the next
    target: int | None  # of its branch, if both ways can be run: they go only forwards, and call nothing
    written: frozenset[Register]
    live: tuple[Register, ...]  # of those, at the end


class Detours:
    """Use as `kernel.analysis(Detours)`."""

    def __init__(self, kernel: Kernel) -> None:
        self._outline = outline = kernel.analysis(Outline)
        self._joins = PostDominators([each or (len(outline.spans),) for each in outline.successors]).join
        blocks = zip(kernel.analysis(control_flow).blocks, kernel.analysis(liveness).live_in, strict=True)
        self._live = {block.start: live for block, live in blocks}
        self.at = functools.cache(self._at)

    def _at(self, offset: int) -> Detour | None:
        outline, branch = self._outline, offset // WORD_BYTES
        block = outline.block_of[branch]
        if (join := self._joins[block]) == len(outline.spans):
            return None

        def onward(each: int) -> list[int]:
            return [to for to in (*outline.successors[each], *outline.callees.get(each, ())) if to != join]

        blocks, end = reach(onward(block), onward), outline.spans[join][0]
        indices = [index for each in blocks for index in range(*outline.spans[each])]
        operations = [outline.operations[index] for index in indices]
        if block in blocks or not all(each.opcode in _HARMLESS or formula_of(each) for each in operations):
            return None
        written = frozenset(register for each in operations for register in each.effects.writes)
        live = tuple(register for register in sorted(written) if self._live.get(end, -1) >> register & 1)
        is_plain = all(map(self._goes_forwards, (branch, *indices))) and not any(map(is_uniform, written))
        return Detour(
            end * WORD_BYTES, outline.targets[branch] * WORD_BYTES if is_plain else None, written, live
        )

    def _goes_forwards(self, index: int) -> bool:
        operation = self._outline.operations[index]
        if operation.opcode == "BRA":
            is_simple = not operation.modifiers and operation.operands[0].registers == (PT,)
            return is_simple and not operation.operands[0].marks and self._outline.targets[index] > index
        return operation.opcode not in ("CALL", "RET", "BSSY", "BSYNC")


def take_detour(
    instructions: "Instructions", machine: SymbolicMachine, reached: Threads, truths: list[Value]
) -> Threads:
    """The threads that are moved on to where the ways meet. `truths` are their values of the guard."""
    site = machine.site
    if site.operation.opcode not in ("BRA", "CALL") or not any(isinstance(each, Term) for each in truths):
        return NOBODY
    if (detour := machine.setting.kernel.analysis(Detours).at(site.offset)) is None:
        return NOBODY
    is_open = any(
        isinstance(each, Term) and not cause_in(each) and verdict_on(each) is None for each in truths
    )
    if is_open and detour.target is not None:
        _go_both_ways(instructions, machine, threads := reached, detour)
    elif threads := reached.where(np.array([bool(cause_in(each)) for each in truths])):
        atom = next(
            atom for each in truths if isinstance(each, Term) for atom in each.atoms if atom.kind.cause
        )
        for register in detour.written:
            losers = threads.whole_warps if is_uniform(register) else threads
            machine.give(register, losers, [Term(ATOM[: bits_in(FILE_OF[register])], (atom,))] * losers.count)
    if threads:
        machine.scheduler.jump(threads, machine.grid.entry + detour.end)
    return threads


def _go_both_ways(
    instructions: "Instructions", machine: SymbolicMachine, threads: Threads, detour: Detour
) -> None:
    site, words, guard = machine.site, machine.state.words, machine.site.operation.guard
    assert detour.target is not None
    truths = machine.values(guard.registers[0], threads)
    cells = np.array([machine.cells_of(register, threads) for register in detour.written], int)
    before = words.values[cells], words.writers[cells], words.first_uses[cells]
    is_read_first, results = np.zeros(cells.shape, bool), []
    for start in (detour.target, site.offset + WORD_BYTES)[:: -1 if guard.marks else 1]:
        words.values[cells], words.writers[cells], words.first_uses[cells] = before
        _run(instructions, machine, threads, start, detour.end)
        machine.site = site
        results.append([machine.values(register, threads) for register in detour.live])
        is_read_first |= words.first_uses[cells] == FirstUse.READ
    words.first_uses[cells[is_read_first]] = FirstUse.READ
    for register in detour.written.difference(detour.live):
        machine.give(register, threads, [Term(ATOM[: bits_in(FILE_OF[register])], _DEAD)] * threads.count)
    for register, *ways in zip(detour.live, *results, strict=True):
        choice, each_thread = _CHOICES[bits_in(FILE_OF[register])], zip(truths, *ways, strict=True)
        machine.give(
            register,
            threads,
            [a if a == b else machine.compose(choice, (t, a, b)) for t, a, b in each_thread],
        )


def _run(
    instructions: "Instructions", machine: SymbolicMachine, threads: Threads, offset: int, end: int
) -> None:
    """One way, on which every branch is a detour too."""
    kernel = machine.setting.kernel
    while offset != end:
        instructions.enter(machine, machine.grid.entry + offset, threads)
        if machine.site.operation.opcode != "BRA":
            instructions.perform(machine, threads)
            offset += WORD_BYTES
        elif not machine.site.operation.guarded:
            offset = kernel.analysis(Outline).targets[offset // WORD_BYTES] * WORD_BYTES
        else:
            inner = kernel.analysis(Detours).at(offset)
            assert inner
            _go_both_ways(instructions, machine, threads, inner)
            offset = inner.end
