"""What `capture` returns."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sass2mlir.launch.model import Launch
from sass2mlir.runtime.capturing import frameworks, streams
from sass2mlir.runtime.capturing.arguments import launch_of
from sass2mlir.runtime.capturing.buffers import Buffers
from sass2mlir.runtime.capturing.finding.finder import Finder
from sass2mlir.runtime.capturing.graph import nodes_of
from sass2mlir.runtime.capturing.kernel import CapturedKernel, read_kernel
from sass2mlir.runtime.capturing.recorder import Recorder
from sass2mlir.runtime.capturing.saving import Saved, save
from sass2mlir.runtime.capturing.views import View
from sass2mlir.runtime.driver import Handle, entered


class Capture:
    """A recorded call. It keeps the graph alive, with the arrays that the call was seen to use."""

    def __init__(
        self,
        recorder: Recorder,
        fn: Callable[..., Any],
        args: tuple[Any, ...],
        result: Any,
        views: tuple[View, ...],
    ) -> None:
        self._recorder, self._views = recorder, views
        self._fn = fn  # the graph may point into whatever it holds
        self.args = args
        self.result = result  # its arrays get their values from a replay
        self.context: Handle = recorder.context
        self.graph: Handle = recorder.graph
        self.torch_graph = recorder.torch_graph
        self.nodes = nodes_of(self.graph)
        finder = Finder(self.context)
        self.kernels = tuple(read_kernel(node, finder) for node in self.nodes if node.kind == "kernel")

    def __repr__(self) -> str:
        return f"<Capture of {len(self.kernels)} kernels in {len(self.nodes)} nodes>"

    def replay(self, *, stream: object = None) -> Any:
        """Launch the graph on `stream` or the current one, and return the result without waiting for it."""
        with entered(self.context):
            self._recorder.replay(
                frameworks.current_stream() if stream is None else streams.handle_of(stream)
            )
        return self.result

    def save(self, folder: str | os.PathLike[str], *, kernel: str = "*") -> tuple[Saved, ...]:
        """Write launch files, cubins and buffers for the kernels whose symbols match the glob.

        To learn what a kernel reads, the nodes before it are run, and what they wrote is then put back.
        """
        with entered(self.context):
            return save(self.graph, self.nodes, self.kernels, self._buffers(), Path(folder), kernel)

    def launch_of(self, kernel: CapturedKernel) -> Launch:
        """Not public: its launch, with buffers in the places of addresses."""
        with entered(self.context):
            return launch_of(kernel, self._buffers())

    def launches_of(self, kernels: Sequence[CapturedKernel]) -> tuple[tuple[Launch, ...], set[str]]:
        """Not public: their launches, and the buffers that the call has both allocated and let go of."""
        with entered(self.context):
            buffers = self._buffers()
            return tuple(launch_of(kernel, buffers) for kernel in kernels), buffers.temporaries()

    def _buffers(self) -> Buffers:
        return Buffers(self._recorder.allocations, self._views)
