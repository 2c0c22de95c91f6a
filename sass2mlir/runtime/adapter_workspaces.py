"""The adapter's workspaces. Work that can run at the same time never shares one.

A stream orders its own work, so each stream has one. A graph can be replayed on any stream, beside any other
work, so each stream of each capture has one too, for good.
"""

from collections.abc import Hashable

from cuda.bindings import driver as cuda

from sass2mlir.binary.elf import round_up
from sass2mlir.errors import BadInputError
from sass2mlir.launch.model import Buffer
from sass2mlir.launch.sidecar.mapping import workspace_of
from sass2mlir.launch.sidecar.model import ALIGNMENT, Sidecar
from sass2mlir.runtime.capturing.streams import is_recording
from sass2mlir.runtime.driver import Handle, blaming, call
from sass2mlir.runtime.memory import allocate


class Workspaces:
    def __init__(self, sidecar: Sidecar) -> None:
        self.offsets: dict[Buffer, int] = {}
        self._size = 0
        for number in range(len(sidecar.bindings)):
            end = 0  # nothing lasts from one binding to the next, so they overlay
            for area in workspace_of(sidecar, number):
                self.offsets[area] = end
                end += round_up(area.size, ALIGNMENT)
            self._size = max(self._size, end)
        self._all: list[int] = []
        self._spare: list[int] = []
        self._taken: dict[Hashable, int] = {}

    def allocate(self) -> int:
        with blaming(f"a workspace of {self._size} bytes"):
            self._all.append(allocate(self._size))
        return self._all[-1]

    def reserve(self, captures: int) -> None:
        while self._size and len(self._spare) < captures:
            self._spare.append(self.allocate())

    def of_stream(self, stream: Handle) -> int:
        if not is_recording(stream):
            # A handle can be reused, and the per-thread stream's is the same in all threads. An id is not.
            owner: Hashable = int(call(cuda.cuStreamGetId, stream))
            take = self.allocate
        else:
            owner = int(call(cuda.cuStreamGetCaptureInfo, stream)[1]), int(stream)
            take = self._take_spare
        if owner not in self._taken:
            self._taken[owner] = take()
        return self._taken[owner]

    def free(self) -> None:
        while self._all:
            call(cuda.cuMemFree, self._all.pop())

    def _take_spare(self) -> int:
        if not self._spare:
            raise BadInputError("no workspace is left for this capture: call reserve() before it begins")
        return self._spare.pop()
