import ctypes
import itertools
import struct

import numpy as np
import pytest
from cuda.bindings import driver as cuda

from sass2mlir.launch import tensor_encoding
from sass2mlir.launch.tensor_map import TensorElement, TensorMap
from tests.support import bindings
from tests.support.driver import FakeDriver

_STATUS = cuda.CUstreamCaptureStatus


class StreamsDriver(FakeDriver):
    """It tells streams apart, runs them interleaved, and forbids during a capture what the driver forbids."""

    def __init__(self):
        super().__init__()
        self.stack, self.queues, self.recording, self.stream = [], {}, None, 0
        self.numbers = itertools.count(100)

    def cuCtxCreate(self, parameters, flags, device):
        super().cuCtxCreate(parameters, flags, device)
        self.stack.append(cuda.CUcontext(next(self.numbers)))
        return self.stack[-1]

    def cuCtxDestroy(self, context):
        assert self.stack.pop() is context

    def cuCtxGetCurrent(self):
        return self.stack[-1] if self.stack else cuda.CUcontext(0)

    def cuCtxPushCurrent(self, context):
        self.stack.append(context)

    def cuCtxPopCurrent(self):
        return self.stack.pop()

    def cuStreamCreate(self, flags):
        return cuda.CUstream(next(self.numbers))

    def cuStreamBeginCapture(self, stream, mode):
        self.captured, self.recording = [], (int(stream), next(self.numbers))

    def cuStreamIsCapturing(self, stream):
        is_active = self.captured is not None and int(stream) == self.recording[0]
        return _STATUS.CU_STREAM_CAPTURE_STATUS_ACTIVE if is_active else _STATUS.CU_STREAM_CAPTURE_STATUS_NONE

    def cuStreamGetCaptureInfo(self, stream):
        return self.cuStreamIsCapturing(stream), cuda.cuuint64_t(self.recording[1]), None, [], [], 0

    def cuStreamGetId(self, stream):
        assert self.captured is None
        return int(stream)

    def cuMemAlloc(self, size):
        assert self.captured is None
        block = np.full(size + 256, 0xA5, np.uint8)
        block = block[-block.ctypes.data % 256 :][:size]
        self.memory[block.ctypes.data] = block
        return cuda.CUdeviceptr(block.ctypes.data)

    def cuModuleGetFunction(self, module, name):
        assert self.captured is None
        return super().cuModuleGetFunction(module, name)

    def enqueue(self, label, work):
        is_recorded = self.captured is not None and self.stream == self.recording[0]
        (self.captured if is_recorded else self.queues.setdefault(self.stream, [])).append((label, work))

    def cuMemsetD8Async(self, address, byte, size, stream):
        self.stream = int(stream)
        super().cuMemsetD8Async(address, byte, size, stream)

    def cuLaunchKernelEx(self, config, *rest):
        self.stream = int(config.hStream)
        super().cuLaunchKernelEx(config, *rest)

    def cuGraphLaunch(self, graph, stream):
        self.queues.setdefault(int(stream), []).extend(graph)

    def cuCtxSynchronize(self):
        assert self.captured is None
        self.pending = list(filter(None, itertools.chain(*itertools.zip_longest(*self.queues.values()))))
        self.queues = {}
        super().cuCtxSynchronize()

    def cuTensorMapEncodeTiled(self, element, rank, address, *lists_and_modes):
        assert element.name.endswith("UINT32") and not any(lists_and_modes[4:])
        tensor = TensorMap(TensorElement.U32, *(tuple(map(int, each)) for each in lists_and_modes[:4]))
        encoded = cuda.CUtensorMap()
        ctypes.memmove(encoded.getPtr(), tensor_encoding.encode(tensor, address), 128)
        return encoded


def _define_kernels(driver, pair):
    def words(address):
        return driver.bytes_at(int(address)).view(np.uint32)

    def total(out, x, n):
        words(out)[0] = words(x)[:n].sum()

    def total_split(out, range_, sum_, tickets):
        x, n, _ = struct.unpack("<Qii", range_.tobytes())
        words(sum_)[:1] += words(x)[:n].sum(dtype=np.uint32)
        words(tickets)[:1] += 8
        if words(tickets)[0] == 8:
            words(out)[0] = words(sum_)[0]

    def total_atomic(out, x):
        words(out)[:1] += words(x)[:64].sum(dtype=np.uint32)

    def tile(out, x):
        words(out)[:128] = words(x)[128:640].reshape(8, 64)[:, :16].ravel()

    def tile_tma(out, encoded):
        tensor, address = tensor_encoding.decode(encoded.tobytes())
        assert tensor == bindings.ROWS
        tile(out, address - 512)

    def twice(y, x):
        words(y)[:32] = 2 * words(x)[:32]

    def plus_one(z, y):
        words(z)[:32] = words(y)[:32] + 1

    def fused(z, y, x):
        twice(y, x)
        plus_one(z, y)

    types = {total: "u8 u8 i4", total_split: "u8 V16 u8 u8", tile_tma: "u8 V128", fused: "u8 u8 u8"}
    for body in (*types, total_atomic, tile, twice, plus_one):
        for image in pair[:2]:
            driver.kernels[image, body.__name__] = body, 1.0, types.get(body, "u8 u8").split()


@pytest.fixture(scope="session")
def pair():
    return bindings.pair()


@pytest.fixture
def driver(monkeypatch, pair):
    fake = StreamsDriver()
    fake.install(monkeypatch)
    _define_kernels(fake, pair)
    return fake
