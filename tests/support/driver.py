"""A driver that runs Python functions as kernels."""

import ctypes
import functools
from dataclasses import dataclass

import numpy as np
from cuda.bindings import driver as cuda

from sass2mlir.binary.cubin import Cubin
from sass2mlir.runtime.fingerprints import fingerprint_of

SUCCESS = cuda.CUresult.CUDA_SUCCESS
CACHE_SIZE = 1 << 12
MULTIPROCESSORS = 2


@dataclass
class Launched:
    kernel: str
    grid: tuple
    block: tuple
    shared: int
    attributes: dict


class FakeDriver:
    """As on a GPU, work happens only when the host waits for it, and a capture records it instead."""

    def __init__(self):
        self.kernels = {}  # (image, name) -> (body, milliseconds, parameter types)
        self.families = {}  # name -> (function of the kernel's text, parameter types)
        self.devices = [("Fake H100", 9, 0)]
        self.failing = {}  # function -> status
        self.history = []  # of the work done, in order
        self.launches = []
        self.allowed = {}
        self.memory = {}
        self.clock = 0.0
        self.stamps = {}
        self.pending, self.captured = [], None
        self.contexts = 0
        self.modules = 0

    def define(self, cubin, name, types, body, milliseconds=1.0):
        """A type such as "f4" is a scalar, and "f4*" a pointer to a whole buffer."""
        self.kernels[cubin.read_bytes(), name] = body, milliseconds, types.split()

    def define_all(self, name, types, behaviour):
        """For a kernel in any cubin. `behaviour` takes its text, and gives the body and its milliseconds."""
        self.families[name] = behaviour, types.split()

    def kernel(self, image, name):
        if name == "fingerprint":
            return self.fingerprint, 0.0, ["u8"] * 3
        if (image, name) in self.kernels:
            return self.kernels[image, name]
        behaviour, types = self.families[name]
        return *behaviour(text_of(image, name)), types

    def fingerprint(self, address, size, total):
        data = np.frombuffer(ctypes.string_at(int(address), int(size)), np.uint8)
        ctypes.c_uint64.from_address(int(total)).value += fingerprint_of(data)

    def install(self, monkeypatch):
        def bind(name):
            def function(*arguments):
                if name in self.failing:
                    return (self.failing[name],)
                result = getattr(self, name)(*arguments)
                return (
                    SUCCESS,
                    *(result if isinstance(result, tuple) else [] if result is None else [result]),
                )

            function.__name__ = name
            return function

        for name in filter(lambda name: name.startswith("cu"), dir(self)):
            monkeypatch.setattr(cuda, name, bind(name))

    def enqueue(self, label, work):
        (self.pending if self.captured is None else self.captured).append((label, work))

    def ignore(self, *_):
        pass

    cuInit = cuStreamQuery = cuGraphDestroy = cuGraphExecDestroy = ignore

    def cuDeviceGetCount(self):
        return len(self.devices)

    def cuDeviceGet(self, index):
        return index

    def cuDeviceGetName(self, length, device):
        return self.devices[device][0].encode().ljust(length, b"\0")

    def cuDeviceGetAttribute(self, attribute, device):
        _, major, minor = self.devices[device]
        answers = {"MAJOR": major, "MINOR": minor, "SIZE": CACHE_SIZE, "COUNT": MULTIPROCESSORS}
        return answers[attribute.name.rpartition("_")[2]]

    def cuCtxCreate(self, parameters, flags, device):
        self.contexts += 1
        self.device = device
        return object()

    def cuCtxDestroy(self, context):
        self.contexts -= 1

    def cuStreamCreate(self, flags):
        return cuda.CUstream(1)

    def cuCtxSynchronize(self):
        while self.pending:
            label, work = self.pending.pop(0)
            self.history.append(label)
            work()

    def cuMemGetInfo(self):
        return 1 << 30, 1 << 30

    def cuMemAlloc(self, size):
        block = np.full(size, 0xA5, np.uint8)
        self.memory[block.ctypes.data] = block
        return block.ctypes.data

    def cuMemFree(self, address):
        del self.memory[address]

    def cuMemsetD8Async(self, address, byte, size, stream):
        self.enqueue(f"set {size}", lambda: self.bytes_at(address, size).fill(byte))

    def bytes_at(self, address, size=None):
        """By default up to the end of the allocation."""
        start = max(start for start in self.memory if start <= address)
        rest = self.memory[start][address - start :]
        assert len(rest) >= (size or 0), "past the end of an allocation"
        return rest[:size]

    def copy(self, destination, source, size, stream):
        self.enqueue("copy", lambda: ctypes.memmove(destination, source, size))

    cuMemcpyHtoDAsync = cuMemcpyDtoHAsync = cuMemcpyDtoDAsync = copy

    def cuModuleLoadData(self, image):
        self.modules += 1
        return image

    def cuModuleUnload(self, module):
        self.modules -= 1

    def cuOccupancyMaxActiveBlocksPerMultiprocessor(self, function, threads, shared):
        return min(2, (227 << 10) // max(shared, 1))

    def cuModuleGetFunction(self, module, name):
        return [module, name.decode()]

    def cuFuncSetAttribute(self, function, attribute, value):
        self.allowed[function[1], attribute.name.removeprefix("CU_FUNC_ATTRIBUTE_")] = value

    def cuLaunchKernelEx(self, config, function, parameters, extra):
        body, milliseconds, types = self.kernel(*function)
        places = (ctypes.c_void_p * len(types)).from_address(parameters)
        arguments = [self.argument(kind, place) for kind, place in zip(types, places, strict=True)]
        grid, block = (tuple(getattr(config, f"{of}Dim{axis}") for axis in "XYZ") for of in ("grid", "block"))
        attributes = dict(map(describe, config.attrs or ()))
        assert len(attributes) == config.numAttrs
        self.launches.append(Launched(function[1], grid, block, config.sharedMemBytes, attributes))

        def work():
            body(*arguments)
            self.clock += milliseconds

        self.enqueue(f"{function[1]} {milliseconds:g}", work)

    def argument(self, kind, place):
        if kind.endswith("*"):
            return self.memory[ctypes.c_uint64.from_address(place).value].view(kind[:-1])
        return np.frombuffer(ctypes.string_at(place, np.dtype(kind).itemsize), kind)[0]

    def cuEventCreate(self, flags):
        return object()

    def cuEventRecordWithFlags(self, event, stream, flags):
        self.enqueue("event", lambda: self.stamps.update({event: self.clock}))

    def cuEventElapsedTime(self, start, end):
        return self.stamps[end] - self.stamps[start]

    def cuStreamBeginCapture(self, stream, mode):
        self.captured = []

    def cuStreamEndCapture(self, stream):
        graph, self.captured = self.captured, None
        return graph

    def cuGraphInstantiate(self, graph, flags):
        return graph

    def cuGraphLaunch(self, graph, stream):
        self.pending += graph


@functools.cache
def text_of(image, name):
    return next(function.text for function in Cubin.parse(image).functions if function.name == name)


def describe(attribute):
    name, value = attribute.id.name.removeprefix("CU_LAUNCH_ATTRIBUTE_"), attribute.value
    if name == "CLUSTER_DIMENSION":
        return name, (value.clusterDim.x, value.clusterDim.y, value.clusterDim.z)
    return name, value.cooperative if name == "COOPERATIVE" else value.programmaticStreamSerializationAllowed
