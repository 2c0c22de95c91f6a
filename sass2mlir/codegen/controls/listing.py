"""The instructions whose control codes are being worked out, and what is kept of the source's."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from sass2mlir.codegen.blocks import (
    frequencies,
    predecessors_of,
    reachable_blocks,
    steps_by_block,
    successors_of,
    with_steps,
)
from sass2mlir.codegen.fixtures import is_filler, is_unmodelled, profiles_in, require_control_given
from sass2mlir.codegen.reuse import next_readers
from sass2mlir.isa.control import Control
from sass2mlir.isa.registers import ALL_REGISTERS
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.intent import Intent
from sass2mlir.kernel.model import Kernel


class Style(NamedTuple):
    is_serial: bool = False  # each instruction finishes before the next issues
    patience: int = 3  # the shortest stall on which arithmetic yields
    paces: bool = True  # arithmetic stalls until its pipe is free, although the hardware would wait by itself


class Listing:
    def __init__(self, source: Kernel, intent: Intent) -> None:
        self.source, self.order = source, reachable_blocks(source)
        self.frequencies = source.analysis(frequencies)
        kept = [
            [step for step in steps if not (runs and is_filler(source, step))]
            for steps, runs in zip(steps_by_block(intent), self.frequencies, strict=True)
        ]
        self.intent = intent = with_steps(intent, kept)
        self.operations = [step.operation for step in intent.steps]
        self.profiles = profiles_in(intent.steps)
        self.spans = [range(block.start, block.end) for block in intent.blocks]
        for number in source.analysis(control_flow).escapes:  # a caller out of view may use any register
            last = self.spans[number + 1][-1]
            self.profiles[last] = self.profiles[last]._replace(writes=ALL_REGISTERS)
        self.block_of = [number for number, span in enumerate(self.spans) for _ in span]
        self.successors, self.predecessors = successors_of(intent), predecessors_of(intent)
        self.next_readers = [
            readers
            for span in self.spans
            for readers in next_readers(self.operations[span.start : span.stop], span.start)
        ]
        self.inherited = list(map(self._inherited, range(len(intent.steps))))
        self.is_unmodelled = list(map(is_unmodelled, self.operations, self.inherited))
        self.controls = self.inherited.copy()
        for index in self.indices():
            self.change(index, write_scoreboard=None, read_scoreboard=None, wait=0)

    def indices(self) -> Iterator[int]:
        """Of the reachable instructions, in layout order."""
        return (index for number in sorted(self.order) for index in self.spans[number])

    def has_matrices(self, number: int) -> bool:
        """There a warp does best to keep going: with yields and pacing, FlashAttention-2 loses 6%."""
        return any(self.profiles[index].unit.matrix for index in self.spans[number])

    def change(self, index: int, **fields: Any) -> None:
        self.controls[index] = self.controls[index]._replace(**fields)

    def flow(self, through: Callable[[int, int], int]) -> dict[int, int]:
        """The mask that enters each block. It starts empty, `through` crosses a block, and paths unite."""
        entering = dict.fromkeys(self.order, 0)
        stale = set(entering)
        while stale:
            for number in self.order:
                if number in stale:
                    stale.remove(number)
                    leaving = through(number, entering[number])
                    for successor in self.successors[number]:
                        if leaving & ~entering[successor]:
                            entering[successor] |= leaving
                            stale.add(successor)
        return entering

    def _inherited(self, index: int) -> Control:
        step = self.intent.steps[index]
        if step.origin is not None:
            return self.source.instructions[step.origin].control
        require_control_given(step, self.profiles[index])
        return step.control or Control()
