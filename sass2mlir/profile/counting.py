"""Executed counts, from watching the emulator."""

import contextlib
import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.function import Function
from sass2mlir.launch.model import Dimensions, buffers_of
from sass2mlir.machine.errors import EmulationError, NoMeaningError
from sass2mlir.machine.grid import Grid
from sass2mlir.machine.memory import Space
from sass2mlir.machine.observer import Observer
from sass2mlir.machine.site import Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.steps import emulate_steps
from sass2mlir.machine.threads import WARP, Threads
from sass2mlir.profile.accesses import Meter, meter_of
from sass2mlir.profile.model import Counts, Run, Traffic
from sass2mlir.profile.sampling import sample
from sass2mlir.profile.totals import scaled, summed_traffic
from sass2mlir.runtime.program import Program


class Execution(NamedTuple):
    """One launch, scaled to its whole grid."""

    kernel: Function
    run: Run
    counts: dict[Function, dict[int, Counts]]  # by offset, for the functions that ran


@dataclass(slots=True)
class _Tally:
    site: Site
    meter: Meter | None = None
    warps: int = 0
    lanes: int = 0
    enabled: int = 0
    traffic: dict[Space, Traffic | None] = field(default_factory=dict)

    def counts(self) -> Counts:
        wavefronts, sectors = self.traffic.get(Space.SHARED), self.traffic.get(Space.GLOBAL)
        return Counts(self.warps, self.lanes, self.enabled, wavefronts, sectors)


def count(cubin: Cubin, program: Program, most_blocks: int | None, **options: Any) -> list[Execution]:
    """Raises an EmulationError. `options` are those of `emulate`."""
    counter = _Counter(most_blocks)
    try:
        emulate_steps(
            cubin, program.launches, program.steps, observer=counter, blocks=counter.choose, **options
        )
    except EmulationError as error:
        if counter.unfilled and not isinstance(error, NoMeaningError):
            error.cause += "; only a sample of the blocks ran, so try --blocks all"
        raise
    return [_execution(*each) for each in counter.launches]


def _execution(kernel: Function, run: Run, tallies: dict[int, _Tally]) -> Execution:
    by_section: dict[int, tuple[Function, dict[int, Counts]]] = {}  # a Function is slow to hash
    for tally in tallies.values():
        function, offset = tally.site[:2]
        _, counts = by_section.setdefault(function.section, (function, {}))
        counts[offset] = scaled(tally.counts(), math.prod(run.grid), run.emulated_blocks)
    return Execution(kernel, run, dict(by_section.values()))


class _Counter(Observer):
    _machine: Machine

    def __init__(self, most_blocks: int | None) -> None:
        self._most_blocks = most_blocks
        self._tallies: dict[int, _Tally] = {}  # of the present launch, by address
        self.launches: list[tuple[Function, Run, dict[int, _Tally]]] = []
        self.unfilled: set[str] = set()  # the buffers of sampled launches

    def choose(self, grid: Grid) -> Collection[Dimensions] | None:
        """Begins a launch. Clusters run whole, and so does a cooperative grid."""
        launch, (width, height, depth) = grid.launch, grid.cluster
        size, total = math.prod(grid.cluster), math.prod(launch.grid)
        wanted = total if launch.cooperative else min(self._most_blocks or total, total)
        clusters, buffers = -(-wanted // size), {buffer.name for buffer in buffers_of([launch])}
        run = Run(launch.grid, launch.block, clusters * size, not self.unfilled.isdisjoint(buffers))
        self._tallies = {}
        self.launches.append((grid.kernel, run, self._tallies))
        if run.emulated_blocks == total:
            return None
        self.unfilled |= buffers
        return [(x * width, y * height, z * depth) for x, y, z in sample(grid.cluster_counts(), clusters)]

    def begin(self, machine: Machine) -> None:
        self._machine = machine

    def step(self, site: Site, reached: Threads, threads: Threads) -> None:
        if (tally := self._tallies.get(site.address)) is None:
            tally = self._tallies[site.address] = _Tally(site)
            with contextlib.suppress(NoMeaningError):  # the emulator reports it, if a thread runs it
                tally.meter = meter_of(site.operation)
        tally.warps += reached.whole_warps.count // WARP
        tally.lanes += reached.count
        tally.enabled += threads.count
        if tally.meter and threads:
            for space, traffic in tally.meter(self._machine, threads):
                tally.traffic[space] = summed_traffic((tally.traffic.get(space), traffic))
