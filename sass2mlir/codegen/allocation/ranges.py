"""Where each variable needs its register, as a mask of points.

A block has a point where it begins and one where it ends. An instruction has one where it reads and one where
it writes, so a result may take the register of a source that ends there.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.codegen.allocation.operands import demands_of
from sass2mlir.codegen.allocation.variables import Variable, Variables
from sass2mlir.codegen.blocks import predecessors_of
from sass2mlir.isa.control import Control
from sass2mlir.isa.registers import File
from sass2mlir.isa.timing.counters import GROUPS, counted_wait, signals
from sass2mlir.kernel.intent import Intent, Step

_MOST_GROUPS = 8  # WARPGROUP.DEPBAR can leave at most seven in flight


class Lives(NamedTuple):
    """By block, the variables that are live as it begins and as it ends."""

    entering: list[set[Variable]]
    leaving: list[set[Variable]]


def points(first: int, last: int) -> int:
    return (2 << last) - (1 << first)


def read_point(number: int, index: int) -> int:
    """Of step `index`, in block `number`. The write point is the next."""
    return 2 * (index + number) + 1


def block_points(intent: Intent, number: int) -> tuple[int, int]:
    block = intent.blocks[number]
    return read_point(number, block.start) - 1, read_point(number, block.end)


def lives_of(intent: Intent, variables: Variables) -> Lives:
    of, predecessors = variables.of, predecessors_of(intent)
    leaving = [{of[value] for edge in block.edges for value in edge.values} for block in intent.blocks]
    entering, written = [], []
    for block, passed in zip(intent.blocks, leaving, strict=True):
        exposed, results = set[Variable](), set[Variable]()
        for step in intent.steps[block.start : block.end]:
            exposed.update([of[value] for value in step.inputs + step.olds if of[value] not in results])
            results.update([of[value] for value in step.results])
        entering.append(exposed | (passed - results))
        written.append(results)
    pending = [(number, set(live)) for number, live in enumerate(entering)]
    while pending:
        number, live = pending.pop()
        for earlier in predecessors[number]:
            new = live - leaving[earlier]
            leaving[earlier] |= new
            if new := new - written[earlier] - entering[earlier]:
                entering[earlier] |= new
                pending.append((earlier, new))
    return Lives(entering, leaving)


def live_ranges(intent: Intent, variables: Variables, lives: Lives) -> list[int]:
    of, ranges = variables.of, [0] * len(variables.group_of)
    for number, block in enumerate(intent.blocks):
        first, last = block_points(intent, number)
        ends = dict.fromkeys(lives.leaving[number], last)
        for index in reversed(range(block.start, block.end)):
            step, reading = intent.steps[index], read_point(number, index)
            for value in step.results:
                ranges[of[value]] |= points(reading + 1, ends.pop(of[value], reading + 1))
            for place in demands_of(step.operation).clobbered:
                ends.setdefault(of[step.inputs[place]], reading + 1)
            for value in step.inputs + step.olds:
                ends.setdefault(of[value], reading)
        for variable, end in ends.items():
            ranges[variable] |= points(first, end)
    for variable, first, last in _held_by_wgmma(intent, variables):
        ranges[variable] |= points(first, last)
    return ranges


def _held_by_wgmma(intent: Intent, variables: Variables) -> Iterator[tuple[Variable, int, int]]:
    """No scoreboard can wait for a wgmma, so its registers stay taken until its group is retired."""
    for number, block in enumerate(intent.blocks):
        for index in range(block.start, block.end):
            step = intent.steps[index]
            if step.operation.opcode.endswith("GMMA"):
                held = {variables.of[value] for value in step.inputs + step.results}
                general = [variable for variable in held if variables.group_of[variable].file is File.R]
                for first, last in _flight(intent, number, index):
                    yield from ((variable, first, last) for variable in general)


def _flight(intent: Intent, number: int, index: int) -> Iterator[tuple[int, int]]:
    """The stretches of points from a wgmma to the waits that retire it."""
    pending, seen = [(number, index, 0)], set[tuple[int, int, int]]()
    while pending:
        number, start, commits = pending.pop()
        block, first, last = (
            intent.blocks[number],
            read_point(number, start) - 1,
            block_points(intent, number)[1],
        )
        for index in range(start, block.end):
            if _retires(intent.steps[index], commits):
                yield first, read_point(number, index)
                break
            commits = min(commits + _commits(intent.steps[index]), _MOST_GROUPS)
        else:
            yield first, last
            onward = {(edge.block, intent.blocks[edge.block].start, commits) for edge in block.edges} - seen
            seen |= onward
            pending += sorted(onward)


def _commits(step: Step) -> bool:
    operation = step.operation
    return operation.opcode.endswith("GMMA") and bool(signals(operation, Control())[1] >> GROUPS)


def _retires(step: Step, commits: int) -> bool:
    wait = counted_wait(step.operation) if step.operation.opcode == "WARPGROUP" else None
    return wait is not None and not step.operation.guarded and commits > wait.allowed
