"""Asynchronous copies: cp.async, bulk and tensor copies, and stores into a peer's shared memory."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from sass2mlir.contracts.concurrency.findings import Contract, GiveUpError, Rule, index_of
from sass2mlir.contracts.concurrency.order.accesses import Effect, Engine, runs
from sass2mlir.contracts.concurrency.order.clocks import Plane
from sass2mlir.contracts.concurrency.running.addresses import WITHIN_BLOCK, half_of, require_aligned, touch
from sass2mlir.contracts.concurrency.running.dependence import Dependence
from sass2mlir.contracts.concurrency.running.formulas import leaders
from sass2mlir.contracts.concurrency.running.global_memory import global_words
from sass2mlir.contracts.concurrency.running.phases import Phases
from sass2mlir.contracts.concurrency.running.state import Act, Preparer, Run
from sass2mlir.contracts.concurrency.running.tensor_maps import TensorMaps
from sass2mlir.contracts.concurrency.running.transfers import remember
from sass2mlir.contracts.concurrency.slices.plan import Plan
from sass2mlir.contracts.concurrency.symbolic.stored import DATA, UNTRACEABLE
from sass2mlir.isa.registers import Register
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.tensor_map import TensorMap
from sass2mlir.machine.errors import NoMeaningError
from sass2mlir.machine.hopper.boxes import box_of
from sass2mlir.machine.hopper.swizzles import CHUNK
from sass2mlir.machine.instructions.operands import register_of
from sass2mlir.machine.instructions.transfers import size_of
from sass2mlir.machine.memory import WORD
from sass2mlir.machine.site import Site
from sass2mlir.machine.spaces import RANK_SHIFT
from sass2mlir.machine.threads import Threads

_BOX_ALIGNMENT, _SWIZZLE_PERIOD = 128, 1024


def _copy(site: Site, plan: Plan) -> Act:
    """What is not read becomes zero, so it always writes all of its bytes."""
    operation, (size, _) = site.operation, size_of(site.operation)
    target, low, high = half_of(operation, 0), half_of(operation, 1), half_of(operation, 1, 1)
    is_tracked, is_early = plan.slice.is_tracked(index_of(site)), index_of(site) in plan.roles.early

    def copy(run: Run, threads: Threads, when: Array | None) -> None:
        conditions, values = run.conditions(threads, when), None
        if is_tracked or is_early:
            source = low(run, threads, when), high(run, threads, when)
            reads = run.bank.operand(operation.operands[2], threads)
        if is_early:
            truths = reads if conditions is None else run.terms.both(reads, conditions)
            run.unit(Dependence).require_wait(threads, truths, *source)
        if is_tracked:
            words = global_words(run, *source, size)
            values = np.column_stack([run.terms.select(reads, word, np.zeros_like(word)) for word in words])
        if plan.has_async_proxy:
            run.trusted.add(Rule.COPIES)
        addresses = target(run, threads, when)
        require_aligned(run, threads, addresses, size, conditions)
        write = touch(
            run, Effect.WRITE, Engine.COPY, threads, addresses, size, conditions=conditions, values=values
        )
        remember(run, write, DATA)

    return copy


def _once_a_warp(issue: Callable[[Run, Threads], None]) -> Act:
    """A uniform instruction acts once, however many lanes are active. The first of them stands for it."""

    def act(run: Run, threads: Threads, _when: Array | None) -> None:
        for _, thread in leaders(threads).split(1):
            issue(run, thread)

    return act


def _chosen(run: Run, thread: Threads, register: Register) -> int:
    return int(run.path.choose(run.machine.site, run.bank.get(register, thread))[0])


def _receivers(run: Run, thread: Threads, first: Register, ranks: int | None) -> Iterator[tuple[int, int]]:
    """The address, and that of the mbarrier, in each block that a copy goes to."""
    target, barrier = (_chosen(run, thread, first + index) for index in (0, 1))
    if ranks is None:
        yield target, barrier
        return
    for rank in range(ranks.bit_length()):
        if ranks >> rank & 1:
            yield rank << RANK_SHIFT | target & WITHIN_BLOCK, rank << RANK_SHIFT | barrier & WITHIN_BLOCK


def _counted(
    run: Run, thread: Threads, address: int, parts: list[tuple[Effect, Array, Array]], size: int,
    engine: Engine = Engine.BULK_LOAD, swizzle: int = 0,
) -> None:  # fmt: skip
    """A copy of `size` bytes that the mbarrier at an address counts. Each part has starts and sizes."""
    barrier = run.unit(Phases).at(thread, address, in_cluster=True)
    for effect, starts, sizes in parts:
        owners, details = np.full(len(starts), thread.first), {"slot": barrier.slot, "swizzle": swizzle}
        access = touch(run, effect, engine, thread, starts, sizes, owners=owners, in_cluster=True, **details)
        if effect is not Effect.READ:
            remember(run, access, DATA if engine is Engine.BULK_LOAD and len(parts) == 1 else UNTRACEABLE)
    barrier.deliver(thread, size, run.clocks.release(thread))


def _bulk(site: Site, plan: Plan) -> Act:
    """The last register has the number of chunks in its low half, and a multicast's ranks in its high one."""
    to, source_space, *options = site.operation.modifiers
    target, source, extent = map(register_of, site.operation.operands[:3])
    effect = Effect.UPDATE if site.operation.opcode == "UBLKRED" else Effect.WRITE

    def issue(run: Run, thread: Threads) -> None:
        ranks, chunks = divmod(_chosen(run, thread, extent), 1 << 16)
        if index_of(site) in plan.roles.early and "G" in (to, source_space):
            halves = run.bank.words(target if to == "G" else source, 2, thread).T
            run.unit(Dependence).require_wait(thread, None, *halves)
        for register, space in ((target, to), (source, source_space)):
            if space == "S":
                require_aligned(run, thread, run.bank.get(register, thread), CHUNK, None)
        sizes = np.array([chunks * CHUNK])
        is_read = source_space == "S" and chunks
        reads = [(Effect.READ, np.array([_chosen(run, thread, source)]), sizes)] if is_read else []
        if to == "G":
            for _, starts, _ in reads:
                touch(run, Effect.READ, Engine.BULK_STORE, thread, starts, sizes)
            return
        for address, barrier in _receivers(run, thread, target, ranks if "MULTICAST" in options else None):
            writes = [(effect, np.array([address]), sizes)] if chunks else []
            _counted(run, thread, barrier, reads + writes, chunks * CHUNK)

    return _once_a_warp(issue)


def _tensor(site: Site, plan: Plan) -> Act:
    """The first operand's registers hold the box's address, and for a load that of the mbarrier."""
    operation = site.operation
    first, descriptor = map(register_of, operation.operands[:2])
    if any(modifier.startswith(("IM2COL", "GATHER")) for modifier in operation.modifiers):
        raise NoMeaningError("this kind of tensor copy")

    def box(run: Run, tensor: TensorMap, address: int) -> tuple[Array, Array]:
        if address % _BOX_ALIGNMENT:
            text = f"the box of {site} is at {address & WITHIN_BLOCK:#x}, no multiple of {_BOX_ALIGNMENT}"
            run.reporter.fault(Contract.FOOTPRINT, text, site)
        starts, sizes = _box_runs(tensor, address % _SWIZZLE_PERIOD)
        return starts + (address - address % _SWIZZLE_PERIOD), sizes

    def issue(run: Run, thread: Threads) -> None:
        tensor, origin = run.unit(TensorMaps).at(*run.bank.words(descriptor, 2, thread)[0].tolist())
        if tensor.rank != int(operation.modifiers[0].removesuffix("D")):
            raise GiveUpError(f"the tensor map of {site} has {tensor.rank} dimensions", site)
        if index_of(site) in plan.roles.early:
            run.unit(Dependence).require_wait(thread, None, *origin[:, None])
        if operation.opcode != "UTMALDG":
            starts, sizes = box(run, tensor, _chosen(run, thread, first))
            owners = np.full(len(starts), thread.first)
            touch(run, Effect.READ, Engine.BULK_STORE, thread, starts, sizes, owners=owners)
            return
        multicasts = "MULTICAST" in operation.modifiers
        ranks = _chosen(run, thread, register_of(operation.operands[2])) >> 16 if multicasts else None
        for address, barrier in _receivers(run, thread, first, ranks):
            starts, sizes = box(run, tensor, address)
            writes = [(Effect.WRITE, starts, sizes)]
            _counted(run, thread, barrier, writes, int(sizes.sum()), swizzle=tensor.swizzle)

    return _once_a_warp(issue)


@functools.lru_cache(maxsize=1 << 8)
def _box_runs(tensor: TensorMap, address: int) -> tuple[Array, Array]:
    starts, ends = runs(
        box_of(tensor, [0] * tensor.rank, address, stores=False).in_shared, tensor.element.size
    )
    return starts, ends - starts


def _store_to_peer(site: Site, _plan: Plan) -> Act:
    """The address is a pair: where the value goes, and the mbarrier that counts it."""
    operation, address = site.operation, site.operation.operands[0]
    effect = Effect.UPDATE if operation.opcode == "REDAS" else Effect.WRITE
    size = 16 if "128" in operation.modifiers else 8 if "64" in operation.modifiers else WORD
    if address.value or ".64" not in address.marks:
        raise NoMeaningError(f"{operation.opcode} with an offset")

    def issue(run: Run, threads: Threads, _when: Array | None) -> None:
        for _, thread in threads.split(1):
            for target, barrier in _receivers(run, thread, register_of(address), None):
                writes = [(effect, np.array([target]), np.array([size]))]
                _counted(run, thread, barrier, writes, size, Engine.PEER_STORE)

    return issue


def _commit(plane: Plane, site: Site, _plan: Plan) -> Act:
    board = site.control.write_scoreboard if plane is Plane.COPIED else site.control.read_scoreboard
    return lambda run, threads, _: run.flights.start(threads, board, plane)


PREPARERS: dict[str, Preparer] = {
    "LDGSTS": _copy,
    **dict.fromkeys(("UBLKCP", "UBLKRED"), _bulk),
    **dict.fromkeys(("UTMALDG", "UTMASTG", "UTMAREDG"), _tensor),
    **dict.fromkeys(("STAS", "REDAS"), _store_to_peer),
    "LDGDEPBAR": functools.partial(_commit, Plane.COPIED),
    "UTMACMDFLUSH": functools.partial(_commit, Plane.STORED),
}
