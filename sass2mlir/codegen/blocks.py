"""An intent block by block. Block 0 is the root, and block n + 1 is block n of the source's flow."""

import dataclasses
from collections.abc import Sequence
from itertools import accumulate

from sass2mlir.graphs import invert
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.intent import Intent, Step
from sass2mlir.kernel.loops import loop_depths
from sass2mlir.kernel.model import Kernel

_TRIPS = 8
_DEEPEST = 4


def steps_by_block(intent: Intent) -> list[Sequence[Step]]:
    return [intent.steps[block.start : block.end] for block in intent.blocks]


def with_steps(intent: Intent, listings: Sequence[Sequence[Step]]) -> Intent:
    """The intent with other steps in its blocks. Code positions stay with the blocks that they name."""
    starts = [0, *accumulate(map(len, listings))]
    now = {block.start: start for block, start in zip(intent.blocks, starts, strict=False)}
    ends = {block.end: end for block, end in zip(intent.blocks, starts[1:], strict=True)}
    steps = (step for listing in listings for step in listing)
    return dataclasses.replace(
        intent,
        steps=tuple(
            step if step.target is None else step._replace(target=now[step.target]) for step in steps
        ),
        blocks=tuple(
            block._replace(start=starts[number], end=starts[number + 1])
            for number, block in enumerate(intent.blocks)
        ),
        tables={ends[index + 1] - 1: tuple(map(now.__getitem__, to)) for index, to in intent.tables.items()},
        block_starts={origin: now[start] for origin, start in intent.block_starts.items()},
    )


def successors_of(intent: Intent) -> list[list[int]]:
    return [[edge.block for edge in block.edges] for block in intent.blocks]


def predecessors_of(intent: Intent) -> tuple[tuple[int, ...], ...]:
    return invert(successors_of(intent))


def reachable_blocks(source: Kernel) -> list[int]:
    """In reverse post-order, without the root."""
    return [number + 1 for number in source.analysis(control_flow).order]


def frequencies(source: Kernel) -> list[int]:
    """A guess at how often each block runs. Use as `source.analysis(frequencies)`."""
    depths, counts = source.analysis(loop_depths), [0] * (len(source.analysis(control_flow).blocks) + 1)
    for number in reachable_blocks(source):
        counts[number] = _TRIPS ** min(depths[number - 1], _DEEPEST)
    return counts
