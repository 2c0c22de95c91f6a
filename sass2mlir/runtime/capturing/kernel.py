"""One launch, as a graph's kernel node holds it."""

import ctypes
import functools
import itertools
from dataclasses import dataclass, field

from cuda.bindings import driver as cuda

from sass2mlir.binary.attributes import Parameter
from sass2mlir.launch.model import Dimensions
from sass2mlir.runtime.capturing.finding.finder import Finder, Finding
from sass2mlir.runtime.capturing.finding.loaded import parameter_layout
from sass2mlir.runtime.capturing.graph import Node
from sass2mlir.runtime.driver import DriverError, Handle, call

_END, _BUFFER_POINTER, _BUFFER_SIZE = range(3)  # the keys of a launch's `extra`


@dataclass(frozen=True, eq=False)
class CapturedKernel:
    name: str
    grid: Dimensions
    block: Dimensions
    dynamic_shared: int
    cluster: Dimensions | None  # None unless the launch sets one
    cooperative: bool
    is_dependent: bool  # whether it may start while the kernel before it still runs
    parameters: tuple[bytes, ...] = field(repr=False)
    node: Handle = field(repr=False)
    function: Handle = field(repr=False)
    _finder: Finder = field(repr=False)

    @property
    def cubin(self) -> bytes | None:
        """The whole cubin that it was loaded from, or None if that is not certain."""
        return self._finding.cubin

    @property
    def evidence(self) -> str:
        """How the cubin was identified, or why it was not."""
        return self._finding.evidence

    @functools.cached_property
    def source(self) -> str | None:
        """The file that holds the cubin, if any does. The first search of a library takes seconds."""
        return self._finder.source_of(self.name, self._finding)

    @property
    def _finding(self) -> Finding:
        return self._finder.find(self.function)


def read_kernel(node: Node, finder: Finder) -> CapturedKernel:
    launch = call(cuda.cuGraphKernelNodeGetParams, node.node)
    function = _function(launch)

    def attribute(name: str) -> Handle:
        key = getattr(cuda.CUkernelNodeAttrID, f"CU_LAUNCH_ATTRIBUTE_{name}")
        return call(cuda.cuGraphKernelNodeGetAttribute, node.node, key)

    value = attribute("CLUSTER_DIMENSION")  # held, because its members are views of it
    cluster = value.clusterDim.x, value.clusterDim.y, value.clusterDim.z
    return CapturedKernel(
        name=call(cuda.cuFuncGetName, function).decode(),
        grid=(launch.gridDimX, launch.gridDimY, launch.gridDimZ),
        block=(launch.blockDimX, launch.blockDimY, launch.blockDimZ),
        dynamic_shared=launch.sharedMemBytes,
        cluster=cluster if all(cluster) else None,
        cooperative=bool(attribute("COOPERATIVE").cooperative),
        is_dependent=bool(node.overlaps),
        parameters=_parameters(launch, parameter_layout(function)),
        node=node.node,
        function=function,
        _finder=finder,
    )


def _function(launch: Handle) -> Handle:
    """A node has a function, or a kernel of no context, which a launch may also pass as a function."""
    function = cuda.CUfunction(int(launch.func))
    if int(function) not in (0, int(launch.kern)):
        status, _ = cuda.cuFuncGetModule(function)
        if status == cuda.CUresult.CUDA_SUCCESS:
            return function
    return call(cuda.cuKernelGetFunction, cuda.CUkernel(int(launch.kern) or int(function)))


def _parameters(launch: Handle, layout: tuple[Parameter, ...]) -> tuple[bytes, ...]:
    if not layout:
        return ()
    if address := int(launch.kernelParams):
        places = (ctypes.c_void_p * len(layout)).from_address(address)
        return tuple(ctypes.string_at(place, size) for place, (_, size) in zip(places, layout, strict=True))
    packed = _packed(int(launch.extra))
    return tuple(packed[offset : offset + size].ljust(size, b"\0") for offset, size in layout)


def _packed(extra: int) -> bytes:
    options = {}
    if extra:
        words = ctypes.cast(extra, ctypes.POINTER(ctypes.c_size_t))
        for index in itertools.takewhile(lambda index: words[index] != _END, itertools.count(0, 2)):
            options[words[index]] = words[index + 1]
    if not options.keys() >= {_BUFFER_POINTER, _BUFFER_SIZE}:
        raise DriverError("a kernel node holds its parameters in neither of the known forms")
    return ctypes.string_at(
        options[_BUFFER_POINTER], ctypes.c_size_t.from_address(options[_BUFFER_SIZE]).value
    )
