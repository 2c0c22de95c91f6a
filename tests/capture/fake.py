"""A driver with graphs. Its memory is the host's, and its kernels are those of kernels.cu in Python."""

import ctypes
import itertools
import re
import struct
from dataclasses import dataclass, field

import numpy as np
from cuda.bindings import driver as cuda

from sass2mlir.binary import attributes
from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.outline import Outline
from sass2mlir.binary.resources import kernel_resources
from tools.toolchain import compile_cubin

Status = cuda.CUresult
_ids = itertools.count(1)


class Refused(Exception):
    pass


def floats(value, count=32):
    return np.ctypeslib.as_array((ctypes.c_float * count).from_address(int.from_bytes(value, "little")))


def scale(x, y, factor, count):
    count = int.from_bytes(count, "little")
    floats(y, count)[:] = floats(x, count) * struct.unpack("<f", factor)[0]


BODIES = {
    "scale": scale,
    "increment": lambda x: np.add(floats(x), 1, out=floats(x)),
    "follow": lambda x, y: np.add(floats(x), 1, out=floats(y)),
}


class Module:
    """As a real one, its handle is the address of a struct that leads to its neighbour and to its cubin."""

    def __init__(self, image, previous, retains):
        self.image, self.copy = image, ctypes.create_string_buffer(image if retains else b"")
        self.details, self.struct = (ctypes.c_uint64 * 256)(), (ctypes.c_uint64 * 256)()
        self.details[3] = ctypes.addressof(self.copy)
        self.struct[:3] = previous, 12345, ctypes.addressof(self.details)
        self.handle = ctypes.addressof(self.struct)
        self.resources = {each.name: each for each in kernel_resources(image)}
        self.layouts = {each.name: attributes.parameters(each) for each in Cubin.parse(image).functions}


@dataclass
class Node:
    kind: str
    work: object
    parameters: object = None
    attributes: dict = field(default_factory=dict)
    held: object = None
    handle: int = field(default_factory=_ids.__next__)


class GraphDriver:
    def __init__(self):
        self.retains = True  # whether a handle leads to its cubin
        self.context = 0
        self.memory, self.modules, self.functions, self.kernels = {}, {}, {}, {}
        self.graphs, self.nodes, self.executables, self.blocking = {}, {}, {}, set()
        self.recording, self.spoiled = {}, set()
        self.mode = cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
        self._entered, self._id = [], next(_ids)
        self._edges = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 5)(self._fill_edges)

    def install(self, monkeypatch):
        def bind(name):
            def function(*arguments):
                try:
                    result = getattr(self, name)(*arguments)
                except Refused as refusal:
                    return getattr(Status, f"CUDA_ERROR_{refusal.args[0]}"), *refusal.args[1:]
                results = result if isinstance(result, tuple) else () if result is None else (result,)
                return Status.CUDA_SUCCESS, *results

            function.__name__ = name
            return function

        for name in filter(lambda name: name.startswith("cu"), dir(self)):
            monkeypatch.setattr(cuda, name, bind(name))

    def ignore(self, *_):
        pass

    cuInit = cuModuleUnload = cuLibraryUnload = cuLinkDestroy = ignore

    def cuDeviceGet(self, index):
        return index

    def cuDevicePrimaryCtxRetain(self, device):
        return cuda.CUcontext(77)

    def cuCtxSetCurrent(self, context):
        self.context = int(context)

    def cuCtxGetCurrent(self):
        return cuda.CUcontext(self.context)

    def cuCtxGetId(self, context):
        return self._id

    def cuCtxPushCurrent(self, context):
        self._entered.append(self.context)
        self.context = int(context)

    def cuCtxPopCurrent(self):
        self.context = self._entered.pop()

    def _forbid(self, streams, *outputs):
        if streams:
            self.spoiled |= set(streams)
            raise Refused("STREAM_CAPTURE_UNSUPPORTED", *outputs)

    def cuCtxSynchronize(self):
        self._forbid(self.recording)

    def cuStreamSynchronize(self, stream):
        self._forbid(self.recording.keys() & {int(stream)})

    def cuStreamCreate(self, flags):
        handle = 100 + next(_ids)
        if flags == cuda.CUstream_flags.CU_STREAM_DEFAULT:
            self.blocking.add(handle)
        return cuda.CUstream(handle)

    def cuThreadExchangeStreamCaptureMode(self, mode):
        self.mode, mode = mode, self.mode
        return mode

    def cuMemAlloc(self, size):
        if self.mode != cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED:
            self._forbid(self.recording, None)
        block = np.full(size + 512, 0xA5, np.uint8)
        address = block.ctypes.data + 256 - block.ctypes.data % 256
        self.memory[address] = size, block
        return cuda.CUdeviceptr(address)

    def cuMemGetAddressRange(self, address):
        for base, (size, _) in self.memory.items():
            if base <= address < base + size:
                return cuda.CUdeviceptr(base), size
        raise Refused("NOT_FOUND", None, None)

    def cuMemcpy(self, destination, source, size):
        self._enqueue(0, Node("memcpy", lambda: ctypes.memmove(destination, source, size)))

    def cuMemsetD8(self, address, byte, size):
        self.cuMemsetD8Async(address, byte, size, 0)

    def cuMemsetD8Async(self, address, byte, size, stream):
        parameters = cuda.CUDA_MEMSET_NODE_PARAMS()
        parameters.dst = address
        self._enqueue(stream, Node("memset", lambda: ctypes.memset(address, byte, size), parameters))

    def cuMemcpyDtoDAsync(self, destination, source, size, stream):
        parameters = cuda.CUDA_MEMCPY3D()
        parameters.dstMemoryType, parameters.dstDevice = cuda.CUmemorytype.CU_MEMORYTYPE_DEVICE, destination
        self._enqueue(stream, Node("memcpy", lambda: ctypes.memmove(destination, source, size), parameters))

    def cuTensorMapEncodeTiled(self, *_):
        raise Refused("INVALID_VALUE", None)

    def cuLinkCreate(self, count, options, values):
        return [[]]

    def cuLinkAddData(self, state, kind, text, size, name, count, options, values):
        number = int(re.search(rb"\], (\d+);", text)[1])
        source = f'__device__ int variable; extern "C" __global__ void sample() {{ variable = {number}; }}'
        state[0] = ctypes.create_string_buffer(compile_cubin(source).read_bytes())

    def cuLinkComplete(self, state):
        return ctypes.addressof(state[0]), len(state[0]) - 1

    def cuModuleLoadData(self, image):
        if isinstance(image, int):
            image = ctypes.string_at(
                image, Outline(memoryview((ctypes.c_char * 2**20).from_address(image))).size()
            )
        module = Module(image, next(reversed(self.modules), 0), self.retains)
        self.modules[module.handle] = module
        return cuda.CUmodule(module.handle)

    def cuLibraryLoadData(self, image, jit, jit_values, jit_count, options, values, count):
        return cuda.CUlibrary(int(self.cuModuleLoadData(image)))

    def cuModuleGetFunction(self, module, name):
        self.functions[handle := next(_ids)] = self.modules[int(module)], name.decode()
        return cuda.CUfunction(handle)

    def cuLibraryGetKernel(self, library, name):
        self.kernels[handle := next(_ids)] = self.cuModuleGetFunction(library, name)
        return cuda.CUkernel(handle)

    def cuKernelGetFunction(self, kernel):
        assert isinstance(kernel, cuda.CUkernel)
        return self.kernels[int(kernel)]

    def cuModuleGetFunctionCount(self, module):
        return len(self.modules[int(module)].resources)

    def cuModuleEnumerateFunctions(self, count, module):
        return [
            self.cuModuleGetFunction(module, name.encode()) for name in self.modules[int(module)].resources
        ]

    def cuFuncGetModule(self, function):
        return cuda.CUmodule(self.functions[int(function)][0].handle)

    def cuFuncGetName(self, function):
        return self.functions[int(function)][1].encode()

    def cuFuncGetParamInfo(self, function, index):
        module, name = self.functions[int(function)]
        if index >= len(module.layouts[name]):
            raise Refused("INVALID_VALUE", None, None)
        return tuple(module.layouts[name][index])

    def cuFuncGetAttribute(self, attribute, function):
        module, name = self.functions[int(function)]
        own = module.resources[name]
        return {
            "BINARY_VERSION": 90,
            "NUM_REGS": own.registers,
            "SHARED_SIZE_BYTES": max(own.shared - 1024, 0),
            "LOCAL_SIZE_BYTES": own.stack,
        }[attribute.name.removeprefix("CU_FUNC_ATTRIBUTE_")]

    def cuLaunchKernelEx(self, config, function, places, extra):
        launch = cuda.CUDA_KERNEL_NODE_PARAMS()
        if int(function) in self.kernels:
            launch.kern, function = int(function), self.kernels[int(function)]
        else:
            launch.func = function
        for name in (*(f"{of}Dim{axis}" for of in ("grid", "block") for axis in "XYZ"), "sharedMemBytes"):
            setattr(launch, name, getattr(config, name))
        module, name = self.functions[int(function)]
        layout = module.layouts[name]
        if extra:
            _, address, _, size, _ = (ctypes.c_size_t * 5).from_address(extra)
            size = ctypes.c_size_t(ctypes.c_size_t.from_address(size).value)
            data = ctypes.create_string_buffer(ctypes.string_at(address, size.value))
            values = [data.raw[offset : offset + length] for offset, length in layout]
            held = data, size, (ctypes.c_size_t * 5)(2, ctypes.addressof(size), 1, ctypes.addressof(data), 0)
            launch.extra = ctypes.addressof(held[-1])
        else:
            given = (ctypes.c_void_p * len(layout)).from_address(places or id(self))
            values = [ctypes.string_at(at, length) for at, (_, length) in zip(given, layout, strict=True)]
            copies = list(map(ctypes.create_string_buffer, values))
            held = copies, (ctypes.c_void_p * len(layout))(*map(ctypes.addressof, copies))
            launch.kernelParams = ctypes.addressof(held[-1])
        given = {each.id.name.removeprefix("CU_LAUNCH_ATTRIBUTE_"): each for each in config.attrs or ()}
        given = {name: ctypes.string_at(each.value.getPtr(), 64) for name, each in given.items()}
        node = Node("kernel", lambda: BODIES.get(name, self.ignore)(*values), launch, given, held)
        self._enqueue(config.hStream, node)

    def _enqueue(self, stream, node):
        if not int(stream):
            self._forbid(self.recording.keys() & self.blocking)
        if int(stream) in self.recording:
            self.recording[int(stream)].append(node)
            self.nodes[node.handle] = node
        else:
            node.work()

    def cuStreamBeginCapture(self, stream, mode):
        assert int(stream) not in (0, *self.recording)
        self.recording[int(stream)] = []

    def cuStreamIsCapturing(self, stream):
        return cuda.CUstreamCaptureStatus((int(stream) in self.recording) + (int(stream) in self.spoiled))

    def cuStreamEndCapture(self, stream):
        nodes = self.recording.pop(int(stream))
        if int(stream) in self.spoiled:
            self.spoiled.remove(int(stream))
            raise Refused("STREAM_CAPTURE_INVALIDATED", None)
        self.graphs[handle := next(_ids)] = nodes
        return cuda.CUgraph(handle)

    def cuGraphDestroy(self, graph):
        del self.graphs[int(graph)]

    def cuGraphGetNodes(self, graph, count):
        """Backwards, since the driver promises no order."""
        nodes = self.graphs[int(graph)]
        return [cuda.CUgraphNode(node.handle) for node in reversed(nodes)][:count], len(nodes)

    def cuGetProcAddress(self, name, version, flags):
        assert (name, version) == (b"cuGraphGetEdges", 12030)
        return ctypes.cast(self._edges, ctypes.c_void_p).value, 0

    def _fill_edges(self, graph, sources, targets, data, count):
        edges = list(itertools.pairwise(self.graphs[graph]))
        for index, (source, target) in enumerate(edges if sources else ()):
            is_early = "PROGRAMMATIC_STREAM_SERIALIZATION" in target.attributes
            for array, value in (
                (sources, source.handle),
                (targets, target.handle),
                (data, is_early * 0x10001),
            ):
                ctypes.c_uint64.from_address(array + 8 * index).value = value
        ctypes.c_size_t.from_address(count).value = len(edges)
        return 0

    def cuGraphNodeGetType(self, node):
        return getattr(cuda.CUgraphNodeType, f"CU_GRAPH_NODE_TYPE_{self.nodes[int(node)].kind.upper()}")

    def cuGraphKernelNodeGetParams(self, node):
        return self.nodes[int(node)].parameters

    cuGraphMemsetNodeGetParams = cuGraphMemcpyNodeGetParams = cuGraphKernelNodeGetParams

    def cuGraphKernelNodeGetAttribute(self, node, key):
        value, name = cuda.CUkernelNodeAttrValue(), key.name.removeprefix("CU_LAUNCH_ATTRIBUTE_")
        ctypes.memmove(value.getPtr(), self.nodes[int(node)].attributes.get(name, bytes(64)), 64)
        return value

    def cuGraphInstantiate(self, graph, flags):
        self.executables[handle := next(_ids)] = list(self.graphs[int(graph)])
        return cuda.CUgraphExec(handle)

    def cuGraphExecDestroy(self, executable):
        del self.executables[int(executable)]

    def cuGraphClone(self, graph):
        self.graphs[handle := next(_ids)] = list(self.graphs[int(graph)])
        return cuda.CUgraph(handle)

    def cuGraphNodeFindInClone(self, node, clone):
        return [int(clone), int(node)]

    def cuGraphDestroyNode(self, found):
        self.graphs[found[0]].remove(self.nodes[found[1]])

    def cuGraphLaunch(self, executable, stream):
        for node in self.executables[int(executable)]:
            node.work()
