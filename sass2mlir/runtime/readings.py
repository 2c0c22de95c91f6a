"""The readings of kernels with timers, and the table that `run` prints of them. It needs no driver."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sass2mlir.errors import BadInputError
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.model import Argument, Buffer, Element, Fill, Launch, buffers_of
from sass2mlir.launch.sidecar.mapping import Mapped, Recording
from sass2mlir.runtime.program import Program
from sass2mlir.runtime.summary import shortened, table

_WARP = 32
_COLUMNS = ("region", "warps", "passes", "a warp", "cycles a pass", "cycles a warp", "least", "most")
_EMULATED = "the emulator has no clock, so only passes are shown: run on a GPU for cycles"


def recorded(program: Program) -> tuple[Program, list[Recording]]:
    """Each launch with timers gets a buffer of its own, to be read back with those of the launch file."""
    taken = {buffer.name for buffer in buffers_of(program.launches)}
    groups, recordings = list[Mapped](), list[Recording]()
    for group in program.mapped:
        for recording in group.recordings:
            if (name := f"timers.{len(recordings)}") in taken:
                raise BadInputError(f"the launch file has a buffer {name!r}, and the readings need that name")
            own = Buffer(name, Element.U32, recording.buffer.size // Element.U32.size, Fill.ZERO)
            steps = (step._replace(launch=_given(step.launch, recording.buffer, own)) for step in group.steps)
            workspace = tuple(each for each in group.workspace if each != recording.buffer)
            group = replace(group, steps=tuple(steps), workspace=workspace)
            recordings.append(recording._replace(buffer=own))
        groups.append(group)
    readings = tuple(each.buffer for each in recordings)
    return replace(program, mapped=tuple(groups), readings=readings), recordings


def _given(launch: Launch, old: Buffer, new: Buffer) -> Launch:
    def changed(argument: Argument) -> Argument:
        pointers = (replace(each, buffer=new) if each.buffer == old else each for each in argument.pointers)
        return replace(argument, pointers=tuple(pointers))

    return replace(launch, arguments=tuple(map(changed, launch.arguments)))


def by_warp(recording: Recording, words: Array) -> Array:
    """By warp and region, the cycles and the passes. Each is that of the lane which has the most."""
    threads = math.prod(recording.launch.block)
    lanes = words.reshape(-1, threads, len(recording.regions), 2)
    warps: Array = np.maximum.reduceat(lanes, np.arange(0, threads, _WARP), axis=1)
    return warps.reshape(-1, len(recording.regions), 2)


def describe_readings(readings: Sequence[tuple[Recording, Array]], is_emulated: bool) -> str:
    shown = _COLUMNS.index("cycles a pass") if is_emulated else len(_COLUMNS)
    lines = []
    for recording, words in readings:
        launch, warps = recording.launch, by_warp(recording, words)
        shape = f"grid {list(launch.grid)}, block {list(launch.block)}"
        lines += ["", f"{recording.buffer.name}: {shortened(launch.kernel)}, {shape}"]
        lines.append(table([row[:shown] for row in (_COLUMNS, *_rows(recording.regions, warps))]))
    return "\n".join(lines + [_EMULATED] * is_emulated)


def _rows(regions: Sequence[str], warps: Array) -> Iterator[tuple[str, ...]]:
    for number, name in enumerate(regions):
        own = warps[:, number].astype(np.int64)
        cycles, passes = own[own.any(axis=1)].T
        if not len(cycles):
            yield name, "0", "0", *"-" * (len(_COLUMNS) - 3)
            continue
        yield (
            name,
            f"{len(cycles):,}",
            f"{passes.sum():,}",
            " to ".join(f"{each:,}" for each in sorted({passes.min(), passes.max()})),
            f"{cycles.sum() / passes.sum():,.1f}" if passes.any() else "-",
            f"{cycles.mean():,.1f}",
            f"{cycles.min():,}",
            f"{cycles.max():,}",
        )
