"""Time the same stage of several cubins side by side. docs/running.md gives the method."""

import contextlib
import functools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from cuda.bindings import driver as cuda

from sass2mlir.launch.arrays import Array, bits, count_poison
from sass2mlir.launch.model import Buffer, buffers_of
from sass2mlir.runtime.driver import Gpu, blaming, call
from sass2mlir.runtime.memory import Memory, allocate
from sass2mlir.runtime.module import Stage

_WARM_UP_ROUNDS = 3
_BATCH_MILLISECONDS = 5.0  # long enough that the events themselves hardly count
_LARGEST_BATCH = 200
_FLUSH_FACTOR = 4  # times the L2's size, because its replacement is not strictly by age


@dataclass(frozen=True, slots=True)
class Samples:
    milliseconds: tuple[float, ...]  # for one run, a round each

    @property
    def median(self) -> float:
        return statistics.median(self.milliseconds)

    @property
    def quartiles(self) -> tuple[float, float]:
        low, _, high = statistics.quantiles(self.milliseconds, method="inclusive")
        return low, high

    @property
    def spread(self) -> float:
        low, high = self.quartiles
        return (high - low) / self.median

    def speedup_over(self, other: "Samples") -> float:
        return other.median / self.median

    def overlaps(self, other: "Samples") -> bool:
        """Whether the difference between the two is within the noise."""
        return self.quartiles[0] <= other.quartiles[1] and other.quartiles[0] <= self.quartiles[1]


@dataclass(frozen=True, slots=True)
class Timing:
    name: str
    batch: int  # runs between the two events of a sample
    restored: tuple[str, ...]  # the buffers that the stage updates in place
    samples: tuple[Samples, ...]  # by cubin


def mean_speedup(timings: Sequence[Timing], cubin: int) -> float:
    """Geometric, over the first cubin."""
    return statistics.geometric_mean(each.samples[cubin].speedup_over(each.samples[0]) for each in timings)


def batch_size(once: float, milliseconds: float) -> int:
    """The runs that last about so long, if one takes `once`."""
    return math.ceil(milliseconds / max(once, milliseconds / _LARGEST_BATCH))


class Sampling(NamedTuple):
    samplers: Sequence[Callable[[], float]]  # by cubin; each gives the milliseconds of one run, afresh
    batch: int
    restored: tuple[str, ...]


class Lap(NamedTuple):
    prepare: Sequence[Callable[[], object]]  # each enqueues work that is not timed
    timed: Sequence[Stage]


class Recording:
    """One sample as a graph. Its events are inside it, so the host's pace is never measured."""

    def __init__(self, gpu: Gpu, laps: Sequence[Lap]) -> None:
        self._gpu, self._place = gpu, laps[0].timed[0].place
        external = cuda.CUevent_record_flags.CU_EVENT_RECORD_EXTERNAL
        relaxed = cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        with blaming(self._place):
            self._events = [(call(cuda.cuEventCreate, 0), call(cuda.cuEventCreate, 0)) for _ in laps]
            call(cuda.cuStreamBeginCapture, gpu.stream, relaxed)
            for lap, (start, end) in zip(laps, self._events, strict=True):
                for enqueue in lap.prepare:
                    enqueue()
                call(cuda.cuEventRecordWithFlags, start, gpu.stream, external)
                for stage in lap.timed:
                    stage.enqueue()
                call(cuda.cuEventRecordWithFlags, end, gpu.stream, external)
            graph = call(cuda.cuStreamEndCapture, gpu.stream)
            self._graph = call(cuda.cuGraphInstantiate, graph, 0)
            call(cuda.cuGraphDestroy, graph)

    def replay(self) -> float:
        """The milliseconds of all laps."""
        with blaming(self._place):
            call(cuda.cuGraphLaunch, self._graph, self._gpu.stream)
            self._gpu.wait()
            return sum(float(call(cuda.cuEventElapsedTime, *pair)) for pair in self._events)

    def discard(self) -> None:
        call(cuda.cuGraphExecDestroy, self._graph)


class Timer:
    def __init__(self, gpu: Gpu, memory: Memory, rounds: int, cold: bool) -> None:
        self._gpu, self._memory, self._rounds = gpu, memory, rounds
        self._flush_size = _FLUSH_FACTOR * gpu.cache_size
        self._flush_area = allocate(self._flush_size) if cold else None

    def time(self, rivals: Sequence[Stage]) -> Timing:
        times: list[list[float]] = [[] for _ in rivals]
        with self.sampling(rivals) as (samplers, batch, restored):
            for round_ in range(_WARM_UP_ROUNDS + self._rounds):
                for turn in range(len(rivals)):
                    index = (round_ + turn) % len(rivals)  # none is always first, so drift falls on all alike
                    times[index].append(samplers[index]())
        samples = tuple(Samples(tuple(each[_WARM_UP_ROUNDS:])) for each in times)
        return Timing(rivals[0].name, batch, restored, samples)

    @contextlib.contextmanager
    def sampling(self, rivals: Sequence[Stage]) -> Iterator[Sampling]:
        """The buffers hold what the stage starts from, and are left as one run of it leaves them."""
        backups = {}
        for buffer, before in self._updated_in_place(rivals[0]).items():
            backups[buffer] = allocate(buffer.size)
            self._memory.write(backups[buffer], before)
        batch = 1 if backups or self._flush_area else self._batch_size(rivals[0])
        graphs = [self._record(stage, batch, backups) for stage in rivals]

        def sample(graph: Recording) -> float:
            return graph.replay() / batch

        samplers = [functools.partial(sample, graph) for graph in graphs]
        yield Sampling(samplers, batch, tuple(buffer.name for buffer in backups))
        # Not after a failure: these calls would wait for a kernel that may never end.
        for graph in graphs:
            graph.discard()
        for backup in backups.values():
            call(cuda.cuMemFree, backup)

    def _updated_in_place(self, stage: Stage) -> dict[Buffer, Array]:
        """Repeating a kernel on its own results would time other inputs, and may never end."""
        inputs = ((buffer, self._memory.read(buffer)) for buffer in buffers_of(stage.launches))
        before = {buffer: array for buffer, array in inputs if count_poison(array) < buffer.count}
        stage.run()
        return {
            buffer: array
            for buffer, array in before.items()
            if not np.array_equal(bits(array), bits(self._memory.read(buffer)))
        }

    def _batch_size(self, stage: Stage) -> int:
        graph = self._record(stage, 1, {})
        once = min(graph.replay() for _ in range(2))
        graph.discard()
        return batch_size(once, _BATCH_MILLISECONDS)

    def _record(self, stage: Stage, batch: int, backups: dict[Buffer, int]) -> Recording:
        return Recording(self._gpu, [Lap([functools.partial(self._prepare, backups)], [stage] * batch)])

    def _prepare(self, backups: dict[Buffer, int]) -> None:
        for buffer, backup in backups.items():
            call(cuda.cuMemcpyDtoDAsync, self._memory.address(buffer), backup, buffer.size, self._gpu.stream)
        if self._flush_area:
            call(cuda.cuMemsetD8Async, self._flush_area, 0, self._flush_size, self._gpu.stream)
