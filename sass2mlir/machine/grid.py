"""One launch: its clusters, the sizes of its memories, and the constant bank that the driver fills for it."""

import itertools
import math
import struct
from collections.abc import Collection, Iterator

import numpy as np

from sass2mlir.binary import attributes
from sass2mlir.binary.elf import round_up
from sass2mlir.binary.function import PARAMETERS, RESERVED_SHARED
from sass2mlir.errors import BadInputError
from sass2mlir.launch.binding import bind
from sass2mlir.launch.file import MAX_SHARED
from sass2mlir.launch.model import Dimensions, Launch
from sass2mlir.machine.memory import WORD
from sass2mlir.machine.module import BANK_BYTES, BANK_ZERO, GRID_WORKSPACE, Module, region_of
from sass2mlir.machine.spaces import LOCAL_WINDOW, SHARED_WINDOW, STACK_TOP, WIDEST_ACCESS

MULTIPROCESSORS = 132
_STACK_FOR_RECURSION = 1024  # the driver's default limit
_MAX_STACK = 512 << 10


class Grid:
    def __init__(self, module: Module, launch: Launch, number: int = 1) -> None:
        self.module, self.launch = module, launch
        kernels = (f for f in module.functions if f.is_entry and f.name == launch.kernel)
        if (kernel := next(kernels, None)) is None:
            raise BadInputError(f"there is no kernel {launch.kernel!r}")
        self.kernel, self.entry = kernel, module.entry_of(kernel)
        self._explicit_cluster = launch.cluster or attributes.required_cluster(kernel)
        self.cluster = self._explicit_cluster or (1, 1, 1)
        static = max(module.data.shared_sizes.get(kernel.name, 0), RESERVED_SHARED)
        self.shared_size = round_up(static, WIDEST_ACCESS) + launch.dynamic_shared
        callers = (kernel, *(function for function in module.functions if not function.is_entry))
        frames = sum(module.data.stack_sizes.get(function.name, 0) for function in callers)
        self.stack_size = min(frames, _MAX_STACK) + _STACK_FOR_RECURSION
        if self.shared_size > RESERVED_SHARED + MAX_SHARED:
            needed = self.shared_size - RESERVED_SHARED
            raise BadInputError(
                f"{kernel.name} needs {needed} bytes of shared memory: the limit is {MAX_SHARED}"
            )
        if not all(self.cluster) or any(map(int.__mod__, launch.grid, self.cluster)):
            raise BadInputError(f"{kernel.name}: the cluster {list(self.cluster)} does not divide the grid")
        self.known_words = np.arange(BANK_BYTES // WORD) >= PARAMETERS // WORD
        self._fill_bank(number)

    def clusters(self, chosen: Collection[Dimensions] | None = None) -> Iterator[list[Dimensions]]:
        """The blocks of each, by rank. Given some blocks, only the clusters that hold one of them."""
        (width, height, depth), members = self.cluster, list(_points(self.cluster))
        for x, y, z in _points(self.cluster_counts()) if chosen is None else self._holding(chosen):
            yield [(x * width + i, y * height + j, z * depth + k) for i, j, k in members]

    def _holding(self, blocks: Collection[Dimensions]) -> list[Dimensions]:
        (width, height, depth), grid = self.cluster, self.launch.grid
        inside = (block for block in blocks if all(map(int.__lt__, block, grid)))
        return sorted({(x // width, y // height, z // depth) for x, y, z in inside}, key=lambda at: at[::-1])

    def cluster_counts(self) -> Dimensions:
        x, y, z = map(int.__floordiv__, self.launch.grid, self.cluster)
        return x, y, z

    def _fill_bank(self, number: int) -> None:
        memory, bank = self.module.memory, bytearray(BANK_BYTES)
        offsets = self._parameter_offsets()
        for offset, argument in zip(offsets, self.launch.arguments, strict=False):
            data = bind(argument, lambda buffer: memory.regions[region_of(buffer)].address)
            bank[PARAMETERS + offset : PARAMETERS + offset + len(data)] = data
        size = sum(len(argument.data) for argument in self.launch.arguments[-1:]) + max(offsets, default=0)
        for offset, layout, values in self._driver_words(number, size):
            struct.pack_into(f"<{layout}", bank, offset, *values)
            self.known_words[offset // WORD : (offset + struct.calcsize(f"<{layout}")) // WORD] = True
        memory.contents(BANK_ZERO)[:] = np.frombuffer(bank, np.uint8, BANK_BYTES)
        memory.contents(GRID_WORKSPACE)[:] = 0

    def _parameter_offsets(self) -> list[int]:
        """A function without attributes has each argument at the next multiple of its size, up to 8."""
        if declared := attributes.parameters(self.kernel):
            return [parameter.offset for parameter in declared]
        offsets, end = [], 0
        for argument in self.launch.arguments:
            offsets.append(round_up(end, math.gcd(len(argument.data), 8)))
            end = offsets[-1] + len(argument.data)
        return offsets

    def _driver_words(self, number: int, parameter_bytes: int) -> list[tuple[int, str, tuple[float, ...]]]:
        """Found by compiling reads of PTX's special registers, and address conversions."""
        launch, regions = self.launch, self.module.memory.regions
        workspace = regions[GRID_WORKSPACE].address if launch.cooperative else 0
        constants = regions[".nv.constant3"].address if ".nv.constant3" in regions else 0
        parameters = regions[BANK_ZERO].address + PARAMETERS
        return [
            (0x0, "6I", (*launch.block, *launch.grid)),
            (0x18, "2Q", (SHARED_WINDOW << 32, LOCAL_WINDOW << 32)),
            (0x28, "2IQ", (STACK_TOP, launch.dynamic_shared, number)),
            (0x40, "32I", (0, workspace >> 32, workspace & 0xFFFFFFFF, *[0] * 29)),  # %envreg0 to %envreg31
            (0xC0, "Q", (regions[BANK_ZERO].address,)),  # cuBLAS finds its tensor maps from this
            (0xD0, "Q", (constants,)),
            (0x10C, "I", (MULTIPROCESSORS,)),
            (0x114, "I", (RESERVED_SHARED,)),
            (0x140, "4I", (self._explicit_cluster is not None, *self.cluster)),
            (0x150, "3f", tuple(map(_reciprocal_rounded_up, self.cluster))),
            (0x15C, "3I", self.cluster_counts()),
            (0x188, "I", (math.prod(self.cluster),)),
            (0x198, "2Q", (parameters, parameters + parameter_bytes)),
            (0x208, "Q", (0,)),  # the memory descriptor, which only holds cache policy
        ]


def _points(shape: Dimensions) -> Iterator[Dimensions]:
    width, height, depth = shape
    return ((x, y, z) for z, y in itertools.product(range(depth), range(height)) for x in range(width))


def _reciprocal_rounded_up(count: int) -> float:
    """Code multiplies a block's index by it and truncates."""
    nearest = np.float32(1 / count)
    return float(nearest if float(nearest) * count >= 1 else np.nextafter(nearest, np.float32(1)))
