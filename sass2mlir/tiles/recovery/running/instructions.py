"""What each instruction does on the symbolic machine. One that is not listed here is unexplained."""

import functools
from typing import NamedTuple

from sass2mlir.isa.control import SCOREBOARDS
from sass2mlir.isa.meaning import formula_of
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import CONSTANT_REGISTERS
from sass2mlir.machine.errors import NoMeaningError
from sass2mlir.machine.instructions import is_formula, prepare
from sass2mlir.machine.threads import Threads
from sass2mlir.tiles.recovery.data.terms import Term
from sass2mlir.tiles.recovery.result import Step
from sass2mlir.tiles.recovery.running import accesses
from sass2mlir.tiles.recovery.running.accesses import Handler, warps_of
from sass2mlir.tiles.recovery.running.detours import take_detour
from sass2mlir.tiles.recovery.running.formulas import Computation
from sass2mlir.tiles.recovery.running.machine import SymbolicMachine
from sass2mlir.tiles.recovery.running.setting import Setting
from sass2mlir.tiles.recovery.running.state import Trace

# The emulator's own handlers serve for these.
_MOVES = ("LDS", "STS", "LDL", "STL", "LDSM", "STSM", "MOVM", "SHFL", "R2UR", "VOTE", "VOTEU", "BMOV", "HMMA")
_JUMPS = ("BRA", "CALL", "RET", "EXIT", "LEPC", "ULEPC")
_MEETINGS = ("BSSY", "BSYNC", "BREAK", "WARPSYNC", "ENDCOLLECTIVE", "BAR", "YIELD")
_IDLE = ("NOP", "MEMBAR", "ERRBAR", "CGAERRBAR", "CCTL")
_ORDERING = ("LDGDEPBAR", "DEPBAR", "MEMBAR")
_STORES = ("STG", "ST")
_PRODUCTS = [(shape, "F32", *factors) for shape in ("16816", "1688") for factors in ((), ("BF16",))]


class _Prepared(NamedTuple):
    handler: Handler
    under_guard: Handler | None = None  # for a formula


class Instructions:
    def __init__(self, setting: Setting, trace: Trace) -> None:
        self._trace, self._site = trace, functools.cache(setting.grid.module.site_at)
        self._prepared = functools.cache(self._prepare)

    def enter(self, machine: SymbolicMachine, address: int, threads: Threads) -> None:
        """All that comes before its operation."""
        machine.state.steps += 1
        self._trace.count += 1
        machine.site = site = self._site(address)
        self._prepared(address)
        if site.control.wait and machine.state.ordering.board is not None:
            for board in range(SCOREBOARDS):
                if site.control.wait >> board & 1:
                    machine.state.ordering.wait(warps_of(threads), board, 0)

    def perform(self, machine: SymbolicMachine, threads: Threads) -> None:
        """The one that was entered last."""
        site = machine.site
        handler, under_guard = self._prepared(site.address)
        if site.operation.guarded:
            truths = machine.values(site.operation.guard.registers[0], threads)
            numbers = [None if isinstance(each, Term) else machine.cohort.number(each) for each in truths]
            if under_guard and None in numbers:
                handler = under_guard
            else:
                threads = self._guarded(machine, threads - take_detour(self, machine, threads, truths))
        if threads:
            handler(machine, threads)

    def _guarded(self, machine: SymbolicMachine, reached: Threads) -> Threads:
        site = machine.site
        threads = reached and reached.where(machine.operand(site.operation.guard, reached))
        if spared := reached - threads:
            for register in site.operation.effects.writes:
                cells = machine.cells_of(register, spared)
                machine.state.words.spare(cells, self._trace.sources[site.offset], site.offset)
            if not site.operation.effects.writes:
                self._trace.roots.add(site.offset)
        return threads

    def _prepare(self, address: int) -> _Prepared:
        site = self._site(address)
        self._trace.sources[site.offset] = set()
        operation, opcode = site.operation, site.operation.opcode
        handler = prepare(site)  # which knows what has no meaning
        if any(each.offset == site.offset for each in site.function.relocations):
            raise NoMeaningError
        if opcode in (*_JUMPS, *_MEETINGS, *_ORDERING, *_STORES):
            self._trace.roots.add(site.offset)
            self._trace.steps[site.offset].add(Step.OUTPUT if opcode in _STORES else Step.ITERATION)
        if is_formula(operation) and (formula := formula_of(operation)):
            may_vary = operation.guard.registers[0] not in CONSTANT_REGISTERS
            under_guard = Computation(site, formula, under_guard=True) if may_vary else None
            return _Prepared(Computation(site, formula), under_guard)
        if opcode in accesses.PREPARERS:
            return _Prepared(accesses.PREPARERS[opcode](site))
        if opcode not in (*_MOVES, *_JUMPS, *_MEETINGS, *_IDLE) or _is_exotic(operation):
            raise NoMeaningError
        return _Prepared(handler)


def _is_exotic(operation: Operation) -> bool:
    if operation.opcode == "HMMA":
        signs = {mark for each in operation.operands[1:4] for mark in each.marks if not mark.startswith(".")}
        return operation.modifiers not in _PRODUCTS or bool(signs)
    return operation.opcode == "BAR" and "SYNC" not in operation.modifiers
