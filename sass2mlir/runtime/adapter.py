"""Launch a rewritten image as if it were its source, in the caller's context and stream."""

import contextlib
import operator
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self, TypeAlias

from cuda.bindings import driver as cuda

from sass2mlir.binary.cubin import MAX_CUBIN_BYTES, Cubin
from sass2mlir.errors import BadInputError
from sass2mlir.launch.fit import kernels_of, require_fit
from sass2mlir.launch.model import Buffer, Dimensions, Launch
from sass2mlir.launch.sidecar.agreement import require_agreement, require_fresh
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.model import Sidecar
from sass2mlir.launch.sidecar.publishing import sidecar_path
from sass2mlir.launch.sidecar.reading import read_sidecar
from sass2mlir.runtime.adapter_arguments import arguments_of, dimensions_of
from sass2mlir.runtime.adapter_workspaces import Workspaces
from sass2mlir.runtime.capturing.streams import handle_of
from sass2mlir.runtime.driver import DriverError, Handle, call, entered, initialize
from sass2mlir.runtime.module import KernelCall, Module

_Path: TypeAlias = str | os.PathLike[str]
_Shape: TypeAlias = int | Sequence[int]


class Adapter:
    """Each image is a path or its bytes. By default the sidecar is the one beside `output`.

    Raises BadInputError, and loads nothing, unless both images are the very ones that the sidecar names.
    """

    def __init__(
        self, source: _Path | bytes, output: _Path | bytes, sidecar: _Path | Sidecar | None = None
    ) -> None:
        if sidecar is None:
            if isinstance(output, bytes):
                raise BadInputError("the output is given as bytes, so its sidecar must be given too")
            sidecar = sidecar_path(Path(output))
        self._sidecar = sidecar if isinstance(sidecar, Sidecar) else read_sidecar(Path(sidecar))
        source, output = _contents(source), _contents(output)
        require_fresh(self._sidecar, output, source)
        self._source, self._output = kernels_of(Cubin.parse(source)), kernels_of(Cubin.parse(output))
        require_agreement(self._sidecar, self._output, self._source)
        self._context = _current_context()
        self._lock, self._thread, self._is_closed = threading.Lock(), threading.local(), False
        self._module, self._workspaces = Module("the output", output), Workspaces(self._sidecar)
        try:
            # The driver loads a kernel when it is first asked for, which a capture must not wait for.
            for kernel in {kernel for binding in self._sidecar.bindings for kernel in binding.kernels}:
                self._module.function(kernel)
            self.reserve(1)
        except DriverError:
            self.close()
            raise

    def launch(
        self,
        kernel: str,
        *arguments: object,
        grid: _Shape,
        block: _Shape,
        stream: object,
        dynamic_shared: int = 0,
        cluster: _Shape | None = None,
        cooperative: bool = False,
    ) -> None:
        """Enqueue what stands for this launch of the source. If it is refused, nothing is enqueued."""
        if kernel not in self._source:
            raise BadInputError(f"the source has no kernel {kernel!r}")
        shape: Dimensions | None = None if cluster is None else dimensions_of("cluster", cluster)
        launch = Launch(
            kernel,
            dimensions_of("grid", grid),
            dimensions_of("block", block),
            operator.index(dynamic_shared),
            arguments_of(kernel, arguments, self._source[kernel].parameters),
            shape,
            cooperative,
        )
        if (held := getattr(self._thread, "held", None)) is None:
            self._enqueue([launch], handle_of(stream))
        else:
            held.append((launch, handle_of(stream)))

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Hold this thread's launches back until the end of the block, so that some can run as one."""
        if getattr(self._thread, "held", None) is not None:
            raise BadInputError("together() is open already")
        self._thread.held = held = list[tuple[Launch, Handle]]()
        try:
            yield
        finally:
            self._thread.held = None
        if len({int(stream) for _, stream in held}) > 1:
            raise BadInputError("the launches within together() must be on one stream")
        if held:
            self._enqueue([launch for launch, _ in held], held[0][1])

    def reserve(self, captures: int) -> None:
        """Set a workspace aside for each of so many coming captures. There is one to begin with."""
        with self._lock, entered(self._open_context()):
            self._workspaces.reserve(captures)

    def prepare(self, launches: Sequence[Launch]) -> tuple[KernelCall, ...]:
        """Not public: the calls for these launches, with a workspace of their own, to be put in a graph."""
        with self._lock, entered(self._open_context()):
            return self._calls(launches, cuda.CUstream(0), self._workspaces.allocate)

    def close(self) -> None:
        """Wait for the GPU, then free all. Graphs that captured a launch must not be replayed afterwards."""
        with self._lock:
            if not self._is_closed:
                self._is_closed = True
                with entered(self._context):
                    call(cuda.cuCtxSynchronize)
                    self._workspaces.free()
                    call(cuda.cuModuleUnload, self._module.handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _enqueue(self, launches: Sequence[Launch], stream: Handle) -> None:
        # Another thread's kernel must not come between a reset and the kernel that it is for.
        with self._lock, entered(self._open_context()):
            for each in self._calls(launches, stream, lambda: self._workspaces.of_stream(stream)):
                each.enqueue()

    def _open_context(self) -> Handle:
        if self._is_closed:
            raise BadInputError("the adapter is closed")
        return self._context

    def _calls(
        self, launches: Sequence[Launch], stream: Handle, take_workspace: Callable[[], int]
    ) -> tuple[KernelCall, ...]:
        require_fit("the source", self._source, launches)
        groups = map_launches(self._sidecar, launches)
        steps = [step for group in groups for step in group.steps]
        require_fit("the output", self._output, (step.launch for step in steps))
        workspace = take_workspace() if any(group.workspace for group in groups) else 0

        def address_of(buffer: Buffer) -> int:
            """What is not an area is all of memory."""
            return workspace + self._workspaces.offsets[buffer] if buffer.name else 0

        return tuple(self._module.prepare(step, address_of, stream) for step in steps)


def _contents(image: _Path | bytes) -> bytes:
    if isinstance(image, bytes):
        return image
    try:
        with Path(image).open("rb") as file:
            return file.read(min(os.fstat(file.fileno()).st_size, MAX_CUBIN_BYTES) + 1)
    except OSError as error:
        raise BadInputError(f"cannot read {image}: {error.strerror}") from None


def _current_context() -> Handle:
    initialize()
    if not int(context := call(cuda.cuCtxGetCurrent)):
        raise DriverError("no CUDA context is current: make the adapter after the first use of the GPU")
    return context
