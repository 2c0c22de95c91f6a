"""A capture as launch files, each beside its cubin.

A launch file goes with one cubin and holds only kernels. So a new one starts wherever the cubin changes or
another node comes between, with the buffers as the nodes before it have left them.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import Fill, Launch
from sass2mlir.launch.writing import with_buffers, write_launches
from sass2mlir.runtime.capturing import stepping
from sass2mlir.runtime.capturing.allocations import Allocation
from sass2mlir.runtime.capturing.arguments import launch_of
from sass2mlir.runtime.capturing.buffers import Buffers
from sass2mlir.runtime.capturing.folder import Folder
from sass2mlir.runtime.capturing.graph import Node, destination_of
from sass2mlir.runtime.capturing.kernel import CapturedKernel
from sass2mlir.runtime.driver import Handle


@dataclass(frozen=True, slots=True)
class Saved:
    launch_file: Path
    cubin: Path | None  # None if it was not found
    kernels: tuple[CapturedKernel, ...]


def save(
    graph: Handle,
    nodes: Sequence[Node],
    kernels: Sequence[CapturedKernel],
    buffers: Buffers,
    path: Path,
    glob: str,
) -> tuple[Saved, ...]:
    stepping.require_steppable(nodes)
    placed = dict(zip((at for at, node in enumerate(nodes) if node.kind == "kernel"), kernels, strict=True))
    runs = _runs({at: kernel for at, kernel in placed.items() if fnmatchcase(kernel.name, glob)})
    if not runs:
        raise BadInputError(f"no captured kernel matches {glob!r}")
    last = runs[-1][-1]
    launches = {at: launch_of(kernel, buffers) for at, kernel in placed.items() if at <= last}
    folder, stepper, saved = Folder(path, len(kernels)), stepping.Stepper(graph, nodes), []
    with stepping.borrowing(_touched(nodes[:last], buffers)):
        for run in runs:
            # `--kernel` can make any symbol's first launch the first of all, so each has contents of its own.
            sources: dict[str, Fill | Path] = {}
            seen, listed = set(), []
            for at in run:
                stepper.run_until(at)
                for buffer in dict.fromkeys(launches[at].buffers):
                    if (launches[at].kernel, buffer.name) not in seen:
                        seen.add((launches[at].kernel, buffer.name))
                        data = stepping.read(buffers.allocations[buffer.name])
                        sources[buffer.name] = folder.put_buffer(buffer, data)
                running = [launches[other] for other in nodes[at].overlaps if other in launches]
                listed.append(_filled(launches[at], sources, running))
            own = tuple(placed[at] for at in run)
            saved.append(_write(folder, kernels.index(own[0]), own, listed))
    return tuple(saved)


def _runs(kernels: dict[int, CapturedKernel]) -> list[list[int]]:
    runs: list[list[int]] = []
    for at, kernel in kernels.items():
        if at - 1 in kernels and kernel.cubin is not None and kernel.cubin == kernels[at - 1].cubin:
            runs[-1].append(at)
        else:
            runs.append([at])
    return runs


def _touched(nodes: Sequence[Node], buffers: Buffers) -> set[Allocation]:
    written = (buffers.find(destination_of(node)) for node in nodes if node.kind in ("memset", "memcpy"))
    return {*buffers.allocations.values(), *filter(None, written)}


def _filled(launch: Launch, sources: dict[str, Fill | Path], running: list[Launch]) -> Launch:
    """Nothing says which of its buffers a kernel that is still running writes, so any may be."""
    shared = {buffer.name for other in running for buffer in other.buffers}
    return with_buffers(
        launch, lambda each: replace(each, source=sources[each.name], written_by_previous=each.name in shared)
    )


def _write(folder: Folder, number: int, kernels: tuple[CapturedKernel, ...], launches: list[Launch]) -> Saved:
    first = kernels[0]
    path, cubin = folder.launch_file(number, first.name), None
    if first.cubin is None:
        warnings.warn(f"{path} has no cubin beside it: {first.evidence}", stacklevel=4)
    else:
        cubin = path.with_suffix(".cubin")
        folder.put_cubin(cubin, first.cubin)
    write_launches(path, launches)
    return Saved(path, cubin, kernels)
