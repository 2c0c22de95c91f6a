"""A launch on PyTorch's tensors: of a source, or through the adapter of its rewrite.

All work goes to PyTorch's current stream, which must not be the default one.
"""

import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import torch
from cuda.bindings import driver as cuda

from sass2mlir.launch.binding import bind
from sass2mlir.launch.model import Buffer, Launch
from sass2mlir.launch.sidecar.mapping import Step
from sass2mlir.runtime.adapter import Adapter
from sass2mlir.runtime.module import Module

Call: TypeAlias = Callable[[], object]
TYPES = {
    "f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32,
    "e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2,
}  # fmt: skip
_WARM_UP_ROUNDS = 2


def of_source(module: Module, launch: Launch, tensors: Mapping[str, Any]) -> Call:
    stream = cuda.CUstream(torch.cuda.current_stream().cuda_stream)
    return module.prepare(Step(launch), _addresses(tensors), stream).enqueue


def of_rewrite(adapter: Adapter, launch: Launch, tensors: Mapping[str, Any]) -> Call:
    arguments, stream = (
        [bind(each, _addresses(tensors)) for each in launch.arguments],
        torch.cuda.current_stream(),
    )

    def call() -> None:
        if not torch.cuda.is_current_stream_capturing():
            adapter.reserve(1)  # for a capture that may follow
        adapter.launch(
            launch.kernel,
            *arguments,
            grid=launch.grid,
            block=launch.block,
            dynamic_shared=launch.dynamic_shared,
            stream=stream,
        )

    return call


def graph_of(call: Call, times: int = 1) -> Any:
    call()
    (graph := torch.cuda.CUDAGraph()).capture_begin()
    for _ in range(times):
        call()
    graph.capture_end()
    return graph


def microseconds(
    graphs: Mapping[str, Sequence[Any]], rounds: int, before: Call = lambda: None
) -> dict[str, float]:
    """Medians over rounds that replay the next graph of each name, in rotating order."""
    names, events = list(graphs), {name: list[Any]() for name in graphs}
    for turn in range(_WARM_UP_ROUNDS + rounds):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            events[name].append(pair := [torch.cuda.Event(enable_timing=True) for _ in range(2)])
            before()
            pair[0].record()
            graphs[name][turn % len(graphs[name])].replay()
            pair[1].record()
    torch.cuda.synchronize()
    return {
        name: 1000 * statistics.median(start.elapsed_time(end) for start, end in pairs[_WARM_UP_ROUNDS:])
        for name, pairs in events.items()
    }


def report(figures: Sequence[tuple[str, bool]]) -> bool:
    """Prints each with whether it meets its target, and says whether all do."""
    print(torch.cuda.get_device_name())
    for text, is_met in figures:
        print(f"{'ok    ' if is_met else 'MISSED'} {text}")
    return all(is_met for _, is_met in figures)


def _addresses(tensors: Mapping[str, Any]) -> Callable[[Buffer], int]:
    return lambda buffer: int(tensors[buffer.name].data_ptr())
