"""A program that uses the driver alone, whether that is real or fake."""

import ctypes
import struct
from pathlib import Path

import numpy as np
from cuda.bindings import driver as cuda

from sass2mlir.runtime.driver import call
from tools.toolchain import compile_cubin

SOURCE = Path(__file__).with_name("kernels.cu")
# Functions of the same name and attributes, which differ in one constant.
TWIN = 'extern "C" __global__ void twin(float *x) {{ x[threadIdx.x] += {}; }}'


def image():
    return compile_cubin(SOURCE).read_bytes()


def twin(constant):
    return compile_cubin(TWIN.format(constant)).read_bytes()


def start():
    call(cuda.cuInit, 0)
    call(cuda.cuCtxSetCurrent, call(cuda.cuDevicePrimaryCtxRetain, call(cuda.cuDeviceGet, 0)))


def functions(cubin):
    module = call(cuda.cuModuleLoadData, cubin)
    return lambda name: call(cuda.cuModuleGetFunction, module, name.encode())


def upload(array):
    address = int(call(cuda.cuMemAlloc, array.nbytes))
    call(cuda.cuMemcpy, address, array.ctypes.data, array.nbytes)
    return address


def download(address, count, dtype=np.float32):
    call(cuda.cuCtxSynchronize)
    array = np.empty(count, dtype)
    call(cuda.cuMemcpy, array.ctypes.data, address, array.nbytes)
    return array


def pointer(address):
    return struct.pack("<Q", address)


def launch(function, stream, *values, grid=1, block=32, shared=0, packed=None, **attributes):
    """`packed` gives all parameters as one buffer. The attributes are cluster, cooperative and dependent."""
    config = cuda.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = grid, 1, 1
    config.blockDimX, config.blockDimY, config.blockDimZ = block, 1, 1
    config.sharedMemBytes, config.hStream = shared, stream
    if attributes:
        config.attrs, config.numAttrs = [_attribute(*each) for each in attributes.items()], len(attributes)
    held = [ctypes.create_string_buffer(value) for value in (values if packed is None else [packed])]
    if packed is None:
        places = (ctypes.c_void_p * len(held))(*map(ctypes.addressof, held))
        call(cuda.cuLaunchKernelEx, config, function, ctypes.addressof(places) if held else 0, 0)
    else:
        size = ctypes.c_size_t(len(packed))
        extra = (ctypes.c_size_t * 5)(1, ctypes.addressof(held[0]), 2, ctypes.addressof(size), 0)
        call(cuda.cuLaunchKernelEx, config, function, 0, ctypes.addressof(extra))


def _attribute(name, number):
    attribute, ids = cuda.CUlaunchAttribute(), cuda.CUlaunchAttributeID
    if name == "cluster":
        attribute.id, shape = ids.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, attribute.value.clusterDim
        shape.x, shape.y, shape.z = number, 1, 1
    elif name == "cooperative":
        attribute.id, attribute.value.cooperative = ids.CU_LAUNCH_ATTRIBUTE_COOPERATIVE, number
    else:
        attribute.id = ids.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        attribute.value.programmaticStreamSerializationAllowed = number
    return attribute
