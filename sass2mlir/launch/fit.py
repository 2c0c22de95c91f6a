"""Whether a launch suits a kernel. The `launch` contract, the runtime and the adapter all ask here.

The driver cannot see a missing or short argument: it would read past it, and the kernel would run on garbage.
"""

import difflib
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from sass2mlir.binary import attributes
from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.function import RESERVED_SHARED, Function
from sass2mlir.errors import BadInputError
from sass2mlir.launch.file import MAX_BLOCK, MAX_CLUSTER_BLOCKS, MAX_GRID, MAX_SHARED, MAX_THREADS
from sass2mlir.launch.model import Dimensions, Launch

MULTIPROCESSORS = 132  # no Hopper GPU has more
# Of one multiprocessor, as cuda_occupancy.h has them.
_MAX_BLOCKS, _MAX_WARPS, _SCHEDULERS, _REGISTERS_PER_LANE = 32, 64, 4, 512
_WARP, _REGISTER_STEP, _SHARED_STEP = 32, 8, 128
_EXPLICIT_CLUSTER, _BLOCKS_ARE_CLUSTERS = 0x3E, 0x5B


@dataclass(frozen=True, slots=True)
class Sizes:
    """A launch of which the arguments are not known, as in host code. What is None is not known either."""

    block: Dimensions | None = None
    dynamic_shared: int | None = None
    grid: Dimensions | None = None
    cluster: Dimensions | None = None
    cooperative: bool | None = None


@dataclass(frozen=True, slots=True)
class Demands:
    """What a kernel asks of its launches."""

    parameters: tuple[attributes.Parameter, ...]
    registers: int
    static_shared: int
    block: Dimensions | None
    max_threads: int
    cluster: Dimensions | None
    needs_cluster: bool
    max_cluster_blocks: int
    counts_clusters: bool  # under __block_size__, a launch's grid does

    @staticmethod
    def of(kernel: Function) -> "Demands":
        demanded = {
            each.id: int.from_bytes(each.payload, "little") for each in attributes.launch_demands(kernel)
        }
        return Demands(
            attributes.parameters(kernel),
            kernel.register_count,
            max(kernel.shared_size - RESERVED_SHARED, 0),
            attributes.required_threads(kernel),
            math.prod(attributes.max_threads(kernel) or (MAX_THREADS,)),
            attributes.required_cluster(kernel),
            _EXPLICIT_CLUSTER in demanded,
            demanded.get(attributes.Id.MAX_CLUSTER_RANK) or MAX_CLUSTER_BLOCKS,
            any(each.id == _BLOCKS_ARE_CLUSTERS for each in kernel.attributes),
        )

    @property
    def resident_warps(self) -> int:
        """On one multiprocessor, as far as registers decide."""
        allocated = _steps(max(self.registers, 1), _REGISTER_STEP) * _REGISTER_STEP
        return min(_SCHEDULERS * (_REGISTERS_PER_LANE // allocated), _MAX_WARPS)

    def resident_blocks(self, block: Dimensions, dynamic_shared: int) -> int:
        shared = _steps(RESERVED_SHARED + self.static_shared + dynamic_shared, _SHARED_STEP) * _SHARED_STEP
        by_warps = self.resident_warps // _steps(math.prod(block), _WARP)
        return min(_MAX_BLOCKS, by_warps, (RESERVED_SHARED + MAX_SHARED) // shared)


Kernels = Mapping[str, Demands]


def kernels_of(cubin: Cubin) -> Kernels:
    return {function.name: Demands.of(function) for function in cubin.functions if function.is_entry}


def require_fit(image: str, kernels: Kernels, launches: Iterable[Launch]) -> None:
    for launch in launches:
        if launch.kernel not in kernels:
            close = difflib.get_close_matches(launch.kernel, kernels, n=1)
            hint = f"the nearest is {close[0]!r}" if close else "--kernel chooses among the launches"
            raise BadInputError(f"{image} has no kernel {launch.kernel!r} ({hint})")
        if cause := next(misfits(kernels[launch.kernel], launch), None):
            raise BadInputError(f"{image}: {launch.kernel} {cause}")


def misfits(kernel: Demands, launch: Launch | Sizes) -> Iterator[str]:
    """Why the launch would fail, or run on garbage. Each reason reads on from the kernel's name."""
    if isinstance(launch, Launch):
        yield from argument_misfits(kernel.parameters, launch)
        if kernel.needs_cluster and not (launch.cluster or kernel.cluster):
            yield "needs a cluster, but the launch has none"
    if beyond := list(_beyond_the_hardware(launch)):
        yield from beyond
        return
    if launch.block:
        yield from _block_misfits(kernel, launch.block)
    yield from _cluster_misfits(kernel, launch)
    if kernel.static_shared + (shared := launch.dynamic_shared or 0) > MAX_SHARED:
        yield (
            f"has {kernel.static_shared} bytes of static shared memory and the launch adds {shared}, "
            f"but a block can have {MAX_SHARED}"
        )
    if launch.cooperative and launch.block and launch.grid:
        resident = kernel.resident_blocks(launch.block, shared)
        if math.prod(launch.grid) > resident * MULTIPROCESSORS:
            yield (
                f"has room for {resident} blocks on each of {MULTIPROCESSORS} multiprocessors, "
                f"but the cooperative launch needs {math.prod(launch.grid)} at once"
            )


def argument_misfits(parameters: tuple[attributes.Parameter, ...], launch: Launch) -> Iterator[str]:
    if len(parameters) != len(launch.arguments):
        sizes = [parameter.size for parameter in parameters]
        yield f"has {len(sizes)} parameters (sizes {sizes}), but the launch gives {len(launch.arguments)}"
    for index, (parameter, argument) in enumerate(zip(parameters, launch.arguments, strict=False)):
        if parameter.size != len(argument.data):
            yield (
                f"takes {parameter.size} bytes as parameter {index}, "
                f"but the argument {argument.name!r} has {len(argument.data)}"
            )


def losses(old: Demands, new: Demands) -> Iterator[str]:
    """Why a launch of the old kernel might not suit the new one. Each reads on from the kernel's name."""
    if new.parameters != old.parameters:
        yield f"has the parameters {layout(new.parameters)}, and the source has {layout(old.parameters)}"
    if new.block not in (None, old.block) or new.max_threads < old.max_threads:
        yield "refuses blocks that the source takes"
    if len({(each.cluster, each.needs_cluster, each.counts_clusters) for each in (old, new)}) > 1:
        yield "requires another cluster than the source does"
    if new.max_cluster_blocks < old.max_cluster_blocks:
        yield "refuses clusters that the source takes"
    if new.static_shared > old.static_shared:
        yield f"has {new.static_shared} bytes of static shared memory, and the source has {old.static_shared}"
    if new.resident_warps < old.resident_warps:
        yield (
            f"has {new.registers} registers, so a multiprocessor holds {new.resident_warps} of its warps "
            f"and {old.resident_warps} of the source's"
        )


def layout(parameters: tuple[attributes.Parameter, ...]) -> str:
    return f"[{', '.join(f'{size} at {offset}' for offset, size in parameters)}]"


def _beyond_the_hardware(launch: Launch | Sizes) -> Iterator[str]:
    shapes = (
        ("grid", launch.grid, MAX_GRID, math.inf),
        ("block", launch.block, MAX_BLOCK, MAX_THREADS),
        ("cluster", launch.cluster, (MAX_CLUSTER_BLOCKS,) * 3, MAX_CLUSTER_BLOCKS),
    )
    for name, shape, limits, most in shapes:
        if shape and (min(shape) < 1 or math.prod(shape) > most or any(map(int.__gt__, shape, limits))):
            yield f"is launched with the {name} {list(shape)}, which no Hopper GPU takes"
    if (launch.dynamic_shared or 0) < 0:
        yield f"is launched with {launch.dynamic_shared} bytes of dynamic shared memory"


def _block_misfits(kernel: Demands, block: Dimensions) -> Iterator[str]:
    threads = math.prod(block)
    if kernel.block and kernel.block != block:
        yield f"requires the block {list(kernel.block)}, but the launch has {list(block)}"
    if threads > kernel.max_threads:
        yield f"allows {kernel.max_threads} threads a block, but the launch has {threads}"
    if threads > (most := kernel.resident_warps * _WARP):
        yield f"has {kernel.registers} registers, enough for blocks of {most}, but the launch has {threads}"


def _cluster_misfits(kernel: Demands, launch: Launch | Sizes) -> Iterator[str]:
    if not (cluster := kernel.cluster or launch.cluster):
        return
    if launch.cluster and launch.cluster != cluster:
        yield f"requires the cluster {list(cluster)}, but the launch has {list(launch.cluster)}"
    if math.prod(cluster) > kernel.max_cluster_blocks:
        yield f"allows {kernel.max_cluster_blocks} blocks a cluster, but the launch has {math.prod(cluster)}"
    if launch.grid and any(blocks % max(step, 1) for blocks, step in zip(launch.grid, cluster, strict=True)):
        verb = "requires" if kernel.cluster else "is launched with"
        yield f"{verb} the cluster {list(cluster)}, which does not divide the grid {list(launch.grid)}"


def _steps(size: int, step: int) -> int:
    return -(-size // step)
