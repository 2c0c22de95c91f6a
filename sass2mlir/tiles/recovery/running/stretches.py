"""Running a cohort from one state to the next. Whatever interrupts a stretch, it can be run again."""

import functools
from typing import NamedTuple

import numpy as np

from sass2mlir.errors import RefusalError
from sass2mlir.isa.control import SCOREBOARDS
from sass2mlir.isa.meaning import formula_of
from sass2mlir.isa.operation import WORD_BYTES, Operation
from sass2mlir.isa.registers import FILE_OF, File
from sass2mlir.kernel.outline import Outline
from sass2mlir.machine.errors import EmulationError, NoMeaningError
from sass2mlir.machine.instructions import is_formula, prepare
from sass2mlir.machine.memory import is_uniform
from sass2mlir.machine.threads import NOBODY, Threads
from sass2mlir.tiles.recovery.data.terms import ATOM, Term, Value, cause_in
from sass2mlir.tiles.recovery.positions.cohort import OpaqueError, TripError
from sass2mlir.tiles.recovery.result import Step
from sass2mlir.tiles.recovery.running import accesses
from sass2mlir.tiles.recovery.running.accesses import Handler, warps_of
from sass2mlir.tiles.recovery.running.detours import Detours
from sass2mlir.tiles.recovery.running.formulas import Computation
from sass2mlir.tiles.recovery.running.machine import SymbolicMachine
from sass2mlir.tiles.recovery.running.setting import Setting
from sass2mlir.tiles.recovery.running.state import State, Trace

_STRETCH = 128  # steps: many for the cost of a copy of the state, and few to run again
MAX_STEPS = 120_000  # in all cohorts together
# The emulator's own handlers serve for these.
_MOVES = [
    "LDS",
    "STS",
    "LDL",
    "STL",
    "LDSM",
    "STSM",
    "MOVM",
    "SHFL",
    "R2UR",
    "VOTE",
    "VOTEU",
    "LEPC",
    "ULEPC",
    "BMOV",
    "HMMA",
]
_CONTROL = [
    "BRA",
    "CALL",
    "RET",
    "EXIT",
    "BSSY",
    "BSYNC",
    "BREAK",
    "WARPSYNC",
    "ENDCOLLECTIVE",
    "BAR",
    "YIELD",
]
_IDLE = ["NOP", "MEMBAR", "ERRBAR", "CGAERRBAR", "CCTL"]
_ORDERING = ("LDGDEPBAR", "DEPBAR", "MEMBAR")
_PRODUCTS = [(shape, "F32", *factors) for shape in ("16816", "1688") for factors in ((), ("BF16",))]


class _Instruction(NamedTuple):
    handler: Handler
    under_guard: Handler | None  # for a formula


class Runner:
    def __init__(self, setting: Setting) -> None:
        self._setting, self.trace = setting, Trace()
        self._site = functools.cache(setting.grid.module.site_at)
        self._instruction = functools.cache(self._prepare)
        targets = setting.kernel.analysis(Outline).targets
        self.loop_heads = {
            setting.grid.entry + target * WORD_BYTES
            for index, target in targets.items()
            if target < index and setting.kernel.instructions[index].operation.opcode == "BRA"
        }

    def start(self) -> State:
        return SymbolicMachine(self._setting, self.trace).state

    def advance(self, start: State) -> State:
        """To the end, to the head of a loop, or some way on. Raises SplitError and TripError too."""
        machine = SymbolicMachine(self._setting, self.trace, state := start.copy())
        scheduler = machine.scheduler
        try:
            while self._step(machine):
                is_together = scheduler.running == scheduler.live
                if is_together and (
                    scheduler.address in self.loop_heads or state.steps >= start.steps + _STRETCH
                ):
                    break
            else:
                if scheduler.live:
                    machine.refuse("its threads wait for one another for ever")
        except NoMeaningError:
            machine.refuse("an instruction is unexplained: no step of attention is made of its kind")
        except OpaqueError as error:
            machine.refuse(f"an instruction is unexplained: it needs the value of {error}")
        except EmulationError as error:
            machine.refuse(error.cause)
        if state.is_general and scheduler.live != start.live:
            raise TripError
        state.address, state.live = scheduler.address, scheduler.live
        return state

    def _step(self, machine: SymbolicMachine) -> bool:
        machine.state.steps += 1
        self.trace.count += 1
        if self.trace.count > MAX_STEPS:
            reason = f"it is not followed to its end in {MAX_STEPS:,} steps: a loop resists induction"
            raise RefusalError(reason, machine.scheduler.address - machine.grid.entry)
        machine.site = site = self._site(machine.scheduler.address)
        (handler, under_guard), reached = self._instruction(site.address), machine.scheduler.running
        if site.control.wait and machine.state.ordering.board is not None:
            for board in range(SCOREBOARDS):
                if site.control.wait >> board & 1:
                    machine.state.ordering.wait(warps_of(reached), board, 0)
        threads = reached
        if site.operation.guarded:
            truths = machine.values(site.operation.guard.registers[0], reached)
            numbers = [None if isinstance(each, Term) else machine.cohort.number(each) for each in truths]
            if under_guard and None in numbers:
                handler = under_guard
            else:
                threads = self._guarded(machine, reached - _take_detour(machine, reached, truths))
        if threads:
            handler(machine, threads)
        return machine.scheduler.advance()

    def _guarded(self, machine: SymbolicMachine, reached: Threads) -> Threads:
        site = machine.site
        threads = reached and reached.where(machine.operand(site.operation.guard, reached))
        if spared := reached - threads:
            for register in site.operation.effects.writes:
                cells = machine.cells_of(register, spared)
                machine.state.words.spare(cells, self.trace.sources[site.offset], site.offset)
            if not site.operation.effects.writes:
                self.trace.roots.add(site.offset)
        return threads

    def _prepare(self, address: int) -> _Instruction:
        site = self._site(address)
        self.trace.sources[site.offset] = set()
        operation, opcode = site.operation, site.operation.opcode
        handler = prepare(site)  # which knows what has no meaning
        if any(each.offset == site.offset for each in site.function.relocations):
            raise NoMeaningError
        if opcode in (*_CONTROL, *_ORDERING, "STG", "ST"):
            self.trace.roots.add(site.offset)
            self.trace.steps[site.offset].add(Step.OUTPUT if opcode in ("STG", "ST") else Step.ITERATION)
        if is_formula(operation) and (formula := formula_of(operation)):
            under_guard = Computation(site, formula, under_guard=True) if operation.guarded else None
            return _Instruction(Computation(site, formula), under_guard)
        if opcode in accesses.PREPARERS:
            return _Instruction(accesses.PREPARERS[opcode](site), None)
        if opcode not in (*_MOVES, *_CONTROL, *_IDLE) or _is_exotic(operation):
            raise NoMeaningError
        return _Instruction(handler, None)


def _is_exotic(operation: Operation) -> bool:
    if operation.opcode == "HMMA":
        signs = {mark for each in operation.operands[1:4] for mark in each.marks if not mark.startswith(".")}
        return operation.modifiers not in _PRODUCTS or bool(signs)
    return operation.opcode == "BAR" and "SYNC" not in operation.modifiers


def _take_detour(machine: SymbolicMachine, reached: Threads, truths: list[Value]) -> Threads:
    """Those who do."""
    site, astray = machine.site, [each for each in truths if cause_in(each)]
    if not astray or site.operation.opcode not in ("BRA", "CALL"):
        return NOBODY
    detour = machine.setting.kernel.analysis(Detours).at(site.offset)
    if detour is None:
        return NOBODY
    threads = reached.where(np.array([bool(cause_in(each)) for each in truths]))
    atom = next(atom for atom in astray[0].atoms if atom.kind.cause)
    for register in detour.written:
        width = 1 if FILE_OF[register] in (File.P, File.UP) else 32
        losers = threads.whole_warps if is_uniform(register) else threads
        machine.give(register, losers, [Term(ATOM[:width], (atom,))] * losers.count)
    machine.scheduler.jump(threads, machine.grid.entry + detour.end)
    return threads
