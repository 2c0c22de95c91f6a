"""A cubin loaded on the GPU, with its launches ready to go."""

import ctypes
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cuda.bindings import driver as cuda

from sass2mlir.launch.model import Launch
from sass2mlir.runtime.driver import Gpu, Handle, blaming, call
from sass2mlir.runtime.memory import Memory
from sass2mlir.runtime.program import Program

_PORTABLE_CLUSTER_BLOCKS = 8


class KernelCall:
    """One launch in the driver's terms. It owns the memory that the driver's pointers lead to."""

    def __init__(
        self, gpu: Gpu, function: Handle, launch: Launch, values: Iterable[bytes], overlaps: bool = False
    ) -> None:
        self._function, self.launch = function, launch
        self._values = [ctypes.create_string_buffer(value) for value in values]
        self._pointers = (ctypes.c_void_p * len(self._values))(*map(ctypes.addressof, self._values))
        config = self._config = cuda.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = launch.grid
        config.blockDimX, config.blockDimY, config.blockDimZ = launch.block
        config.sharedMemBytes = launch.dynamic_shared
        config.hStream = gpu.stream
        if attributes := _launch_attributes(launch, overlaps):
            config.attrs, config.numAttrs = attributes, len(attributes)

    def enqueue(self) -> None:
        parameters = ctypes.addressof(self._pointers) if self._values else 0
        call(cuda.cuLaunchKernelEx, self._config, self._function, parameters, 0)

    def resident_blocks(self) -> int:
        """How many of its blocks a multiprocessor holds at once."""
        shape = math.prod(self.launch.block), self.launch.dynamic_shared
        return int(call(cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor, self._function, *shape))


@dataclass(frozen=True, slots=True)
class Stage:
    """A launch with its programmatic dependents. They overlap, so nothing may come between them."""

    gpu: Gpu
    cubin: str
    module: Handle
    launches: tuple[Launch, ...]
    calls: tuple[KernelCall, ...]

    @property
    def name(self) -> str:
        return " + ".join(launch.kernel for launch in self.launches)

    @property
    def place(self) -> str:
        return f"{self.cubin}: {self.name}"

    def enqueue(self) -> None:
        for kernel in self.calls:
            kernel.enqueue()

    def run(self) -> None:
        with blaming(self.place):
            self.enqueue()
            self.gpu.wait()


def load(gpu: Gpu, program: Program, memory: Memory) -> tuple[Stage, ...]:
    with blaming(program.name):
        module = call(cuda.cuModuleLoadData, program.image)
    stages = []
    for chain in _chains(program.launches):
        calls = []
        for index, launch in enumerate(chain):
            with blaming(f"{program.name}: {launch.kernel}"):
                function, values = _function(module, launch, program), map(memory.bind, launch.arguments)
                calls.append(KernelCall(gpu, function, launch, values, overlaps=index > 0))
        stages.append(Stage(gpu, program.name, module, tuple(chain), tuple(calls)))
    return tuple(stages)


def unload(stages: Sequence[Stage]) -> None:
    """Of one `load`. The GPU must be idle, or this waits for it without a time limit."""
    call(cuda.cuModuleUnload, stages[0].module)


def _chains(launches: tuple[Launch, ...]) -> list[list[Launch]]:
    chains: list[list[Launch]] = []
    for launch in launches:
        if chains and launch.is_dependent:
            chains[-1].append(launch)
        else:
            chains.append([launch])
    return chains


def _function(module: Handle, launch: Launch, program: Program) -> Handle:
    function = call(cuda.cuModuleGetFunction, module, launch.kernel.encode())

    def allow(name: str, value: int) -> None:
        attribute = getattr(cuda.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
        call(cuda.cuFuncSetAttribute, function, attribute, value)

    # Past 48 KB a kernel must opt in. The setting is the kernel's, so it must cover all its launches.
    if shared := max(other.dynamic_shared for other in program.launches if other.kernel == launch.kernel):
        with blaming(f"asking for {shared} bytes of dynamic shared memory"):
            allow("MAX_DYNAMIC_SHARED_SIZE_BYTES", shared)
    if launch.cluster and math.prod(launch.cluster) > _PORTABLE_CLUSTER_BLOCKS:
        allow("NON_PORTABLE_CLUSTER_SIZE_ALLOWED", 1)
    return function


def _launch_attributes(launch: Launch, overlaps: bool) -> list[Handle]:
    attributes = []

    def value_of(name: str) -> Handle:
        attributes.append(cuda.CUlaunchAttribute())
        attributes[-1].id = getattr(cuda.CUlaunchAttributeID, f"CU_LAUNCH_ATTRIBUTE_{name}")
        return attributes[-1].value

    if launch.cluster:
        shape = value_of("CLUSTER_DIMENSION").clusterDim
        shape.x, shape.y, shape.z = launch.cluster
    if launch.cooperative:
        value_of("COOPERATIVE").cooperative = 1
    if overlaps:
        value_of("PROGRAMMATIC_STREAM_SERIALIZATION").programmaticStreamSerializationAllowed = 1
    return attributes
