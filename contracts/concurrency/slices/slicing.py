"""The backward slice from synchronization and shared-memory accesses, over data and control dependence.

Nothing outside it can change what a thread does to barriers or to shared memory, so that need not run.
"""

import functools
import operator
from collections import defaultdict
from collections.abc import Collection, Iterable

from sass2mlir.contracts.concurrency.findings import CHECKS, FLOATS, index_of
from sass2mlir.contracts.concurrency.slices.paths import Paths
from sass2mlir.contracts.concurrency.slices.roles import GLOBAL_WRITES, STORES, Role, Roles
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import File
from sass2mlir.kernel.moves import stack_access
from sass2mlir.kernel.transfers import Way
from sass2mlir.machine.memory import WORD
from sass2mlir.machine.site import Site

# None of them is part of an integer division, or makes a constant.
_ARITHMETIC = frozenset("FADD FMUL FFMA FMNMX FSETP FCHK F2FP HADD2 HMUL2 DADD DMUL DFMA DSETP".split())  # noqa: SIM905


class Slice:
    def __init__(self, roles: Roles, paths: Paths, seeds: Iterable[int], followed: Collection[int]) -> None:
        """`followed`: the places of the wishes that are granted."""
        self.roles, self.paths, self._followed = roles, paths, followed
        self.members: set[int] = set()
        self.fruitful: set[int] = set()  # the members whose results are needed
        self.live = [0] * len(roles.of)  # before each instruction, the registers that the slice may yet read
        self._outline = paths.outline
        self._returned = defaultdict[int, int](int)  # by RET, what its callers need of the callee
        self._written: dict[int, int] = {}
        self._seeds = frozenset(seeds)
        for index in self._seeds:
            self._admit(index)
        while self._sweep():
            pass

    @property
    def returned(self) -> int:
        """What any caller needs of any callee."""
        return functools.reduce(operator.or_, self._returned.values(), 0)

    def runs(self, index: int) -> bool:
        return index in self.members or self.roles.of[index] is Role.CONVERGENCE

    def is_tracked(self, index: int) -> bool:
        return index in self.fruitful or (
            index in self._followed and self.roles.operations[index].opcode in (*STORES, *GLOBAL_WRITES)
        )

    def ends_at(self, index: int) -> bool:
        """Whether its results are needed, but taken to be anything."""
        return self.roles.operations[index].opcode in _ARITHMETIC and FLOATS.at not in self._followed

    def live_after(self, site: Site) -> int:
        """For an instruction that does not jump."""
        return self.live[index_of(site) + 1]

    def inside(self, branch: int) -> list[int]:
        """The members that may run between a block's branch and its join, those of callees included."""
        blocks = self.paths.between(branch)
        callees = (callee for block in blocks for callee in self._outline.callees.get(block, ()))
        everything = blocks.union(*map(self.paths.routine_blocks, callees))
        return [index for block in everything for index in self.paths.indices(block) if index in self.members]

    def _admit(self, index: int) -> None:
        pending = [index]
        while pending:
            if (index := pending.pop()) not in self.members:
                self.members.add(index)
                pending += map(self._outline.last, self.paths.deciders[self._outline.block_of[index]])
                for callee in self._callees(index):
                    pending += self._outline.returns(callee)

    def _sweep(self) -> bool:
        before = self.live.copy(), len(self.members), len(self.fruitful), dict(self._returned)
        for block in reversed(range(self.paths.end)):
            live = self._returned.get(self._outline.last(block), 0)
            for successor in self._outline.successors[block]:
                live |= self.live[self._outline.spans[successor][0]]
            for index in reversed(self.paths.indices(block)):
                live = self.live[index] = self._before(index, live)
        return before != (self.live, len(self.members), len(self.fruitful), dict(self._returned))

    def _before(self, index: int, live: int) -> int:
        if callees := self._callees(index):
            return self._before_call(index, callees, live)
        roles = self.roles
        if live & (writes := roles.writes(index)):
            self.fruitful.add(index)
            self._admit(index)
        if not self.runs(index):
            return live
        kept = live if roles.keeps_old(index) else live & ~writes
        needs = roles.guard(index) if self.ends_at(index) else roles.needs(index, self.is_tracked(index))
        return kept | needs & ~File.B.mask

    def _before_call(self, index: int, callees: tuple[int, ...], live: int) -> int:
        """What a callee leaves alone goes round it, so that one caller's needs do not become another's."""
        if any(live & self._writes_of(callee) or self._acts(callee) for callee in callees):
            self._admit(index)
        if index not in self.members:
            return live
        before = self.roles.needs(index, False) | live * self._outline.falls_through(
            self._outline.block_of[index]
        )
        for callee in callees:
            for at in self._outline.returns(callee):
                self._returned[at] |= live & self._writes_of(callee)
            before |= live & ~self._writes_of(callee) | self.live[self._outline.spans[callee][0]]
        return before

    def _callees(self, index: int) -> tuple[int, ...]:
        block = self._outline.block_of[index]
        return self._outline.callees.get(block, ()) if index == self._outline.last(block) else ()

    def _indices_of(self, routine: int) -> Iterable[int]:
        return (index for block in self.paths.routine_blocks(routine) for index in self.paths.indices(block))

    def _acts(self, routine: int) -> bool:
        return not self._seeds.isdisjoint(self._indices_of(routine))

    def _writes_of(self, routine: int) -> int:
        if routine not in self._written:
            self._written[routine] = 0
            for index in self._indices_of(routine):
                self._written[routine] |= self.roles.writes(index)
        return self._written[routine]


def slice_of(roles: Roles, paths: Paths, followed: Collection[int]) -> Slice:
    seeds, followed = _seeds(roles, paths), set(followed)
    seeds.update(at for at in followed if at >= 0 and roles.operations[at].opcode in GLOBAL_WRITES)
    seeds.update(paths.checks if CHECKS.at in followed else ())
    if roles.spills:
        return Slice(roles, paths, seeds, followed)
    spills = {index for index, operation in enumerate(roles.operations) if operation.opcode == "STL"}
    readers = ("LDL", "LD") if roles.has_windows else ("LDL",)
    while True:
        found = Slice(roles, paths, seeds, followed)
        loads = [
            roles.operations[index] for index in found.fruitful if roles.operations[index].opcode in readers
        ]
        slots = set[int]().union(*map(_slots, loads))
        reloaded = {index for index in spills if slots & _slots(roles.operations[index])}
        if not loads or (spills <= seeds and reloaded <= followed):
            return found
        seeds, followed = seeds | spills, followed | reloaded


def _slots(operation: Operation) -> set[int]:
    """The words of its frame that a spill or a reload names."""
    offset, registers = stack_access(operation) or (0, range(0))
    return {offset // WORD + word for word in range(len(registers))}


def _seeds(roles: Roles, paths: Paths) -> set[int]:
    """A callee that ends its thread counts too, since the caller's graph does not show that."""
    outline = paths.outline
    inner = (index for index in outline.indices(Way.END) if outline.block_of[index] not in outline.body(0))
    exits = (index for index in inner if roles.operations[index].opcode == "EXIT")
    return {index for index, role in enumerate(roles.of) if role >= Role.ORDER}.union(exits)
