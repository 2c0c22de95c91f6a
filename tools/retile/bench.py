"""One shape on the GPU: its tensors, and the source, the rewrite and cuDNN on them."""

import math
import statistics
from collections.abc import Callable, Mapping
from typing import Any

import torch
from cuda.bindings import driver as cuda
from torch.nn.attention import SDPBackend, sdpa_kernel

from sass2mlir.launch.binding import bind
from sass2mlir.launch.model import Buffer
from sass2mlir.launch.sidecar.mapping import Step
from sass2mlir.runtime.adapter import Adapter
from sass2mlir.runtime.module import Module
from sass2mlir.runtime.tensor_maps import encode_with_driver
from tools.retile.cases import Case, Shape

_TYPES = {"f16": torch.float16, "bf16": torch.bfloat16}
_ROUNDS, _WARM_UP_ROUNDS = 7, 2
_SAMPLE_MICROSECONDS, _MOST_CALLS = 2000, 100
_FLOPS_A_MICROSECOND = 4e8  # roughly, to size a sample


class Bench:
    """All work goes to PyTorch's current stream, which must not be the default one."""

    def __init__(self, case: Case, shape: Shape, source: Module, adapter: Adapter) -> None:
        self.case, self.shape, self._adapter, self._launch = case, shape, adapter, case.launch(shape)
        sizes = shape.batch, shape.length, shape.heads, case.depth
        self.q, self.k, self.v, self.o = (
            torch.randn(sizes, dtype=_TYPES[case.element], device="cuda") for _ in "qkvo"
        )
        self.lse = torch.empty(shape.batch, shape.heads, shape.length, device="cuda")
        self._stream = torch.cuda.current_stream()
        self._arguments = [bind(each, self._address, encode_with_driver) for each in self._launch.arguments]
        self.source = source.prepare(
            Step(self._launch), self._address, cuda.CUstream(self._stream.cuda_stream)
        ).enqueue

    def retiled(self) -> None:
        launch = self._launch
        sizes: dict[str, Any] = {
            "grid": launch.grid,
            "block": launch.block,
            "dynamic_shared": launch.dynamic_shared,
        }
        self._adapter.launch(launch.kernel, *self._arguments, stream=self._stream, **sizes)

    def cudnn(self) -> None:
        operands = (each.transpose(1, 2) for each in (self.q, self.k, self.v))
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            torch.nn.functional.scaled_dot_product_attention(*operands, is_causal=self.case.is_causal)

    def outputs(self, call: Callable[[], object]) -> tuple[Any, Any]:
        """They start as NaNs."""
        self.o.fill_(math.nan)
        self.lse.fill_(math.nan)
        call()
        return self.o.clone(), self.lse.clone()

    def graph(self, call: Callable[[], object], times: int = 1) -> Any:
        call()
        self._adapter.reserve(1)
        (graph := torch.cuda.CUDAGraph()).capture_begin()
        for _ in range(times):
            call()
        graph.capture_end()
        return graph

    def microseconds(self, calls: Mapping[str, Callable[[], object]]) -> dict[str, float]:
        """Medians over rounds that replay a graph of each, in rotating order."""
        flops = 4 * self.q.numel() * self.shape.length / (1 + self.case.is_causal)
        times = min(math.ceil(_SAMPLE_MICROSECONDS * _FLOPS_A_MICROSECOND / flops), _MOST_CALLS)
        graphs, names = {name: self.graph(call, times) for name, call in calls.items()}, list(calls)
        events: dict[str, list[Any]] = {name: [] for name in names}
        for turn in range(_WARM_UP_ROUNDS + _ROUNDS):
            for name in names[turn % len(names) :] + names[: turn % len(names)]:
                events[name].append(pair := [torch.cuda.Event(enable_timing=True) for _ in range(2)])
                pair[0].record()
                graphs[name].replay()
                pair[1].record()
        self._stream.synchronize()
        return {
            name: statistics.median(start.elapsed_time(end) for start, end in pairs[_WARM_UP_ROUNDS:])
            * 1000
            / times
            for name, pairs in events.items()
        }

    def _address(self, buffer: Buffer) -> int:
        return int(getattr(self, buffer.name).data_ptr())
