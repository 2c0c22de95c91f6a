"""Timing calls that enqueue work on PyTorch's current stream."""

import statistics
from collections.abc import Callable, Mapping

import torch

_ROUNDS, _WARM_UP_ROUNDS, _CALLS = 21, 3, 10


def milliseconds(calls: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """Medians over rounds that take a sample of each, in rotating order."""
    names = list(calls)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for round in range(_WARM_UP_ROUNDS + _ROUNDS):
        for name in names[round % len(names) :] + names[: round % len(names)]:
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            calls[name]()  # so that the GPU is busy while the others are enqueued
            start.record()
            for _ in range(_CALLS):
                calls[name]()
            end.record()
            end.synchronize()
            samples[name].append(start.elapsed_time(end) / _CALLS)
    return {name: statistics.median(times[_WARM_UP_ROUNDS:]) for name, times in samples.items()}
