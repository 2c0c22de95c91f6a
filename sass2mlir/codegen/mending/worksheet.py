"""An intent while its control codes are worked out: what the edit changed, and how its steps connect."""

import bisect
from collections.abc import Sequence
from typing import Any

from sass2mlir.codegen.fixtures import profiles_in
from sass2mlir.isa.control import Control
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.intent import Intent, Step
from sass2mlir.kernel.model import Instruction, Kernel

_REACH = 8  # steps on each side of an edit that are timed afresh: more than an arithmetic latency spans


class Worksheet:
    def __init__(self, source: Kernel, intent: Intent) -> None:
        self.source, self.steps = source, intent.steps
        self.profiles = profiles_in(self.steps)
        self.spans = [range(block.start, block.end) for block in intent.blocks if block.start < block.end]
        self._link(intent)
        originals = [None if step.origin is None else source.instructions[step.origin] for step in self.steps]
        self.controls = list(map(_first_guess, self.steps, originals))
        # Steps whose control was set on purpose.
        self.frozen = {index for index, step in enumerate(self.steps) if _is_explicit(step, originals[index])}
        # From a source instruction to its step, for the most steps that are still in the source's order.
        self.anchors = _longest_increasing([step.origin for step in self.steps])
        anchored = set(self.anchors.values())
        # Steps that are inserted, edited or moved.
        self.new = [i for i, step in enumerate(self.steps) if step.control is None or i not in anchored]
        flow = source.analysis(control_flow)
        reachable = set(flow.order)
        # Source instructions that are deleted or moved.
        self.vacated = [
            origin
            for origin, block in enumerate(flow.block_of)
            if origin not in self.anchors and block in reachable
        ]
        self._anchor_origins = sorted(self.anchors)
        self.retimed = self._around([*self.new, *map(self._scar, self.vacated)])

    def before(self, index: int) -> Sequence[int]:
        return self._predecessors.get(index, (index - 1,))

    def after(self, index: int) -> Sequence[int]:
        return self._successors.get(index, (index + 1,))

    def change(self, index: int, **fields: Any) -> None:
        if index not in self.frozen:
            self.controls[index] = self.controls[index]._replace(**fields)

    def add_wait(self, index: int, scoreboards: int) -> None:
        self.change(index, wait=self.controls[index].wait | scoreboards)

    def heir(self, origin: int) -> int | None:
        """The first step that stayed in place after a source instruction."""
        place = bisect.bisect(self._anchor_origins, origin)
        return self.anchors[self._anchor_origins[place]] if place < len(self._anchor_origins) else None

    def _scar(self, origin: int) -> int:
        """A step beside the place that a source instruction left, in the same block if any is left there."""
        block_of = self.source.analysis(control_flow).block_of
        place = bisect.bisect(self._anchor_origins, origin)
        sides = self._anchor_origins[max(place - 1, 0) : place + 1]
        sides = [side for side in sides if block_of[side] == block_of[origin]] or sides
        return self.anchors[sides[-1]] if sides else 0

    def _around(self, places: list[int]) -> set[int]:
        starts = [span.start for span in self.spans]
        near: set[int] = set()
        for place in places:
            span = self.spans[bisect.bisect(starts, place) - 1]
            near.update(range(max(span.start, place - _REACH), min(span.stop, place + _REACH + 1)))
        return near

    def _link(self, intent: Intent) -> None:
        self._successors: dict[int, list[int]] = {}
        self._predecessors: dict[int, list[int]] = {span.start: [] for span in self.spans}
        for block in intent.blocks:
            if block.start == block.end:
                continue
            # An empty block stands for the blocks that it leads to.
            targets = [edge.block for edge in block.edges]
            starts = []
            for number in targets:
                target = intent.blocks[number]
                if target.start < target.end:
                    starts.append(target.start)
                else:
                    targets += [edge.block for edge in target.edges if edge.block not in targets]
            self._successors[block.end - 1] = starts
            for start in starts:
                self._predecessors[start].append(block.end - 1)


def _is_explicit(step: Step, original: Instruction | None) -> bool:
    return step.control is not None and (original is None or (step.operation, step.control) != original[:2])


def _first_guess(step: Step, original: Instruction | None) -> Control:
    """An edited step starts from its origin's waits, which may serve the instructions after it as well."""
    if step.control is not None:
        return step.control
    return original.control._replace(reuse=0) if original else Control(yields=False)


def _longest_increasing(origins: list[int | None]) -> dict[int, int]:
    """The longest run of steps with increasing origins, by patience sorting."""
    tops: list[int] = []  # for each length, the least origin that ends such a run
    ends: list[int] = []  # and its step
    previous: dict[int, tuple[int, int]] = {}
    for index, origin in enumerate(origins):
        if origin is not None:
            length = bisect.bisect_left(tops, origin)
            previous[index] = origin, ends[length - 1] if length else -1
            tops[length : length + 1], ends[length : length + 1] = [origin], [index]
    anchors = {}
    index = ends[-1] if ends else -1
    while index >= 0:
        origin, earlier = previous[index]
        anchors[origin], index = index, earlier
    return anchors
