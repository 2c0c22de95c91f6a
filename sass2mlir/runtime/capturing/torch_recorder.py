"""A recording by PyTorch, so that its allocator and its random numbers take part."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

from cuda.bindings import driver as cuda

from sass2mlir.runtime.capturing import frameworks
from sass2mlir.runtime.capturing.allocations import Allocation
from sass2mlir.runtime.capturing.recorder import Recorder
from sass2mlir.runtime.driver import Handle


class TorchRecorder(Recorder):
    @contextlib.contextmanager
    def watching_allocations(self) -> Iterator[None]:
        torch = frameworks.torch()
        torch.cuda.empty_cache()  # the graph's pool cannot draw on the cache
        with super().watching_allocations():
            if torch.cuda.get_allocator_backend() != "native":  # no other has snapshots
                yield
                return
            self._note_tensors(torch.cuda.memory_snapshot())
            if torch._C._cuda_isHistoryEnabled():
                yield
                self._note_pool(torch.cuda.memory_snapshot(), None)
                return
            # Only the history has the tensors that came and went during the call.
            torch.cuda.memory._record_memory_history("all", context=None, stacks="python")
            try:
                yield
                snapshot = torch.cuda.memory._snapshot()
            finally:
                torch.cuda.memory._record_memory_history(None)
            self._note_pool(snapshot["segments"], snapshot["device_traces"][torch.cuda.current_device()])

    def begin(self) -> None:
        self.torch_graph = frameworks.torch().cuda.CUDAGraph(keep_graph=True)
        self.torch_graph.capture_begin(capture_error_mode="thread_local")

    def end(self) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The CUDA Graph is empty")  # `capture` says so itself
            self.torch_graph.capture_end()
        self.graph = cuda.CUgraph(self.torch_graph.raw_cuda_graph())

    def abandon(self) -> None:
        """PyTorch's allocator and generator stay in capture mode until a recording ends well: give it one."""
        super().abandon()
        super().begin()
        with contextlib.suppress(RuntimeError):
            self.end()
        super().abandon()

    def replay(self, stream: Handle) -> None:
        with frameworks.using(stream):
            self.torch_graph.replay()

    def _note_tensors(self, segments: list[dict[str, Any]]) -> None:
        for segment in segments:
            self.allocations.reserve(segment["address"], segment["total_size"])
            for block in segment["blocks"]:
                if block["state"] != "inactive":
                    self.allocations.add(Allocation(block["address"], block["requested_size"]))

    def _note_pool(self, segments: list[dict[str, Any]], history: list[dict[str, Any]] | None) -> None:
        """Without a history of our own, which is complete, each segment has to count as one allocation."""
        pool = tuple(self.torch_graph.pool())
        made = {(entry["addr"], entry["size"]) for entry in history or () if entry["action"] == "alloc"}
        for segment in segments:
            if tuple(segment["segment_pool_id"]) == pool:
                whole = Allocation(segment["address"], segment["total_size"])
                self.allocations.reserve(whole.address, whole.size)
                self.allocations.held += (
                    each["address"] for each in segment["blocks"] if each["state"] != "inactive"
                )
                for address, size in made if history else [(whole.address, whole.size)]:
                    if whole.holds(address):
                        self.allocations.add(Allocation(address, size, is_fresh=True))
