"""A cubin with its launches, held against each other before the GPU is touched.

The driver cannot see a missing or short argument: it would read past it, and the kernel would run on garbage.
"""

import difflib
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sass2mlir.binary import attributes
from sass2mlir.binary.cubin import read_cubin
from sass2mlir.binary.function import Function
from sass2mlir.errors import BadInputError
from sass2mlir.launch.contents import check_source
from sass2mlir.launch.file import read_launches
from sass2mlir.launch.model import Dimensions, Launch, buffers_of, select


@dataclass(frozen=True, slots=True)
class Program:
    name: str
    image: bytes = field(repr=False)
    launches: tuple[Launch, ...]

    @property
    def blocks(self) -> dict[str, tuple[Dimensions, ...]]:
        """The block sizes of each kernel, in the order of their first launches."""
        sizes: dict[str, tuple[Dimensions, ...]] = {}
        for kernel, block in dict.fromkeys((launch.kernel, launch.block) for launch in self.launches):
            sizes[kernel] = (*sizes.get(kernel, ()), block)
        return sizes


def read_programs(cubins: Iterable[Path], launch_file: Path, glob: str = "*") -> list[Program]:
    launches = select(read_launches(launch_file), glob)
    for buffer in buffers_of(launches):
        check_source(buffer)
    return [_read_program(path, launches) for path in cubins]


def _read_program(path: Path, launches: tuple[Launch, ...]) -> Program:
    cubin = read_cubin(path)
    kernels = {function.name: function for function in cubin.functions if function.is_entry}
    for launch in launches:
        if launch.kernel not in kernels:
            close = difflib.get_close_matches(launch.kernel, kernels, n=1)
            hint = f"the nearest is {close[0]!r}" if close else "--kernel chooses among the launches"
            raise BadInputError(f"{path} has no kernel {launch.kernel!r} ({hint})")
        if cause := next(_mismatches(kernels[launch.kernel], launch), None):
            raise BadInputError(f"{path}: {launch.kernel} {cause}")
    return Program(str(path), cubin.data, launches)


def _mismatches(kernel: Function, launch: Launch) -> Iterator[str]:
    parameters, given = attributes.parameters(kernel), launch.arguments
    if len(parameters) != len(given):
        sizes = [parameter.size for parameter in parameters]
        yield f"has {len(sizes)} parameters (sizes {sizes}), but the launch gives {len(given)}"
    for index, (parameter, argument) in enumerate(zip(parameters, given, strict=False)):
        if parameter.size != len(argument.data):
            yield (
                f"takes {parameter.size} bytes as parameter {index}, "
                f"but the argument {argument.name!r} has {len(argument.data)}"
            )
    if (block := attributes.required_threads(kernel)) and block != launch.block:
        yield f"requires the block {list(block)}, but the launch has {list(launch.block)}"
    if (most := attributes.max_threads(kernel)) and math.prod(launch.block) > math.prod(most):
        yield f"allows {math.prod(most)} threads a block, but the launch has {math.prod(launch.block)}"
    if cluster := attributes.required_cluster(kernel):
        if launch.cluster and launch.cluster != cluster:
            yield f"requires the cluster {list(cluster)}, but the launch has {list(launch.cluster)}"
        if any(blocks % max(step, 1) for blocks, step in zip(launch.grid, cluster, strict=True)):
            yield f"requires the cluster {list(cluster)}, which does not divide the grid {list(launch.grid)}"
