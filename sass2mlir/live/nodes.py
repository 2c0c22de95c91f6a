"""Making a graph's kernel node launch a rewritten kernel. It is edited in place, so its edges stay."""

import contextlib
import ctypes

from cuda.bindings import driver as cuda

from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.launch.model import Argument, Launch
from sass2mlir.launch.sidecar.domain import meets
from sass2mlir.launch.sidecar.model import Sidecar
from sass2mlir.runtime.adapter import Adapter
from sass2mlir.runtime.capturing.kernel import CapturedKernel
from sass2mlir.runtime.capturing.result import Capture
from sass2mlir.runtime.driver import DriverError, Handle, call
from sass2mlir.runtime.module import Filling

_DYNAMIC_SHARED = "MAX_DYNAMIC_SHARED_SIZE_BYTES"
_SET_BY_THE_HOST = (
    *(_DYNAMIC_SHARED, "PREFERRED_SHARED_MEMORY_CARVEOUT", "NON_PORTABLE_CLUSTER_SIZE_ALLOWED"),
    *("REQUIRED_CLUSTER_WIDTH", "REQUIRED_CLUSTER_HEIGHT", "REQUIRED_CLUSTER_DEPTH"),
    "CLUSTER_SCHEDULING_POLICY_PREFERENCE",
)
_COOPERATIVE = cuda.CUkernelNodeAttrID.CU_LAUNCH_ATTRIBUTE_COOPERATIVE
_VALUE_BYTES = 64  # of a CUlaunchAttributeValue

# None is ever closed: unloading waits for the GPU, which a finalizer must not, lest it spoil a capture.
_adapters: dict[tuple[object, ...], Adapter] = {}


def is_plain(kernel: CapturedKernel) -> bool:
    """A node keeps its attributes and its edges, and these would not suit another kernel."""
    return not (kernel.cluster or kernel.cooperative or kernel.is_dependent)


def is_kept(kernel: CapturedKernel, sidecar: Sidecar) -> bool:
    """Whether its launch, at its real addresses, is outside the domain of every replacement."""
    launches = [launch_of(kernel)]
    return not any(binding.launches and meets(binding.domain, launches) for binding in sidecar.bindings)


def replace_node(
    capture: Capture, kernel: CapturedKernel, source: bytes, image: bytes, sidecar: Sidecar
) -> None:
    """Raises RefusalError, with the graph as it was, unless all the node's attributes can be kept."""
    launch = launch_of(kernel)
    try:
        new, *more = _adapter(kernel, source, image, sidecar).prepare([launch])
        if more or new.launch.cluster != launch.cluster or new.launch.cooperative < launch.cooperative:
            raise RefusalError("its replacement is not one launch of the same kind")
        if new.launch.kernel == kernel.name:
            _copy_function_attributes(kernel.function, new.function)
    except BadInputError as error:
        raise RefusalError(f"the new code cannot stand in: {error}") from error
    attributes = node_attributes(kernel.node)
    try:
        with contextlib.ExitStack() as undo:
            for fill in new.fills:
                undo.callback(call, cuda.cuGraphDestroyNode, reset := _add_reset(capture, kernel, fill))
                add_edge(capture, reset, kernel.node)
            undo.callback(set_launch, kernel.node, kernel.function, launch, kernel.parameters, attributes)
            needed = {_COOPERATIVE: (1).to_bytes(_VALUE_BYTES, "little")} if new.launch.cooperative else {}
            set_launch(kernel.node, new.function, new.launch, new.values, attributes | needed)
            undo.pop_all()
    except DriverError as error:
        raise RefusalError(f"its node cannot be changed: {error}") from error


def launch_of(kernel: CapturedKernel) -> Launch:
    arguments = tuple(Argument(str(index), data) for index, data in enumerate(kernel.parameters))
    shape = kernel.grid, kernel.block, kernel.dynamic_shared
    return Launch(kernel.name, *shape, arguments, kernel.cluster, kernel.cooperative)


def add_edge(capture: Capture, first: Handle, second: Handle) -> None:
    call(cuda.cuGraphAddDependencies, capture.graph, [first], [second], [cuda.CUgraphEdgeData()], 1)


def context_id() -> int:
    """Of the current context. Unlike its handle, this is never used again."""
    return int(call(cuda.cuCtxGetId, call(cuda.cuCtxGetCurrent)))


def _adapter(kernel: CapturedKernel, source: bytes, image: bytes, sidecar: Sidecar) -> Adapter:
    """One for each original function, since it takes on that one's attributes."""
    key = context_id(), int(kernel.function), sidecar
    if key not in _adapters:
        _adapters[key] = Adapter(source, image, sidecar)
    return _adapters[key]


def _add_reset(capture: Capture, kernel: CapturedKernel, fill: Filling) -> Handle:
    """A memset node that waits for all that the kernel's node waits for."""
    after = next(node.after for node in capture.nodes if node.node is kernel.node)
    before = [capture.nodes[place].node for place in after]
    memset = cuda.CUDA_MEMSET_NODE_PARAMS()
    memset.dst, memset.value, memset.width = fill
    memset.elementSize = memset.height = 1
    return call(cuda.cuGraphAddMemsetNode, capture.graph, before, len(before), memset, capture.context)


def _copy_function_attributes(old: Handle, new: Handle) -> None:
    for name in _SET_BY_THE_HOST:
        attribute = getattr(cuda.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
        wanted, found = (call(cuda.cuFuncGetAttribute, attribute, function) for function in (old, new))
        # A host may lower its limit again after a launch, so the node's own need can be the greater.
        if wanted > found if name == _DYNAMIC_SHARED else wanted != found:
            call(cuda.cuFuncSetAttribute, new, attribute, wanted)


def set_launch(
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
    now = node_attributes(node)
    return [key for key, value in attributes.items() if now.get(key) != value]


def node_attributes(node: Handle) -> dict[Handle, bytes]:
    """All that the bindings know, but for those that the driver does not hold for nodes."""
    answers = {
        key: cuda.cuGraphKernelNodeGetAttribute(node, key) for key in cuda.CUkernelNodeAttrID if key.value
    }
    return {
        key: ctypes.string_at(value.getPtr(), _VALUE_BYTES)
        for key, (status, value) in answers.items()
        if status == cuda.CUresult.CUDA_SUCCESS
    }
