"""The loop that runs a machine to its end, and the reports of why it stopped."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from sass2mlir.isa.control import SCOREBOARDS
from sass2mlir.isa.operation import Operand
from sass2mlir.machine.errors import DeadlockError, EmulationError, NoMeaningError, StepLimitError
from sass2mlir.machine.instructions import is_formula, prepare
from sass2mlir.machine.module import Module
from sass2mlir.machine.site import Handler, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads

_STEPS_BETWEEN_PULSES = 256
_WAITS_SHOWN = 6


class _Step(NamedTuple):
    site: Site
    handler: Handler
    guard: Operand | None
    awaited: tuple[int, ...]  # scoreboards
    steers: bool  # whether an observer should hear of the guard's value


class Code(dict[int, _Step]):
    """By address. Each instruction is prepared when a thread first reaches it."""

    def __init__(self, module: Module) -> None:
        self._module = module

    def __missing__(self, address: int) -> _Step:
        site = self._module.site_at(address)
        try:
            site = self._module.linked(site)
            handler = prepare(site)
        except NoMeaningError as error:
            handler = _raising(error)
        guard = site.operation.guard if site.operation.guarded else None
        awaited = tuple(board for board in range(SCOREBOARDS) if site.control.wait >> board & 1)
        self[address] = _Step(site, handler, guard, awaited, not is_formula(site.operation))
        return self[address]


def _raising(error: NoMeaningError) -> Handler:
    def stop(_machine: Machine, _threads: Threads) -> None:
        raise error

    return stop


def execute(machine: Machine, code: Code, step_limit: int, pulse: Callable[[int], None]) -> int:
    """The number of thread-instructions. `pulse` hears of the steps, every so often."""
    machine.site = code[machine.grid.entry].site
    if machine.observer:
        machine.observer.begin(machine)
    try:
        executed = _run(machine, code, step_limit, pulse)
        if machine.scheduler.live:
            raise DeadlockError(f"deadlock: {_waits(machine)}")
        machine.backlog.finish()
    except EmulationError as error:
        _locate(machine, error)
        raise
    if machine.observer:
        machine.observer.end(machine)
    return executed


def _run(machine: Machine, code: Code, step_limit: int, pulse: Callable[[int], None]) -> int:
    scheduler, observer, backlog = machine.scheduler, machine.observer, machine.backlog
    read, executed = machine.registers.read, 0
    for machine.steps in range(step_limit):
        site, handler, guard, awaited, steers = code[scheduler.address]
        machine.site = site
        reached = threads = scheduler.running
        executed += reached.count
        if awaited and backlog.groups:
            for board in awaited:
                backlog.drain(reached, board)
        if guard:
            truths = read(guard.registers[0], reached)
            threads = reached.where(truths ^ 1 if guard.marks else truths)
        if observer:
            observer.step(site, reached, threads)
            if guard and steers:
                machine.steering(guard.registers[0], reached)
        if threads.count:
            handler(machine, threads)
        if not scheduler.advance():
            return executed
        if not machine.steps % _STEPS_BETWEEN_PULSES:
            pulse(machine.steps)
    waiting = f"; {_waits(machine)}" if scheduler.waits else ""
    raise StepLimitError(f"still running after {step_limit:,} steps{waiting}", reached.first)


def _locate(machine: Machine, error: EmulationError) -> None:
    error.place = machine.grid.kernel.name
    if isinstance(error, DeadlockError):
        return
    error.site = site = machine.site
    thread = machine.scheduler.running.first if error.thread is None else error.thread
    if thread >= 0 and not isinstance(error, NoMeaningError):
        error.place += ", block {}, thread {}".format(*machine.coordinates(thread))
    callee = "" if site.function is machine.grid.kernel else f" of {site.function.name}"
    error.place += f", at {site}{callee}"


def _waits(machine: Machine) -> str:
    def lines() -> Iterator[str]:
        for block in range(len(machine.blocks)):
            first = block * machine.block_threads
            for wait in machine.scheduler.waits:
                if threads := Threads.of(wait.threads) & Threads.span(first, machine.block_threads):
                    reason = wait.reason if isinstance(wait.reason, str) else wait.reason(threads)
                    who = f"block {machine.blocks[block]}, threads {Threads.of(threads.bits >> first)}"
                    yield f"{who} at {wait.site} wait for {reason}"

    shown = list(islice(lines(), _WAITS_SHOWN + 1))
    return "; ".join([*shown[:_WAITS_SHOWN], *["and others"] * (len(shown) > _WAITS_SHOWN)])
