"""Run what a sidecar has made of some launches, resets included."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from sass2mlir.binary.cubin import Cubin
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.contents import initial_contents
from sass2mlir.launch.model import Buffer, Launch, buffers_of
from sass2mlir.launch.sidecar.mapping import Step
from sass2mlir.machine.emulate import emulate
from sass2mlir.machine.grid import Grid
from sass2mlir.machine.module import region_of


def emulate_steps(
    cubin: Cubin,
    sources: Sequence[Launch],
    steps: Sequence[Step],
    contents: Mapping[str, Array] | None = None,
    readings: Sequence[Buffer] = (),
    **options: Any,
) -> dict[Buffer, Array]:
    """The buffers of the source launches afterwards, and the readings. The rest is as for `emulate`."""
    launches, given = [step.launch for step in steps], contents or {}
    if launches == list(sources) and not any(step.resets for step in steps):
        return emulate(cubin, launches, given, **options).buffers
    # The new launches may mention a buffer in another order, or not at all.
    wanted = (*buffers_of(sources), *readings)
    arrays = {b.name: given[b.name].copy() if b.name in given else initial_contents(b) for b in wanted}
    known = {**given, **arrays}  # a workspace may be given too
    passed = {b.name: known[b.name] for b in buffers_of(launches) if b.name in known}
    elsewhere = {name: array for name, array in arrays.items() if name not in passed}
    outcome = emulate(cubin, launches, passed, launching=partial(_reset, iter(steps), elsewhere), **options)
    return {b: outcome[b.name] if b.name in passed else arrays[b.name] for b in wanted}


def _reset(steps: Iterator[Step], elsewhere: dict[str, Array], grid: Grid) -> None:
    memory = grid.module.memory
    for (buffer, start), size, byte in next(steps).resets:
        if buffer.name in elsewhere:
            elsewhere[buffer.name].view(np.uint8)[start : start + size] = byte
        elif region_of(buffer) in memory.regions:
            memory.contents(region_of(buffer))[start : start + size] = byte
