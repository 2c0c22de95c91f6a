"""The launch file's buffers on the GPU."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from cuda.bindings import driver as cuda

from sass2mlir.launch.arrays import Array, storage_type
from sass2mlir.launch.contents import initial_contents
from sass2mlir.launch.model import POISON, Buffer, Fill, Launch, buffers_of
from sass2mlir.runtime.driver import DriverError, Gpu, call


class Memory:
    """All cubins share it, so they see the same addresses, and the same placement in the cache."""

    def __init__(self, gpu: Gpu, launches: Iterable[Launch], others: Iterable[Buffer] = ()) -> None:
        self._gpu = gpu
        self.buffers = (*buffers_of(launches), *others)
        needed, (free, _) = sum(buffer.size for buffer in self.buffers), call(cuda.cuMemGetInfo)
        if needed > free:
            raise DriverError(f"the buffers take {needed >> 20} MiB, and the GPU has {free >> 20} MiB free")
        self._addresses = {buffer.name: allocate(buffer.size) for buffer in self.buffers}
        drawn = [buffer for buffer in self.buffers if buffer.source not in (Fill.ZERO, Fill.POISON)]
        with ThreadPoolExecutor() as pool:  # NumPy draws without the interpreter's lock
            self._initial = dict(zip(drawn, pool.map(initial_contents, drawn), strict=True))

    def address(self, buffer: Buffer) -> int:
        return self._addresses[buffer.name]

    def reset(self, poison: int | None = POISON) -> None:
        """`poison` is the byte that outputs start with. None leaves them as they are."""
        for buffer in self.buffers:
            if buffer in self._initial:
                self.write(self.address(buffer), self._initial[buffer])
            elif (byte := poison if buffer.source is Fill.POISON else 0) is not None:
                call(cuda.cuMemsetD8Async, self.address(buffer), byte, buffer.size, self._gpu.stream)
        self._gpu.wait()

    def write(self, address: int, array: Array) -> None:
        call(cuda.cuMemcpyHtoDAsync, address, array.ctypes.data, array.nbytes, self._gpu.stream)
        self._gpu.wait()

    def read(self, buffer: Buffer) -> Array:
        array = np.empty(buffer.count, storage_type(buffer.element))
        call(cuda.cuMemcpyDtoHAsync, array.ctypes.data, self.address(buffer), buffer.size, self._gpu.stream)
        self._gpu.wait()
        return array


def allocate(size: int) -> int:
    return int(call(cuda.cuMemAlloc, size))
