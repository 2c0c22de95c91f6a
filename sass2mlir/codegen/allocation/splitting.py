"""A wide load's last live words keep the whole tuple from the next load. Copies of those words free it."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sass2mlir.codegen.allocation.operands import demands_of
from sass2mlir.codegen.allocation.variables import Variables
from sass2mlir.codegen.blocks import with_steps
from sass2mlir.isa import text
from sass2mlir.isa.registers import NAME_OF, File
from sass2mlir.kernel.intent import Intent, Step, Value

_MOST_EVACUATED = 32


class _Load(NamedTuple):
    """An instruction whose wide result is read only word by word, and only in its block."""

    at: int
    ends: list[tuple[int, Value]]  # each word with its last read, the earliest first


def with_more_copies(intent: Intent, variables: Variables) -> Iterator[Intent]:
    """The intent with one tuple freed where the most are open, then with twice as many each time."""
    loads = list(_loads(intent, variables))
    open_at = Counter(index for load in loads for index in range(load.at, load.ends[-1][0]))
    due: dict[int, list[Value]] = defaultdict(list)  # by the step that the copies follow
    for count in range(1, _MOST_EVACUATED + 1):
        crowded = (_evacuable(loads, index) for index, _ in open_at.most_common())
        if (found := next(filter(None, crowded), None)) is None:
            break
        load, words = found
        after = load.ends[-words - 1][0]
        due[after] += [value for _, value in load.ends[-words:]]
        loads.remove(load)
        open_at.subtract(range(after, load.ends[-1][0]))
        if count.bit_count() == 1:
            yield _copied(intent, due)


def _evacuable(loads: list[_Load], index: int) -> tuple[_Load, int] | None:
    """Of the tuples that are partly dead at an index, the one with the fewest words left, and how many."""
    left = [(load, sum(end > index for end, _ in load.ends)) for load in loads if load.at <= index]
    partly = [(load, words) for load, words in left if 0 < words < len(load.ends)]
    return min(partly, key=lambda each: (each[1], -each[0].ends[-1][0]), default=None)


def _loads(intent: Intent, variables: Variables) -> Iterator[_Load]:
    uses: dict[Value, list[int]] = defaultdict(list)
    bound = {value for block in intent.blocks for edge in block.edges for value in edge.values}
    for index, step in enumerate(intent.steps):
        bound.update(step.olds)
        for value in step.inputs:
            uses[value].append(index)
        for run, _ in demands_of(step.operation).tuples:
            bound.update(step.inputs[run.start : run.stop])
    for block in intent.blocks:
        for index in range(block.start, block.end):
            results = intent.steps[index].results
            if len(results) < 2 or not bound.isdisjoint(results):
                continue
            group = variables.group_of[variables.of[results[0]]]
            is_local = all(index < use < block.end for value in results for use in uses[value])
            if group.file is File.R and not group.is_fixed and group.width == len(results) and is_local:
                yield _Load(index, sorted((max([index, *uses[value]]), value) for value in results))


def _copied(intent: Intent, due: Mapping[int, list[Value]]) -> Intent:
    registers = list(intent.registers)
    copies: dict[Value, Value] = {}
    listings: list[list[Step]] = [[] for _ in intent.blocks]
    for block, steps in zip(intent.blocks, listings, strict=True):
        for index in range(block.start, block.end):
            step = intent.steps[index]
            steps.append(step._replace(inputs=tuple([copies.get(value, value) for value in step.inputs])))
            for value in due.get(index, ()):
                copies[value], name = len(registers), NAME_OF[registers[value]]
                registers.append(registers[value])  # until it is allocated
                steps.append(Step.inserted(text.parse(f"MOV {name}, {name}"), (value,), (copies[value],)))
    return dataclasses.replace(with_steps(intent, listings), registers=tuple(registers))
