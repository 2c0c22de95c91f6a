"""The entry points. Bad input is refused before the first profile is given."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sass2mlir.binary.cubin import Cubin
from sass2mlir.pipeline.selection import Selection
from sass2mlir.profile.building import Builder
from sass2mlir.profile.counting import count
from sass2mlir.profile.matching import Export, together
from sass2mlir.profile.model import KernelProfile
from sass2mlir.runtime.program import Program


def profile_code(selection: Selection) -> Iterator[KernelProfile]:
    """Static ones, made one at a time so that a library needs little memory."""
    for part in selection.parts:
        builder = Builder(part.cubin(), part.label)
        yield from map(builder.profile, part.functions())


def profile_export(selection: Selection, export: Export) -> list[KernelProfile]:
    """Of the kernels that the export has."""
    names = {choice.name for choice in selection.choices if export.may_have(choice.name)}
    parts = selection.only(names).parts
    kernels = [(part, function) for part in parts for function in part.functions()]
    builders = {part: Builder(part.cubin(), part.label) for part in parts}
    found = export.recordings([function for _, function in kernels])
    return [
        builders[part].profile(function, recording=together(recordings))
        for (part, function), recordings in zip(kernels, found, strict=True)
        if recordings
    ]


def profile_launches(
    program: Program, most_blocks: int | None, export: Export | None = None, **options: Any
) -> list[KernelProfile]:
    """One for each launch. Raises an EmulationError, and `options` are those of `emulate`.

    If the export has as many launches of a kernel, they pair up in order. Otherwise each gets their mean.
    """
    cubin, launched = Cubin.parse(program.image), [step.launch.kernel for step in program.steps]
    kernels = [each for each in cubin.functions if each.is_entry and each.name in launched]
    waiting = defaultdict(list)
    for kernel, found in zip(kernels, export.recordings(kernels) if export else (), strict=False):
        times = launched.count(kernel.name)
        waiting[kernel.name] = (
            [together([one]) for one in found] if len(found) == times else [together(found)] * times
        )
    builder = Builder(cubin)
    return [
        builder.profile(each.kernel, each, waiting[each.kernel.name].pop(0) if export else None)
        for each in count(cubin, program, most_blocks, **options)
    ]
