"""Running a cohort from one state to the next. Whatever interrupts a stretch, it can be run again."""

from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.outline import Outline
from sass2mlir.machine.errors import EmulationError, NoMeaningError
from sass2mlir.tiles.recovery.positions.cohort import OpaqueError, TripError
from sass2mlir.tiles.recovery.running.instructions import Instructions
from sass2mlir.tiles.recovery.running.machine import SymbolicMachine
from sass2mlir.tiles.recovery.running.setting import Setting
from sass2mlir.tiles.recovery.running.state import State, Trace

_STRETCH = 128  # steps: many for the cost of a copy of the state, and few to run again
_MAX_STEPS = 120_000  # in all cohorts together


class Runner:
    def __init__(self, setting: Setting) -> None:
        self._setting, self.trace = setting, Trace()
        self._instructions = Instructions(setting, self.trace)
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
                is_far = scheduler.address in self.loop_heads or state.steps >= start.steps + _STRETCH
                if is_far and scheduler.running == scheduler.live:
                    break
            else:
                if scheduler.live:
                    machine.refuse("its threads wait for one another for ever")
        except NoMeaningError:
            machine.refuse("an instruction is unexplained: no step of the program is made of its kind")
        except OpaqueError as error:
            machine.refuse(f"an instruction is unexplained: it needs the value of {error}")
        except EmulationError as error:
            machine.refuse(error.cause)
        if state.is_general and scheduler.live != start.live:
            raise TripError
        state.address, state.live = scheduler.address, scheduler.live
        return state

    def _step(self, machine: SymbolicMachine) -> bool:
        scheduler = machine.scheduler
        if self.trace.count > _MAX_STEPS:
            reason = f"it is not followed to its end in {_MAX_STEPS:,} steps: a loop resists induction"
            raise RefusalError(reason, scheduler.address - machine.grid.entry)
        self._instructions.enter(machine, scheduler.address, scheduler.running)
        self._instructions.perform(machine, scheduler.running)
        return scheduler.advance()
