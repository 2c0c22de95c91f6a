"""A cubin loaded on the GPU, with its launches ready to go."""

import ctypes
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cuda.bindings import driver as cuda

from sass2mlir.launch.binding import bind
from sass2mlir.launch.model import Buffer, Launch
from sass2mlir.launch.sidecar.mapping import Mapped, Step
from sass2mlir.launch.sidecar.values import Address
from sass2mlir.runtime.driver import Gpu, Handle, blaming, call
from sass2mlir.runtime.memory import Memory, allocate
from sass2mlir.runtime.program import Program
from sass2mlir.runtime.tensor_maps import encode_with_driver

_PORTABLE_CLUSTER_BLOCKS = 8
_GARBAGE = 0xFF  # in a new workspace, so that a missing reset shows at once


class Filling(NamedTuple):
    """In the order of cuMemsetD8's arguments."""

    address: int
    byte: int
    size: int


class KernelCall:
    """One launch in the driver's terms. It owns the memory that the driver's pointers lead to."""

    def __init__(
        self,
        stream: Handle,
        function: Handle,
        launch: Launch,
        values: Iterable[bytes],
        overlaps: bool = False,
        fills: Iterable[Filling] = (),
    ) -> None:
        self._stream, self.function, self.launch = stream, function, launch
        self.values, self.fills = tuple(values), tuple(fills)
        self._values = [ctypes.create_string_buffer(value) for value in self.values]
        self._pointers = (ctypes.c_void_p * len(self._values))(*map(ctypes.addressof, self._values))
        config = self._config = cuda.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = launch.grid
        config.blockDimX, config.blockDimY, config.blockDimZ = launch.block
        config.sharedMemBytes = launch.dynamic_shared
        config.hStream = stream
        if attributes := _launch_attributes(launch, overlaps):
            config.attrs, config.numAttrs = attributes, len(attributes)

    def enqueue(self) -> None:
        for fill in self.fills:
            call(cuda.cuMemsetD8Async, *fill, self._stream)
        parameters = ctypes.addressof(self._pointers) if self._values else 0
        call(cuda.cuLaunchKernelEx, self._config, self.function, parameters, 0)

    def resident_blocks(self) -> int:
        """How many of its blocks a multiprocessor holds at once."""
        shape = math.prod(self.launch.block), self.launch.dynamic_shared
        return int(call(cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor, self.function, *shape))


class Module:
    """An image, loaded in the current context."""

    def __init__(self, name: str, image: bytes) -> None:
        self.name = name
        with blaming(name):
            self.handle = call(cuda.cuModuleLoadData, image)
        self._functions: dict[str, Handle] = {}
        self._allowed: dict[tuple[str, str], int] = {}

    def function(self, kernel: str) -> Handle:
        if kernel not in self._functions:
            self._functions[kernel] = call(cuda.cuModuleGetFunction, self.handle, kernel.encode())
        return self._functions[kernel]

    def prepare(
        self, step: Step, address_of: Callable[[Buffer], int], stream: Handle, overlaps: bool = False
    ) -> KernelCall:
        launch = step.launch
        with blaming(f"{self.name}: {launch.kernel}"):
            # Past 48 KB a kernel must opt in.
            with blaming(f"asking for {launch.dynamic_shared} bytes of dynamic shared memory"):
                self._allow(launch.kernel, "MAX_DYNAMIC_SHARED_SIZE_BYTES", launch.dynamic_shared)
            if launch.cluster and math.prod(launch.cluster) > _PORTABLE_CLUSTER_BLOCKS:
                self._allow(launch.kernel, "NON_PORTABLE_CLUSTER_SIZE_ALLOWED", 1)
            values = [bind(argument, address_of, encode_with_driver) for argument in launch.arguments]
            fills = [Filling(address_of(at.buffer) + at.start, byte, size) for at, size, byte in step.resets]
            return KernelCall(stream, self.function(launch.kernel), launch, values, overlaps, fills)

    def _allow(self, kernel: str, name: str, value: int) -> None:
        """The setting is the kernel's, and must cover all its launches, so it only grows."""
        if value > self._allowed.get((kernel, name), 0):
            attribute = getattr(cuda.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
            call(cuda.cuFuncSetAttribute, self.function(kernel), attribute, value)
            self._allowed[kernel, name] = value


@dataclass(frozen=True, slots=True)
class Stage:
    """Launches that nothing may come between: programmatic dependents, or the sources of one binding."""

    gpu: Gpu
    cubin: str
    module: Handle
    launches: tuple[Launch, ...]
    calls: tuple[KernelCall, ...]
    workspace: tuple[int, ...] = ()  # addresses, shared by the stages of one `load`
    dead: tuple[tuple[Address, int], ...] = ()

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
    module = Module(program.name, program.image)
    with blaming(f"{program.name}: the workspace"):
        areas = dict.fromkeys(area for group in program.mapped for area in group.workspace)
        workspace = {area: allocate(area.size) for area in areas}
        for area, address in workspace.items():
            call(cuda.cuMemsetD8Async, address, _GARBAGE, area.size, gpu.stream)

    def address_of(buffer: Buffer) -> int:
        return workspace.get(buffer) or memory.address(buffer)

    def stage(chain: list[Mapped]) -> Stage:
        calls = tuple(
            module.prepare(step, address_of, gpu.stream, overlaps) for step, overlaps in _steps(chain)
        )
        launches = tuple(launch for group in chain for launch in group.sources)
        dead = tuple(each for group in chain for each in group.dead)
        return Stage(gpu, program.name, module.handle, launches, calls, tuple(workspace.values()), dead)

    return tuple(map(stage, _chains(program)))


def unload(stages: Sequence[Stage]) -> None:
    """Of one `load`. The GPU must be idle, or this waits for it without a time limit."""
    call(cuda.cuModuleUnload, stages[0].module)
    for address in stages[0].workspace:
        call(cuda.cuMemFree, address)


def _chains(program: Program) -> list[list[Mapped]]:
    chains: list[list[Mapped]] = []
    for start, group in program.groups.items():
        if chains and (group.sources[0].is_dependent or start in program.joined):
            chains[-1].append(group)
        else:
            chains.append([group])
    return chains


def _steps(chain: list[Mapped]) -> Iterator[tuple[Step, bool]]:
    """Each, and whether it may overlap the one before. Only kept launches are known to bear that."""
    follows_kept = False
    for group in chain:
        for step in group.steps:
            yield step, follows_kept and group.is_kept and step.launch.is_dependent
            follows_kept = group.is_kept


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
