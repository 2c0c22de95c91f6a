"""One recording of a stream, by the driver alone. It owns the graph, and the memory that CuPy gave out."""

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any

from cuda.bindings import driver as cuda

from sass2mlir.runtime.capturing import frameworks, streams
from sass2mlir.runtime.capturing.allocations import Allocation, Allocations
from sass2mlir.runtime.driver import Handle, call

_Mode = cuda.CUstreamCaptureMode


class Recorder:
    graph: Handle
    torch_graph: Any = None

    def __init__(self, context: Handle, stream: Handle | None) -> None:
        self.context = context
        self.stream = streams.lend(context, self) if stream is None else stream
        self.allocations = Allocations()
        self._executable: Handle | None = None

    @contextlib.contextmanager
    def watching_allocations(self) -> Iterator[None]:
        """CuPy gets a pool of its own: the graph goes on using what the callable has freed."""
        if not (cupy := frameworks.cupy()):
            yield
            return
        self._pool = cupy.cuda.MemoryPool()
        with cupy.cuda.using_allocator(self._allocate):
            yield

    def begin(self) -> None:
        # In this mode other threads may go on allocating and synchronizing.
        call(cuda.cuStreamBeginCapture, self.stream, _Mode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)

    def end(self) -> None:
        self.graph = call(cuda.cuStreamEndCapture, self.stream)
        weakref.finalize(self, cuda.cuGraphDestroy, self.graph).atexit = False

    def abandon(self) -> None:
        """Leave the stream as it was before `begin`, whatever has failed since."""
        if streams.is_recording(self.stream):
            status, graph = cuda.cuStreamEndCapture(self.stream)
            if status == cuda.CUresult.CUDA_SUCCESS:
                call(cuda.cuGraphDestroy, graph)

    def replay(self, stream: Handle) -> None:
        if self._executable is None:
            self._executable = call(cuda.cuGraphInstantiate, self.graph, 0)
            weakref.finalize(self, cuda.cuGraphExecDestroy, self._executable).atexit = False
        call(cuda.cuGraphLaunch, self._executable, stream)

    def _allocate(self, size: int) -> Any:
        mode = call(cuda.cuThreadExchangeStreamCaptureMode, _Mode.CU_STREAM_CAPTURE_MODE_RELAXED)
        try:
            memory = self._pool.malloc(size)
        finally:
            call(cuda.cuThreadExchangeStreamCaptureMode, mode)
        self.allocations.add(Allocation(memory.ptr, size, is_fresh=True))
        return memory
