"""The order that one block's instructions must keep, and how long each should wait for those before it."""

from collections.abc import Sequence

from sass2mlir.codegen.fixtures import is_unmodelled, profiles_in
from sass2mlir.codegen.machine import latencies_of, pipe_of
from sass2mlir.isa.control import Control
from sass2mlir.isa.registers import STACK_POINTER
from sass2mlir.isa.timing.distances import least_distance
from sass2mlir.isa.timing.gaps import is_landmark, may_overtake, only_reads
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.gatherings import gathered_registers
from sass2mlir.kernel.intent import Step
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.named import named_reads


class Graph:
    """Nodes are numbered as the steps stand now, so every edge leads to a higher number.

    `names` gives each SSA value the place that it occupies: its register, or a variable if it may yet be
    renamed. Memory accesses keep their order but for weak loads, and nothing passes what `is_fence`.
    """

    def __init__(
        self, source: Kernel, steps: Sequence[Step], names: Sequence[int], caution: float = 1
    ) -> None:
        """`caution` scales the latencies that vary."""
        self.steps, self.names, self._caution = steps, names, caution
        self.profiles = profiles_in(steps)
        self.pipes = [pipe_of(step.operation) for step in steps]
        self.before: list[dict[int, int]] = [{} for _ in steps]  # each with the cycles between the two
        self.after: list[dict[int, int]] = [{} for _ in steps]
        self._link_places()
        self._link_landmarks()
        self._link_fences(source)

    def __len__(self) -> int:
        return len(self.steps)

    def latency(self, node: int, *, of_result: bool) -> int:
        """Of an instruction whose latency varies; 1 for any other."""
        if not self.profiles[node].unit.variable:
            return 1
        return max(round(self._caution * latencies_of(self.steps[node].operation)[of_result]), 1)

    def _link(self, first: int, second: int, cycles: int) -> None:
        if first != second and cycles > self.before[second].get(first, 0):
            self.before[second][first] = self.after[first][second] = cycles

    def _link_places(self) -> None:
        names, profiles = self.names, self.profiles
        writers: dict[int, int] = {}
        readers: dict[int, list[int]] = {}
        for node, step in enumerate(self.steps):
            linking: dict[int, int] = {}  # by producer: the registers through which this depends on it
            for value, register in zip(step.inputs, step.operation.effects.reads, strict=True):
                if (first := writers.get(names[value])) is not None:
                    linking[first] = linking.get(first, 0) | 1 << register
                readers.setdefault(names[value], []).append(node)
            for value, register in zip(step.results, step.operation.effects.writes, strict=True):
                if (first := writers.get(names[value])) is not None:
                    linking[first] = linking.get(first, 0) | 1 << register
                for first in readers.pop(names[value], ()):
                    self._link(first, node, self.latency(first, of_result=False))
                writers[names[value]] = node
            for first, registers in linking.items():
                fixed = least_distance(profiles[first], profiles[node], registers)
                self._link(first, node, max(fixed, self.latency(first, of_result=True)))

    def _link_landmarks(self) -> None:
        last = queued = None  # the latest that nothing may pass, and the latest that only some loads may
        reads: list[int] = []  # since `last`
        for node, step in enumerate(self.steps):
            if not is_landmark(self.profiles[node]):
                continue
            self._follow(node, last)
            if not only_reads(step.operation):
                self._follow(node, *reads)
                last, reads = node, []
                continue
            reads.append(node)
            if not may_overtake(step.operation):
                self._follow(node, queued)
                queued = node

    def _link_fences(self, source: Kernel) -> None:
        fence = None
        for node, step in enumerate(self.steps):
            self._follow(node, fence)
            if is_fence(source, step):
                self._follow(node, *range(fence or 0, node))
                fence = node

    def _follow(self, node: int, *earlier: int | None) -> None:
        for first in earlier:
            if first is not None:
                self._link(first, node, 1)


def is_fence(source: Kernel, step: Step) -> bool:
    operation = step.operation
    control = Control() if step.origin is None else source.instructions[step.origin].control
    return (
        is_unmodelled(operation, control)
        or Trait.JUMPS in traits_of(operation)
        or STACK_POINTER in operation.effects.writes  # the machine may use the stack at any time
        or step.origin in source.analysis(named_reads)
        or step.origin in source.analysis(gathered_registers)
    )
