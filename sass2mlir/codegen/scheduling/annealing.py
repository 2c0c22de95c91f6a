"""Simulated annealing of the hot blocks against `ports`: small moves, swapped operands, and banks."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence

from sass2mlir.codegen.allocation.variables import Variable, Variables
from sass2mlir.codegen.blocks import frequencies, steps_by_block, with_steps
from sass2mlir.codegen.commutation import commuted
from sass2mlir.codegen.scheduling.graph import Graph
from sass2mlir.codegen.scheduling.ports import SLOTS, Ports, Reads
from sass2mlir.isa.codec import reuse_slots
from sass2mlir.isa.registers import FILE_OF, File
from sass2mlir.kernel.intent import Intent, Step
from sass2mlir.kernel.model import Kernel

_HOTTEST, _COOLEST = 0.3, 0.08  # temperatures, in cycles
_HOT_SHARE = 0.04  # of all the instructions that run
_LONGEST_MOVE = 4
_SHORT_LATENCY = 5  # `ports` sees the stalls of these
_MOST_READERS = 24  # a variable with more is tried that much less often, since each try costs more


class Annealer:
    def __init__(self, source: Kernel, intent: Intent, variables: Variables, names: Sequence[int]) -> None:
        self._intent, self._variables = intent, variables
        self.banks = [variables.home_of(variable) % 2 for variable in range(len(variables.group_of))]
        listings, counts = steps_by_block(intent), source.analysis(frequencies)
        least = _HOT_SHARE * sum(len(steps) * count for steps, count in zip(listings, counts, strict=True))
        self._blocks = {
            number: _Block(Graph(source, steps, names), variables, self.banks, counts[number])
            for number, steps in enumerate(listings)
            if len(steps) > 1 and len(steps) * counts[number] >= least
        }
        self._readers: dict[Variable, dict[_Block, list[int]]] = defaultdict(dict)
        for block in self._blocks.values():
            for node, reads in enumerate(block.ports.reads):
                for variable in {*reads.direct, *(name for _, name in reads.cached)}:
                    self._readers[variable].setdefault(block, []).append(node)

    def wishes(self) -> dict[Variable, int]:
        """The bank of each variable that can change its bank, and is read in a hot block."""
        return {variable: self.banks[variable] for variable in self._readers if self._may_flip(variable)}

    def result(self) -> Intent:
        listings = steps_by_block(self._intent)
        for number, block in self._blocks.items():
            listings[number] = [block.steps[node] for node in block.ports.order]
        return with_steps(self._intent, listings)

    def run(self, sweeps: int, chance: random.Random, *, may_move: bool) -> None:
        """A sweep tries one change for each instruction. The last two take no change for the worse."""
        sites = [(block, node) for block in self._blocks.values() for node in range(len(block.steps))]
        for sweep in range(sweeps):
            heat = _HOTTEST * (_COOLEST / _HOTTEST) ** (sweep / sweeps) if sweep < sweeps - 2 else 0
            for block, node in sites:
                tolerance, draw = 1e-9 - heat * math.log(1 - chance.random()), chance.random()
                if draw < 0.2:
                    block.try_swap(node, tolerance)
                elif may_move and draw < 0.65:
                    block.try_move(node, chance.choice((-1, 1)) * chance.randint(1, _LONGEST_MOVE), tolerance)
                elif cached := block.ports.reads[node].cached:
                    self._try_flip(chance.choice(cached)[1], tolerance * block.frequency, chance)

    def _may_flip(self, variable: Variable) -> bool:
        group = self._variables.group_of[variable]
        return not group.is_fixed and group.alignment == 1

    def _try_flip(self, variable: Variable, tolerance: float, chance: random.Random) -> None:
        readers = self._readers[variable]
        if not self._may_flip(variable) or chance.randrange(sum(map(len, readers.values()))) > _MOST_READERS:
            return
        self.banks[variable] ^= 1
        growth = sum(
            block.frequency * block.ports.revise(sorted([block.position[node] for node in nodes]))
            for block, nodes in readers.items()
        )
        if growth > tolerance:
            self.banks[variable] ^= 1
            for block in readers:
                block.ports.revert()


class _Block:
    def __init__(self, graph: Graph, variables: Variables, banks: Sequence[int], frequency: int) -> None:
        self._graph, self._variables, self.frequency = graph, variables, frequency
        self.steps, self.position = list(graph.steps), list(range(len(graph)))
        self.ports = Ports(list(map(self._reads, self.position, self.steps)), banks)
        self._spares = [
            (other, self._reads(node, other)) if (other := commuted(step)) else None
            for node, step in enumerate(self.steps)
        ]

    def try_swap(self, node: int, tolerance: float) -> None:
        if spare := self._spares[node]:
            present = self.steps[node], self.ports.reads[node]
            self.ports.reads[node] = spare[1]
            if self.ports.revise((self.position[node],)) > tolerance:
                self.ports.reads[node] = present[1]
                self.ports.revert()
            else:
                self.steps[node], self._spares[node] = spare[0], present

    def try_move(self, node: int, shift: int, tolerance: float) -> None:
        order, start = self.ports.order, self.position[node]
        if not self._may_move(node, start + shift):
            return
        span = range(min(start, start + shift), max(start, start + shift) + 1)
        order.insert(start + shift, order.pop(start))
        if self.ports.revise(span) > tolerance:
            order.insert(start, order.pop(start + shift))
            self.ports.revert()
        else:
            for position in span:
                self.position[order[position]] = position

    def _may_move(self, node: int, target: int) -> bool:
        """Only plain arithmetic moves, and never so as to eat into a longer latency."""
        graph, position = self._graph, self.position
        if not 0 <= target < len(position) or self._is_slow(node):
            return False
        if target < position[node]:
            return all(target > position[first] + self._room(first, node) for first in graph.before[node])
        return all(target < position[later] - self._room(node, later) for later in graph.after[node])

    def _room(self, first: int, second: int) -> int:
        cycles = self._graph.before[second][first]
        return min(cycles, second - first) - 1 if cycles > _SHORT_LATENCY else 0

    def _is_slow(self, node: int) -> bool:
        unit = self._graph.profiles[node].unit
        return unit.variable or unit.matrix

    def _reads(self, node: int, step: Step) -> Reads:
        of, effects, slots = self._variables.of, step.operation.effects, reuse_slots(step.operation)
        cached, direct, values = [], [], iter(step.inputs)
        for first, width, operand in effects.uses:
            names = [of[value] for _, value in zip(range(width), values, strict=False)]
            slot = slots[operand] if operand >= 0 and width <= 2 and not self._is_slow(node) else None
            if FILE_OF[first] is File.R and slot is not None and slot < SLOTS:
                cached += [(slot, name) for name in names]
            elif FILE_OF[first] is File.R:
                direct += names
        needs = {
            first: cycles for first, cycles in self._graph.before[node].items() if not self._is_slow(first)
        }
        return Reads(tuple(cached), tuple(direct), frozenset(of[value] for value in step.results), needs)
