"""The entry points of the CUDA runtime through which a configuration reaches a kernel."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator

from sass2mlir.host.image import WORD
from sass2mlir.host.instructions import RSP
from sass2mlir.host.machine import Finding, Machine
from sass2mlir.host.model import Site
from sass2mlir.host.state import LOST
from sass2mlir.host.values import (
    CALLER,
    GIVEN,
    UNKNOWN,
    Choice,
    Value,
    assume,
    extract,
    image_address,
    made_from,
    merge,
    number,
    sources,
)
from sass2mlir.launch.model import Dimensions

PUSH, POP, GET_KERNEL = "__cudaPushCallConfiguration", "__cudaPopCallConfiguration", "__cudaGetKernel"
POPPED_AT = -2  # a register of ours: the address of the <<<>>> whose configuration a stub has just popped
UNCONFIGURED = "the stub is called with a configuration that is not followed"
ALL_CALLERS = 64  # as a `Finding.reach`
_WRAPPERS = 4  # levels of callers to ask for a block size; a grid is seldom constant, and gets one
_SUCCESS = 0  # where pushing or popping fails, nothing is launched
_ATTRIBUTE_BYTES, _CLUSTER_DIMENSION, _MAX_ATTRIBUTES = 72, 4, 32
_ONE = (1 << 32 | 1, 1)

Dim3 = tuple[Value, Value]  # x with y, and z


def _push(machine: Machine) -> Value:
    machine.state.pending += ((machine.instruction.address, *machine.arguments()[:5]),)
    return _SUCCESS


def _pop(machine: Machine) -> Value:
    state = machine.state
    grid, block, shared, stream = machine.arguments()[:4]
    pushed = state.pending[-1] if state.pending else (GIVEN,) * 6
    if pushed != LOST:
        state.pending = state.pending[:-1]
    state.registers[POPPED_AT], *fields = pushed or (UNKNOWN,) * 6
    places = ((grid, 0, WORD), (grid, WORD, 4), (block, 0, WORD), (block, WORD, 4), (shared, 0, WORD))
    for (pointer, offset, size), value in zip((*places, (stream, 0, WORD)), (*fields, UNKNOWN), strict=True):
        machine.store(machine.offset(pointer, offset), size, value)
    return _SUCCESS


def _get_kernel(machine: Machine) -> Value:
    variable, kernel = machine.arguments()[:2]
    slot, stub = image_address(variable), image_address(kernel)
    if slot is None or stub is None or machine.facts.handles.setdefault(slot, stub) != stub:
        machine.store(variable, WORD, kernel)
    return UNKNOWN


def _launch(machine: Machine) -> Value:
    kernel, grid_xy, grid_z, block_xy, block_z, _ = machine.arguments()
    shared = machine.load(machine.register(RSP), WORD)
    _record(machine, kernel, (grid_xy, grid_z), (block_xy, block_z), shared, _ONE)
    return UNKNOWN


def _launch_configured(machine: Machine) -> Value:
    config, kernel = machine.arguments()[:2]

    def field(base: Value, offset: int, size: int) -> Value:
        return machine.load(machine.offset(base, offset), size)

    def dim3(base: Value, offset: int) -> Dim3:
        return field(base, offset, WORD), field(base, offset + WORD, 4)

    def cluster() -> Dim3:
        attributes, count = field(config, 40, WORD), field(config, 48, 4)
        known = number(count)
        if known is None or known > _MAX_ATTRIBUTES:
            return made_from(count), UNKNOWN
        starts = range(0, known * _ATTRIBUTE_BYTES, _ATTRIBUTE_BYTES)
        kinds = {at: field(attributes, at, 4) for at in starts}
        clusters = [at for at, kind in kinds.items() if kind == _CLUSTER_DIMENSION]
        if len(clusters) > 1 or any(number(kind) is None for kind in kinds.values()):
            return made_from(*kinds.values()), UNKNOWN
        return dim3(attributes, clusters[0] + WORD) if clusters else _ONE

    _record(machine, kernel, dim3(config, 0), dim3(config, 12), field(config, 24, WORD), cluster())
    return UNKNOWN


ENTRY_POINTS: dict[str, Callable[[Machine], Value]] = {
    PUSH: _push,
    POP: _pop,
    GET_KERNEL: _get_kernel,
    "__cudaLaunchKernel": _launch,
    "cudaLaunchKernel": _launch,
    "cudaLaunchCooperativeKernel": _launch,
    "cudaLaunchKernelExC": _launch_configured,
}


def _record(machine: Machine, kernel: Value, grid: Dim3, block: Dim3, shared: Value, cluster: Dim3) -> None:
    pushed_at = machine.state.registers.pop(POPPED_AT, UNKNOWN)
    fields = [value for xy, z in (block, grid, cluster) for value in (xy, extract(z, 0, 4))]
    rows = _spell_out([kernel, pushed_at, *fields[:2], shared, *fields[2:]])
    for kernel, pushed_at, block_xy, block_z, shared, grid_xy, grid_z, cluster_xy, cluster_z in rows:
        if not isinstance(kernel, int):
            machine.leak(kernel, "is one of several that reach a launch")
            continue
        stub = machine.facts.program.resolve(image_address(kernel) or 0)
        if stub not in machine.facts.kernels:
            continue
        if CALLER in sources(pushed_at):
            machine.note_gap(stub, UNCONFIGURED, ALL_CALLERS)
            continue
        site = Site(
            number(pushed_at) or _naming_call(machine, stub),
            _dimensions(grid_xy, grid_z),
            _dimensions(block_xy, block_z),
            number(shared),
            _dimensions(cluster_xy, cluster_z),
        )
        is_given = CALLER in sources(made_from(block_xy, block_z, shared, cluster_xy, cluster_z))
        may_be_given = len(rows) > 1 or CALLER in sources(made_from(grid_xy, grid_z))
        machine.findings.append(Finding(stub, site, _WRAPPERS if is_given else int(may_be_given)))


def _naming_call(machine: Machine, kernel: int) -> int:
    """The innermost call of those under way whose function names the kernel: the one the programmer wrote."""
    program = machine.facts.program
    calls = [machine.instruction.address, *(frame.call for frame in machine.frames[:0:-1])]
    users = program.likely_users(kernel)
    return next((call for call in calls if program.function_at(call) in users), calls[-1])


def _dimensions(xy: Value, z: Value) -> Dimensions | None:
    first, last = number(xy), number(z)
    return None if first is None or last is None else (first & 0xFFFF_FFFF, first >> 32, last)


def _spell_out(values: list[Value]) -> list[list[Value]]:
    """One row for each way in which the values go together.

    Two separate choices may be one condition tested twice, so that not all their pairings happen. The later
    value is then given up.
    """
    rows = [values]
    for index in range(len(values)):
        tags = Counter(tag for row in rows for tag in _tags(row[index]))
        if any(count > 1 for count in tags.values()):
            rows = [[*row[:index], merge([row[index]]), *row[index + 1 :]] for row in rows]
        rows = [split for row in rows for split in _split(row, index)]
    return rows


def _tags(value: Value) -> Iterator[Hashable]:
    if isinstance(value, Choice):
        yield value.tag
        for _, option in value.options:
            yield from _tags(option)


def _split(row: list[Value], index: int) -> Iterator[list[Value]]:
    choice = row[index]
    if not isinstance(choice, Choice):
        yield row
        return
    for key, _ in choice.options:
        narrowed = [value for each in row if (value := assume(each, choice.tag, (key,))) is not None]
        if len(narrowed) == len(row):
            yield from _split(narrowed, index)
