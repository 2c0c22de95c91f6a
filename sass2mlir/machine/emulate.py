"""Run launches on the CPU."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.data import ModuleData, read_module_data
from sass2mlir.binary.elf import round_up
from sass2mlir.binary.function import RESERVED_SHARED, Function
from sass2mlir.errors import BadInputError
from sass2mlir.launch.arrays import Array, storage_type
from sass2mlir.launch.contents import initial_contents
from sass2mlir.launch.model import Buffer, Dimensions, Launch, buffers_of
from sass2mlir.machine.execution import Code, execute
from sass2mlir.machine.grid import MULTIPROCESSORS, Grid
from sass2mlir.machine.module import Module, region_of
from sass2mlir.machine.observer import Observer
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import WARP

STEP_LIMIT = 2_000_000
RESIDENT_THREADS = 4096  # enough to share NumPy's overhead, and few enough to stay in the cache
_MAX_STATIC_SHARED = 48 << 10
_MAX_STACKS = 256 << 20  # bytes, in one batch
_MAX_COOPERATING_THREADS = MULTIPROCESSORS * 2048


@dataclass(frozen=True)
class Outcome:
    buffers: dict[Buffer, Array]
    printed: bytes
    instructions: int  # each counted once for each thread that reached it

    def __getitem__(self, name: str) -> Array:
        return {buffer.name: array for buffer, array in self.buffers.items()}[name]


def emulate(
    program: Cubin | Sequence[Function],
    launches: Sequence[Launch],
    contents: Mapping[str, Array] | None = None,
    *,
    observer: Observer | None = None,
    step_limit: int = STEP_LIMIT,
    resident_threads: int = RESIDENT_THREADS,
    blocks: Collection[Dimensions] | Callable[[Grid], Collection[Dimensions] | None] | None = None,
    launching: Callable[[Grid], object] = lambda _: None,
    progress: Callable[[Launch, int, int], None] = lambda *_: None,
    printing: Callable[[bytes], object] = lambda _: None,
) -> Outcome:
    """Raises an EmulationError if a kernel does not come to its end.

    Bare functions have no variables or constants. `contents` replaces the fills of the buffers that it names.
    Clusters run side by side, up to `resident_threads` but at least one, and each such batch may take
    `step_limit` steps. Given `blocks`, only the clusters that hold one of them run; a function chooses them
    for each launch. `launching` hears of each launch before it starts, `progress` of the blocks that are done
    and of the steps since, and `printing` of each printf as it happens.
    """
    buffers = buffers_of(launches)
    module = _load(program, buffers, contents or {})
    code, instructions, printed = Code(module), 0, bytearray()
    module.listeners += (printed.extend, printing)
    with np.errstate(all="ignore"):
        for number, launch in enumerate(launches, start=1):
            grid, done = Grid(module, launch, number), 0
            launching(grid)
            for batch in _batches(grid, resident_threads, blocks(grid) if callable(blocks) else blocks):
                machine = Machine(grid, batch, observer)
                instructions += execute(machine, code, step_limit, partial(progress, launch, done))
                done += len(batch)
    arrays = {b: module.memory.contents(region_of(b)).view(storage_type(b.element)) for b in buffers}
    return Outcome(arrays, bytes(printed), instructions)


def _load(
    program: Cubin | Sequence[Function], buffers: Sequence[Buffer], contents: Mapping[str, Array]
) -> Module:
    if isinstance(program, Cubin):
        functions, data = program.functions, read_module_data(program.data)
    else:
        functions = tuple(program)
        data = ModuleData(shared_sizes={f.name: RESERVED_SHARED + _MAX_STATIC_SHARED for f in functions})
    if strangers := contents.keys() - {buffer.name for buffer in buffers}:
        raise BadInputError(f"no launch has a buffer {min(strangers)!r}")
    try:
        module = Module(functions, data, buffers)
        for buffer in buffers:
            array = contents[buffer.name] if buffer.name in contents else initial_contents(buffer)
            if array.nbytes != buffer.size:
                raise BadInputError(f"{region_of(buffer)} has {buffer.size} bytes, not {array.nbytes}")
            module.memory.contents(region_of(buffer))[:] = np.ascontiguousarray(array).ravel().view(np.uint8)
    except MemoryError:
        raise BadInputError("the buffers and the cubin's variables do not fit in memory") from None
    return module


def _batches(
    grid: Grid, resident_threads: int, chosen: Collection[Dimensions] | None
) -> Iterator[list[Dimensions]]:
    launch = grid.launch
    block_threads = round_up(math.prod(launch.block), WARP)
    resident_threads = min(resident_threads, _MAX_STACKS // grid.stack_size)
    if launch.cooperative:  # its blocks may wait for one another
        resident_threads = math.prod(launch.grid) * block_threads
        if resident_threads > _MAX_COOPERATING_THREADS:
            raise BadInputError(f"{launch.kernel}: no H100 holds a cooperative grid of this size")
    clusters = grid.clusters(chosen)
    count = max(resident_threads // (block_threads * math.prod(grid.cluster)), 1)
    while batch := list(itertools.chain.from_iterable(itertools.islice(clusters, count))):
        yield batch
