"""The kernel's code, with probes on each way into and out of a region.

Probes on a way that falls through lie in line, where branches skip them. A branch that crosses a border goes
by a detour behind the code. Threads that part at a branch may wait long for their turn, so the clock is
read before the branch for the regions that they leave, and after it for those that they enter.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import Operation
from sass2mlir.kernel.gatherings import gatherings
from sass2mlir.kernel.intent import Intent, Step
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.references import references
from sass2mlir.kernel.transfers import RETURNING_WAYS, Way, goes_on, refusal
from sass2mlir.passes.carrying import instruction
from sass2mlir.passes.timers.probes import Code, Probes
from sass2mlir.passes.timers.regions import Region
from sass2mlir.passes.timers.spare import board_at

# An instruction has two labels: before the probes of the way that falls to it, and behind them.
_FRONT, _AT = "front", "at"
_JUMP = Control(5, False)


class Woven(NamedTuple):
    intent: Intent
    places: tuple[int, ...]  # of the source's instructions, but for the padding at its end


class _Crossing(NamedTuple):
    """The regions that a way leaves and enters, and where it leads. It is also the label of its detour."""

    left: frozenset[int]
    entered: frozenset[int]
    end: int | None  # None is the caller


def weave(kernel: Kernel, regions: Sequence[Region], probes: Probes, register_count: int) -> Woven:
    return _Weaver(kernel, regions, probes).finish(register_count)


class _Weaver:
    def __init__(self, kernel: Kernel, regions: Sequence[Region], probes: Probes) -> None:
        self._kernel, self._regions, self._probes = kernel, regions, probes
        self._outline, self._references = kernel.analysis(Outline), kernel.analysis(references)
        self._reached = {block for each in self._outline.routines for block in self._outline.body(each)}
        self._gathered = {index for stretch in kernel.analysis(gatherings).values() for index in stretch}
        self._lines: list[tuple[Operation, Control, int | None, Hashable]] = []
        self._labels: dict[Hashable, int] = {}
        self._detours: dict[_Crossing, None] = {}
        self._tables: dict[int, list[Hashable]] = {}

    def finish(self, register_count: int) -> Woven:
        operations, end = self._outline.operations, self._outline.spans[max(self._reached)][1]
        count = max(end, *(index + 1 for index, each in enumerate(operations) if each.opcode != "NOP"))
        places = [self._copy(index) for index in range(end)]
        self._add_detours()
        places += map(self._copy, range(end, count))
        labels = self._labels
        steps = tuple(
            Step(operation, control, None, origin, None if target is None else labels[target], (), (), ())
            for operation, control, origin, target in self._lines
        )
        tables = {at: tuple(labels[each] for each in table) for at, table in self._tables.items()}
        starts = {index: labels[_FRONT, index] for index in range(count)}
        return Woven(Intent(steps, (), (), tables, starts, register_count), tuple(places))

    def _copy(self, index: int) -> int:
        """Adds a source instruction behind its probes, and gives its new place."""
        operation, control, _ = self._kernel.instructions[index]
        start = self._labels[_FRONT, index] = len(self._lines)
        self._arrive(index)
        self._labels[_AT, index] = len(self._lines)
        self._add(self._probes.passing(n for n, region in enumerate(self._regions) if region.head == index))
        if operation.opcode == "EXIT" and self._outline.block_of[index] in self._reached:
            self._add(self._probes.closing(self._kernel.instructions[index], self._board(index)))
        elif self._is_parting(index):
            self._depart(index)
        if len(self._lines) > start:
            self._require_room(index)
        if table := self._references.tables.get(index):
            self._tables[len(self._lines)] = [self._way(index, each) for each in table]
        self._lines.append((operation, control, index, self._target(index)))
        return len(self._lines) - 1

    def _arrive(self, index: int) -> None:
        """The probes on the way from the instruction before, or from a caller."""
        block = self._outline.block_of[index]
        if index == 0:
            self._add(self._probes.opening())
        if block in self._outline.routines and self._outline.spans[block][0] == index:
            self._cross(self._crossing(None, index), is_read=False)
        elif block in self._reached and goes_on(self._outline.operations[index - 1]):
            self._cross(self._crossing(index - 1, index), is_read=self._is_parting(index - 1))

    def _board(self, exit: int) -> int:
        if (board := board_at(self._kernel, exit)) is None:
            raise refusal("every scoreboard may be busy at this exit, and storing the counts needs one", exit)
        return board

    def _waits_at(self, index: int | None) -> int:
        """What an exit and its probes wait for. The regions that end there are charged with it."""
        if index is None or self._outline.operations[index].opcode != "EXIT":
            return 0
        exit, *following = self._kernel.instructions[index : index + 2]
        early = following[0].control.wait & 1 << self._board(index) if goes_on(exit.operation) else 0
        return exit.control.wait | early

    def _depart(self, index: int) -> None:
        """The probes before a branch or a return."""
        outline, (_, control, _) = self._outline, self._kernel.instructions[index]
        transfer, inside = outline.transfers[index], self._inside(index)
        if transfer.way in RETURNING_WAYS:
            if inside and transfer.falls_through:
                raise refusal("a region ends at a return that has a condition", index)
            self._cross(self._crossing(index, None), is_read=False)
            return
        onward = [outline.spans[block][0] for block in outline.successors[outline.block_of[index]]]
        if any(inside - self._inside(each) for each in onward):
            self._add(self._probes.clock_before(control))

    def _is_parting(self, index: int) -> bool:
        """Whether threads may go elsewhere from here, and not come back as from a call."""
        transfer = self._outline.transfers.get(index)
        is_call = self._outline.block_of[index] in self._outline.callees
        return transfer is not None and transfer.way not in (Way.NAMES, Way.OUTSIDE) and not is_call

    def _target(self, index: int) -> Hashable:
        """A return address or a BSSY names the place right behind its call or BSYNC, so before any probe."""
        if (target := self._references.targets.get(index)) is None:
            return None
        return self._way(index, target) if self._is_parting(index) else (_FRONT, target)

    def _way(self, start: int, end: int) -> Hashable:
        crossing = self._crossing(start, end)
        if not (crossing.left or crossing.entered) or self._outline.block_of[start] not in self._reached:
            return _AT, end
        self._detours[crossing] = None
        return crossing

    def _crossing(self, start: int | None, end: int | None) -> _Crossing:
        before, after = self._inside(start), self._inside(end)
        return _Crossing(before - after, after - before, end)

    def _inside(self, index: int | None) -> frozenset[int]:
        return frozenset(n for n, region in enumerate(self._regions) if index in region.members)

    def _cross(self, crossing: _Crossing, is_read: bool) -> None:
        """`is_read` if a branch has just been passed, before which the clock was read."""
        left, entered, end = crossing
        if left and not is_read:
            self._add(self._probes.clock(self._waits_at(end)))
        self._add(self._probes.leaving(left))
        if entered and (is_read or not left):
            self._add(self._probes.clock())
        self._add(self._probes.entering(entered))

    def _add_detours(self) -> None:
        for crossing in self._detours:
            self._labels[crossing] = len(self._lines)
            self._cross(crossing, is_read=True)
            self._lines.append((instruction("BRA 0x0"), _JUMP, None, (_AT, crossing.end)))

    def _add(self, code: Code) -> None:
        self._lines += ((operation, control, None, None) for operation, control in code)

    def _require_room(self, index: int) -> None:
        before = self._kernel.instructions[index - 1].control
        if index in self._gathered:
            raise refusal("a region begins or ends between WARPSYNC.COLLECTIVE and ENDCOLLECTIVE", index)
        if index and before.yields and before.reuse:
            raise refusal(
                "a region begins or ends between instructions that issue as a group", index - 1, index
            )
