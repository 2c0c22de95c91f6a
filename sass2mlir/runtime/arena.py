"""Try many versions of one kernel on the inputs that the original gives it, without leaving the GPU."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from cuda.bindings import driver as cuda

from sass2mlir.launch.model import Buffer, Fill, Launch, buffers_of
from sass2mlir.runtime.driver import Gpu, blaming, call
from sass2mlir.runtime.execute import Outcome, capturing_printf
from sass2mlir.runtime.fingerprints import Fingerprinter
from sass2mlir.runtime.memory import Memory, allocate
from sass2mlir.runtime.module import Stage, load, unload
from sass2mlir.runtime.program import Program
from sass2mlir.runtime.timing import Lap, Recording, batch_size

Version: TypeAlias = tuple[Stage, ...]  # a trial's stages, from one load of one cubin
Sampler: TypeAlias = Callable[[], float]  # times a version once more, in milliseconds

_SAMPLE_MILLISECONDS = 2.0


class Signature(NamedTuple):
    """What a version computed."""

    fingerprints: tuple[int, ...]  # of the kernel's buffers, after each of its launches
    printed: tuple[bytes, ...]  # sorted, since warps print in no fixed order


class Checkpoint:
    """The buffers, each with a copy on the GPU."""

    def __init__(self, gpu: Gpu, launches: Sequence[Launch]) -> None:
        self.gpu, self.memory = gpu, Memory(gpu, launches)
        with blaming("keeping a copy of each buffer"):
            self._copies = {buffer.name: allocate(buffer.size) for buffer in self.memory.buffers}
        self._hasher = Fingerprinter(gpu, sum(len(launch.buffers) for launch in launches))
        self.memory.reset()
        self.save()

    def save(self) -> None:
        for buffer in self.memory.buffers:
            self._copy(self._copies[buffer.name], self.memory.address(buffer), buffer.size)

    def restore(self, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            self._copy(self.memory.address(buffer), self._copies[buffer.name], buffer.size)

    def hash_later(self, buffers: Iterable[Buffer]) -> None:
        self._hasher.enqueue((self.memory.address(buffer), buffer.size) for buffer in buffers)

    def hashes(self, buffers: Iterable[Buffer] = ()) -> tuple[int, ...]:
        """Those that were put off, and then those of these buffers."""
        self.hash_later(buffers)
        return self._hasher.collect()

    def _copy(self, destination: int, source: int, size: int) -> None:
        call(cuda.cuMemcpyDtoDAsync, destination, source, size, self.gpu.stream)


class Trial:
    """The launches from a kernel's first to its last. The checkpoint holds what they start from."""

    def __init__(self, checkpoint: Checkpoint, kernel: str, original: Version, poison: set[Buffer]) -> None:
        self._checkpoint, self.kernel, self.original = checkpoint, kernel, original
        self._cleanup = contextlib.ExitStack()
        self._launches = tuple(launch for stage in original for launch in stage.launches)
        names = {buffer.name for buffer in buffers_of(self._launches)}
        self._buffers = [buffer for buffer in checkpoint.memory.buffers if buffer.name in names]
        before = checkpoint.hashes(self._buffers)
        self.signature = self.run(original)
        after = checkpoint.hashes(self._buffers)
        changed = [buffer for buffer, a, b in zip(self._buffers, before, after, strict=True) if a != b]
        own = buffers_of(launch for launch in self._launches if launch.kernel == kernel)
        changes_its_own = bool({buffer.name for buffer in own} & {buffer.name for buffer in changed})
        self.has_effect = changes_its_own or bool(self.signature.printed)
        # Repeating a kernel on its own results would time other inputs, and may never end.
        self._updated = [buffer for buffer in changed if buffer not in poison]
        self._is_alone = all(_runs(stage, kernel) for stage in original)

    def load(self, name: str, image: bytes, least_shared: int = 0) -> Version:
        """Asking for more dynamic shared memory than a launch needs lowers its occupancy."""
        launches = tuple(
            replace(x, dynamic_shared=max(x.dynamic_shared, least_shared)) for x in self._launches
        )
        version = load(self._checkpoint.gpu, Program(name, image, launches), self._checkpoint.memory)
        self._cleanup.callback(unload, version)
        return version

    def run(self, version: Version) -> Signature:
        with capturing_printf() as printed, blaming(f"{version[0].cubin}: {self.kernel}"):
            self._checkpoint.restore(self._buffers)
            for stage in version:
                stage.enqueue()
                if _runs(stage, self.kernel):
                    self._checkpoint.hash_later(buffers_of(stage.launches))
            fingerprints = self._checkpoint.hashes()
        return Signature(fingerprints, tuple(sorted(printed.getvalue().splitlines(True))))

    def outcome(self, version: Version) -> Outcome:
        """On the host, which is slow: for measuring a difference."""
        printed = b"".join(self.run(version).printed)
        return Outcome({buffer: self._checkpoint.memory.read(buffer) for buffer in self._buffers}, printed)

    def sampler(self, version: Version) -> Sampler:
        recording, batch = self._record(version, self._batch), self._batch
        return lambda: recording.replay() / batch

    def close(self) -> None:
        self._cleanup.close()

    @functools.cached_property
    def _batch(self) -> int:
        if self._updated or not self._is_alone:
            return 1
        recording = self._record(self.original, 1)
        return batch_size(min(recording.replay() for _ in range(2)), _SAMPLE_MILLISECONDS)

    def _record(self, version: Version, batch: int) -> Recording:
        """Other kernels' launches run between this one's, and are not timed."""
        laps, prepare = [], [lambda: self._checkpoint.restore(self._updated)]
        for is_timed, stages in itertools.groupby(version * batch, lambda stage: _runs(stage, self.kernel)):
            if is_timed:
                laps.append(Lap(prepare, list(stages)))
            else:
                prepare = [stage.enqueue for stage in stages]
        recording = Recording(self._checkpoint.gpu, laps)
        self._cleanup.callback(recording.discard)
        return recording


class Arena:
    """Walks the original through its launches, and stops at each kernel that is to be tried."""

    def __init__(self, gpu: Gpu, program: Program) -> None:
        self._checkpoint = Checkpoint(gpu, program.launches)
        self._stages = load(gpu, program, self._checkpoint.memory)
        self._position = 0
        self._trial: Trial | None = None
        outputs = [buffer for buffer in self._checkpoint.memory.buffers if buffer.source is Fill.POISON]
        self._poison = dict(zip(outputs, self._checkpoint.hashes(outputs), strict=True))

    def trial(self, kernel: str) -> Trial:
        """It ends the trial before. Kernels come in the order of their first launches."""
        if self._trial:
            self._trial.close()
        checkpoint = self._checkpoint
        own = [index for index, stage in enumerate(self._stages) if _runs(stage, kernel)]
        assert own[0] >= self._position
        checkpoint.restore(checkpoint.memory.buffers)
        with capturing_printf():
            for stage in self._stages[self._position : own[0]]:
                stage.run()
        checkpoint.save()
        self._position = own[0]
        now = dict(zip(self._poison, checkpoint.hashes(self._poison), strict=True))
        poison = {buffer for buffer in now if now[buffer] == self._poison[buffer]}
        self._trial = Trial(checkpoint, kernel, self._stages[own[0] : own[-1] + 1], poison)
        return self._trial


def _runs(stage: Stage, kernel: str) -> bool:
    return any(launch.kernel == kernel for launch in stage.launches)
