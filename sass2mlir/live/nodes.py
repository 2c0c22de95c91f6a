"""Making a graph's kernel node launch a rewritten kernel. It is edited in place, so its edges stay."""

import ctypes
from dataclasses import replace

from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.launch.model import Argument, Launch
from sass2mlir.launch.sidecar.keeping import keeping
from sass2mlir.live.rewriter import Request
from sass2mlir.runtime.adapter import Adapter
from sass2mlir.runtime.capturing.kernel import CapturedKernel
from sass2mlir.runtime.driver import DriverError, Handle, call

_DYNAMIC_SHARED = "MAX_DYNAMIC_SHARED_SIZE_BYTES"
_SET_BY_THE_HOST = (
    *(_DYNAMIC_SHARED, "PREFERRED_SHARED_MEMORY_CARVEOUT", "NON_PORTABLE_CLUSTER_SIZE_ALLOWED"),
    *("REQUIRED_CLUSTER_WIDTH", "REQUIRED_CLUSTER_HEIGHT", "REQUIRED_CLUSTER_DEPTH"),
    "CLUSTER_SCHEDULING_POLICY_PREFERENCE",
)
_VALUE_BYTES = 64  # of a CUlaunchAttributeValue

# None is ever closed: unloading waits for the GPU, which a finalizer must not, lest it spoil a capture.
_adapters: dict[tuple[object, ...], Adapter] = {}


def replace_node(kernel: CapturedKernel, request: Request, image: bytes) -> None:
    """Raises RefusalError, with the node as it was, unless all its attributes can be kept."""
    arguments = tuple(Argument(str(index), data) for index, data in enumerate(kernel.parameters))
    shape = kernel.grid, kernel.block, kernel.dynamic_shared
    launch = Launch(kernel.name, *shape, arguments, kernel.cluster, kernel.cooperative)
    try:
        (new,) = _adapter(kernel, request, image).prepare([launch])  # an edit keeps its one launch
        _copy_function_attributes(kernel.function, new.function)
    except BadInputError as error:
        raise RefusalError(f"the new code cannot stand in: {error}") from error
    attributes = _node_attributes(kernel.node)
    try:
        _set_launch(kernel.node, new.function, new.launch, new.values, attributes)
    except DriverError as error:
        _set_launch(kernel.node, kernel.function, launch, kernel.parameters, attributes)
        raise RefusalError(f"its node cannot be changed: {error}") from error


def _adapter(kernel: CapturedKernel, request: Request, image: bytes) -> Adapter:
    """One for each original function, since it takes on that one's attributes."""
    key = int(call(cuda.cuCtxGetId, call(cuda.cuCtxGetCurrent))), int(kernel.function), request, image
    if key not in _adapters:
        sidecar = keeping(request.cubin, image, blocks={kernel.name: request.blocks})
        bindings = tuple(binding for binding in sidecar.bindings if binding.name == kernel.name)
        _adapters[key] = Adapter(request.cubin, image, replace(sidecar, bindings=bindings))  # loads no others
    return _adapters[key]


def _copy_function_attributes(old: Handle, new: Handle) -> None:
    for name in _SET_BY_THE_HOST:
        attribute = getattr(cuda.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
        wanted, found = (call(cuda.cuFuncGetAttribute, attribute, function) for function in (old, new))
        # A host may lower its limit again after a launch, so the node's own need can be the greater.
        if wanted > found if name == _DYNAMIC_SHARED else wanted != found:
            call(cuda.cuFuncSetAttribute, new, attribute, wanted)


def _set_launch(
    node: Handle, function: Handle, launch: Launch, values: tuple[bytes, ...], attributes: dict[Handle, bytes]
) -> None:
    buffers = [ctypes.create_string_buffer(value) for value in values]  # the driver copies them
    pointers = (ctypes.c_void_p * len(buffers))(*map(ctypes.addressof, buffers))
    settings = cuda.CUDA_KERNEL_NODE_PARAMS()
    settings.func = function
    settings.gridDimX, settings.gridDimY, settings.gridDimZ = launch.grid
    settings.blockDimX, settings.blockDimY, settings.blockDimZ = launch.block
    settings.sharedMemBytes = launch.dynamic_shared
    settings.kernelParams = ctypes.addressof(pointers) if buffers else 0
    call(cuda.cuGraphKernelNodeSetParams, node, settings)
    for key in _changed(node, attributes):  # the driver does not promise to keep them
        value = cuda.CUkernelNodeAttrValue()
        ctypes.memmove(value.getPtr(), attributes[key], _VALUE_BYTES)
        call(cuda.cuGraphKernelNodeSetAttribute, node, key, value)
    if lost := _changed(node, attributes):
        raise DriverError(f"the driver does not keep {lost[0].name}")


def _changed(node: Handle, attributes: dict[Handle, bytes]) -> list[Handle]:
    now = _node_attributes(node)
    return [key for key, value in attributes.items() if now.get(key) != value]


def _node_attributes(node: Handle) -> dict[Handle, bytes]:
    """All that the bindings know, but for those that the driver does not hold for nodes."""
    answers = {
        key: cuda.cuGraphKernelNodeGetAttribute(node, key) for key in cuda.CUkernelNodeAttrID if key.value
    }
    return {
        key: ctypes.string_at(value.getPtr(), _VALUE_BYTES)
        for key, (status, value) in answers.items()
        if status == cuda.CUresult.CUDA_SUCCESS
    }
