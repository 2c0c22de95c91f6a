"""Where each variable needs its register."""

from typing import NamedTuple

from sass2mlir.codegen.allocation.operands import demands_of
from sass2mlir.codegen.allocation.points import block_points, points, read_point
from sass2mlir.codegen.allocation.variables import Variable, Variables
from sass2mlir.codegen.allocation.wgmma import wgmma_spans
from sass2mlir.codegen.blocks import predecessors_of
from sass2mlir.isa.registers import File
from sass2mlir.kernel.intent import Intent


class Lives(NamedTuple):
    """By block, the variables that are live as it begins and as it ends."""

    entering: list[set[Variable]]
    leaving: list[set[Variable]]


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
    for step, where in wgmma_spans(intent):
        for variable in {of[value] for value in step.inputs + step.results}:
            if variables.group_of[variable].file is File.R:
                ranges[variable] |= where
    return ranges
