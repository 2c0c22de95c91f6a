"""Launch probes, and reduce what their threads store to a few numbers."""

import ctypes
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np
from cuda.bindings import driver as cuda
from numpy.typing import NDArray

from sass2mlir.runtime.driver import DriverError, Gpu, Handle, call
from sass2mlir.runtime.memory import allocate
from tools.timing.folder import Json

SCHEDULERS = 4
WARPS_PER_SM = (1, 4, 8, 16, 32, 64)
_SMS = 132
_BLOCK_WARPS = 32
_REGISTERS_PER_LANE = 2048  # of an SM
_SHARED_BYTES = 20 << 10
_SPAN = 300_000  # cycles for which a loop runs
_PASSES = 6
_RACE_PASSES = 24
_INPUT_BYTES = 1 << 19  # random words, and then room for the races to store
_OUTPUT_BYTES = 1 << 20


class _Launch(NamedTuple):
    kernel: Handle
    blocks: int
    warps: int  # in a block


class Prober:
    def __init__(self, gpu: Gpu, archive: ZipFile) -> None:
        self._gpu, self._archive = gpu, archive
        self._modules: dict[str, Handle] = {}
        # Words that are near 1 or -1 as halves, as floats and as the high words of doubles.
        words = (
            np.random.default_rng(0).integers(1 << 32, size=1 << 14, dtype=np.uint32) & 0x800F83FF
            | 0x3FF03C00
        )
        self._input, self._output = allocate(_INPUT_BYTES), allocate(_OUTPUT_BYTES)
        if self._input >> 32 != (self._input + _INPUT_BYTES) >> 32:  # races replace a pointer's low word
            raise DriverError("the input buffer straddles a multiple of 4 GiB")
        call(cuda.cuMemcpyHtoDAsync, self._input, words.ctypes.data, words.nbytes, gpu.stream)
        gpu.wait()
        self._stored = np.empty(_OUTPUT_BYTES // 4, np.uint32)

    def rate(self, job: Json) -> Json:
        """By the warps on an SM: the cycles that a scheduler spends on a trip of each loop."""
        fitting = [
            warps for warps in WARPS_PER_SM if warps * -(-job["registers"] // 8) * 8 <= _REGISTERS_PER_LANE
        ]
        cycles: dict[int, list[float]] = {warps: [] for warps in fitting}
        for kernel in self._kernels(job):
            # Only a full GPU is sure to have two blocks on an SM. The first launch warms the caches.
            launches = [
                _Launch(kernel, 2 * _SMS if w > _BLOCK_WARPS else 1, min(w, _BLOCK_WARPS)) for w in fitting
            ]
            _, *stored = self._run([launches[0], *launches], _SPAN, 4)
            for warps, records in zip(fitting, stored, strict=True):
                cycles[warps].append(round(cycles_per_trip(records[:, :warps].reshape(-1, 4), _SPAN), 2))
        return {"cycles": cycles}

    def comparison(self, job: Json, passes: int = _PASSES) -> Json:
        """The trials that changed the result, as a mask, with one warp and with many."""
        (kernel,) = self._kernels(job)
        launches = [_Launch(kernel, 1, 1), _Launch(kernel, 8, 8), _Launch(kernel, 8, _BLOCK_WARPS)]
        stored = zip(launches, self._run(launches, passes, 64), strict=True)
        one, *many = (np.bitwise_or.reduce(words[:, : launch.warps, ::2], None) for launch, words in stored)
        return {"one": int(one), "many": int(np.bitwise_or.reduce(many))}

    def race(self, job: Json) -> Json:
        return self.comparison(job, _RACE_PASSES)

    def _kernels(self, job: Json) -> Iterator[Handle]:
        if job["cubin"] not in self._modules:
            self._modules[job["cubin"]] = call(cuda.cuModuleLoadData, self._archive.read(job["cubin"]))
        for name in job["kernels"]:
            yield call(cuda.cuModuleGetFunction, self._modules[job["cubin"]], name.encode())

    def _run(self, launches: Sequence[_Launch], amount: int, words_per_warp: int) -> list[NDArray[np.uint32]]:
        """What each launch stored, by block, warp and word."""
        stored, used = [], 0
        for kernel, blocks, warps in launches:
            values = (ctypes.c_uint64 * 3)(self._output + 4 * used, self._input, amount)
            pointers = (ctypes.c_void_p * 3)(*(ctypes.addressof(values) + 8 * place for place in range(3)))
            shape = blocks, 1, 1, 32 * warps, 1, 1, _SHARED_BYTES
            call(cuda.cuLaunchKernel, kernel, *shape, self._gpu.stream, ctypes.addressof(pointers), 0)
            size = blocks * _BLOCK_WARPS * words_per_warp
            stored.append(self._stored[used : used + size].reshape(blocks, _BLOCK_WARPS, words_per_warp))
            used += size
        self._gpu.wait()
        call(cuda.cuMemcpyDtoHAsync, self._stored.ctypes.data, self._output, 4 * used, self._gpu.stream)
        self._gpu.wait()
        return stored


def cycles_per_trip(records: NDArray[np.uint32], span: int) -> float:
    """From each warp's trips, end, deadline and SM. Each SM has its own clock, so only the first counts."""
    trips, ends, deadlines, _ = records[records[:, 3] == records[0, 3]].T
    ends, starts = ((times - deadlines[0]).view(np.int32) for times in (ends, deadlines - np.uint32(span)))
    return float((ends.max() - starts.min()) * min(len(trips), SCHEDULERS) / trips.sum())
