"""Orders a kernel's blocks as if its general registers were yet to be allocated."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from sass2mlir.codegen.allocation.ranges import Lives
from sass2mlir.codegen.allocation.variables import Variable, Variables
from sass2mlir.codegen.blocks import frequencies, steps_by_block, with_steps
from sass2mlir.codegen.machine import latencies_of
from sass2mlir.codegen.scheduling.graph import Graph
from sass2mlir.codegen.scheduling.issue import deadlines_of, issue_times, times_in_order
from sass2mlir.codegen.scheduling.pressure import Gate, Pressure
from sass2mlir.isa.registers import FILE_OF, STACK_POINTER, File
from sass2mlir.isa.timing.profile import profile_of
from sass2mlir.kernel.intent import Intent, Step
from sass2mlir.kernel.model import Kernel

FIRST_VARIABLE = len(FILE_OF)  # names below this are registers


class Aims(NamedTuple):
    hides_latency: bool = True  # otherwise a block is reordered only to fit the limit
    caution: float = 1  # scales the latencies that vary
    reach: int = 30  # cycles by which an instruction that takes a register may be early
    noise: float = 0  # cycles by which each deadline is blurred


class Planner:
    def __init__(
        self, source: Kernel, intent: Intent, variables: Variables, lives: Lives, aims: Aims
    ) -> None:
        self._source, self._intent, self._variables, self._lives = source, intent, variables, lives
        self._aims = aims
        self.names = [self._name(variable) for variable in variables.of]  # by value
        self._slow: dict[int, int] = {}  # the names that an instruction of varying latency writes
        for step in intent.steps:
            if (profile := profile_of(step.operation)) and profile.unit.variable:
                cycles = round(aims.caution * latencies_of(step.operation)[1])
                self._slow |= {self.names[value]: cycles for value in step.results}
        self._pressures = {
            number: self._pressure(number, steps)
            for number, steps in enumerate(steps_by_block(intent))
            if len(steps) > 1 and source.analysis(frequencies)[number]
        }

    def plan(self, limit: int, chance: random.Random) -> Intent:
        """Aims at `limit` general registers in use at once, R1 aside."""
        listings = steps_by_block(self._intent)
        for number, pressure in self._pressures.items():
            listings[number] = [listings[number][node] for node in self._order(pressure, limit, chance)]
        return with_steps(self._intent, listings)

    def _name(self, variable: Variable) -> int:
        group = self._variables.group_of[variable]
        is_free = group.file is File.R and not group.is_fixed
        return FIRST_VARIABLE + variable if is_free else self._variables.home_of(variable)

    def _pressure(self, number: int, steps: Sequence[Step]) -> Pressure:
        graph = Graph(self._source, steps, self.names, self._aims.caution)
        entering, leaving = (set(map(self._name, live[number])) for live in self._lives)
        return Pressure(graph, entering, leaving, _is_general)

    def _order(self, pressure: Pressure, limit: int, chance: random.Random) -> Sequence[int]:
        graph, aims = pressure.graph, self._aims
        present: Sequence[int] = range(len(graph))
        peak = max(pressure.profile(present))
        if peak <= limit and not aims.hides_latency:
            return present
        release, lead = self._borders(graph)
        best, span = present, max(times_in_order(graph, present, release)) if peak <= limit else None
        rank = present
        for _ in range(2):  # the second round starts from what the first has learned
            deadlines = [due + chance.gauss(0, aims.noise) for due in deadlines_of(graph, rank, lead)]
            gate = Gate(pressure, self._fallback(pressure, deadlines, limit), limit)
            rank = times = issue_times(graph, deadlines, release, gate, aims.reach)
            if span is None or max(times) < span:
                best, span = sorted(present, key=times.__getitem__), max(times)
        return best

    @staticmethod
    def _fallback(pressure: Pressure, deadlines: list[float], limit: int) -> Sequence[int]:
        present = range(len(deadlines))
        orders = (
            pressure.thrifty(sorted(present, key=deadlines.__getitem__)),
            pressure.thrifty(present),
            present,
        )
        return min(orders, key=lambda order: max(limit, *pressure.profile(order)))

    def _borders(self, graph: Graph) -> tuple[list[int], list[int]]:
        """Loads that are in flight between blocks get as long as they had, up to their latency.

        By node: the earliest that it should issue, and the fewest cycles before the end of the block.
        """
        nodes = range(len(graph))
        times = times_in_order(graph, nodes, [0] * len(graph))
        release, lead = [0] * len(graph), [0] * len(graph)
        arrivals: dict[int, int] = {}
        for node, step in enumerate(graph.steps):
            waits = step.origin is not None and self._source.instructions[step.origin].control.wait
            for name in (self.names[value] for value in step.inputs + step.olds):
                arrival = min(times[node], self._slow.get(name, 0)) if waits else 0
                release[node] = max(release[node], arrivals.setdefault(name, arrival))
            arrivals |= {self.names[value]: 0 for value in step.results}
            if step.results:
                lead[node] = min(graph.latency(node, of_result=True) - 1, times[-1] - times[node])
        return release, lead


def _is_general(name: int) -> bool:
    return name >= FIRST_VARIABLE or (FILE_OF[name] is File.R and name != STACK_POINTER)
