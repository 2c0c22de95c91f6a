"""From an address operand to values, and from those to accesses of shared memory that lie in bounds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from sass2mlir.contracts.concurrency.coverage import Grade
from sass2mlir.contracts.concurrency.findings import Contract, GiveUpError, remark
from sass2mlir.contracts.concurrency.naming import bytes_at, who
from sass2mlir.contracts.concurrency.order.accesses import Access, Effect, Engine, Scatter
from sass2mlir.contracts.concurrency.running.state import Run
from sass2mlir.contracts.concurrency.symbolic.inquiry import Witness
from sass2mlir.contracts.concurrency.symbolic.terms import TERM, Taint, is_open
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.isa.meaning.formula import join, number
from sass2mlir.isa.operation import Operation
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.instructions.operands import address_reader, address_terms
from sass2mlir.machine.spaces import RANK_SHIFT
from sass2mlir.machine.threads import Threads

Reader: TypeAlias = Callable[[Run, Threads, Array | None], Array]
WITHIN_BLOCK = (1 << RANK_SHIFT) - 1  # the bits of a shared address that do not name its block
_OUTSIDE = read(0).below(read(1)) | read(2).below(read(0))  # a start, its least and its greatest


def half_of(operation: Operation, position: int, half: int = 0) -> Reader:
    """The low or the high word of an address operand."""
    total, registers = number(operation.operands[position].value, 64), list[int]()
    for first, width, factor in address_terms(operation, position):
        words = [read(len(registers) + word) for word in range(width)]
        total += join(*words[::-1]).zero_extended(64) * factor
        registers += range(first, first + width)
    word, on_numbers = total.parts(32)[half], address_reader(operation, position)

    def reader(run: Run, threads: Threads, when: Array | None) -> Array:
        if not half and not run.bank.is_open(registers, threads):
            addresses: Array = on_numbers(run.machine, threads) % TERM
            return addresses
        operands = [run.bank.get(register, threads, when) for register in registers]
        return run.terms.apply(word, *operands or [np.zeros(threads.count, np.int64)])

    return reader


def hosts_of(run: Run, owners: Array, addresses: Array, in_cluster: bool) -> Array:
    """The block in whose shared memory each address lies."""
    machine = run.machine
    if not in_cluster:
        return owners // machine.block_threads
    ranks = run.path.choose(machine.site, run.terms.apply(read(0) >> RANK_SHIFT, addresses))
    if (strays := np.flatnonzero(ranks >= len(machine.blocks))).size:
        thread, rank = who(machine, owners[strays[0]]), ranks[strays[0]]
        text = f"at {machine.site}, {thread} names rank {rank}, which its cluster lacks"
        run.reporter.fault(Contract.FOOTPRINT, text, machine.site)
        raise GiveUpError(text, machine.site)
    return ranks


def require_aligned(
    run: Run, threads: Threads, addresses: Array, size: int, conditions: Array | None
) -> None:
    site, reporter = run.machine.site, run.reporter
    if is_open(addresses):
        spans = np.array([*map(run.spans.of, addresses.tolist())])
        rows = np.flatnonzero((spans[:, 0] | spans[:, 2]) % size)
    else:
        rows = np.flatnonzero(addresses % size)
    if not len(rows) or reporter.is_settled(Contract.FOOTPRINT):
        return
    strays = run.terms.apply(~(read(0) & size - 1).equals(0), addresses[rows])
    truths = strays if conditions is None else run.terms.both(strays, conditions[rows])
    if witness := reporter.witness(Contract.FOOTPRINT, truths, site):
        row = rows[witness.row]
        address = witness.model.value(addresses[row]) & WITHIN_BLOCK
        text = f"at {site}, {who(run.machine, threads.ids[row])} names {address:#x}, no multiple of {size}"
        reporter.fault(Contract.FOOTPRINT, text, site, witness=witness)


def touch(
    run: Run,
    effect: Effect,
    engine: Engine,
    threads: Threads,
    addresses: Array,
    sizes: Array | int,
    *,
    owners: Array | None = None,
    in_cluster: bool = False,
    **details: Any,
) -> Access | None:
    """Record an access. A row belongs to one of `owners`, which are by default the threads."""
    machine, terms = run.machine, run.terms
    owners = threads.ids if owners is None else owners
    if is_open(addresses) and (run.plan.decides_all or not run.path.taint(addresses) & Taint.FREE):
        addresses = run.path.choose(machine.site, addresses)
    bases = hosts_of(run, owners, addresses, in_cluster) * machine.shared.pitch
    addresses = run.path.known(addresses)  # finding the hosts may have made choices
    if is_open(addresses):
        within = terms.apply(read(0) & WITHIN_BLOCK, addresses)
        least, most, strides = np.array([*map(run.spans.of, within.tolist())]).T
        details["scatter"] = Scatter(terms.apply(read(0) + read(1), within, bases), strides, int(sizes))
    else:
        least = most = within = addresses & WITHIN_BLOCK
    access: Access | None
    access = Access(
        machine.site, effect, engine, threads, owners, bases + least, bases + most + sizes, **details
    )
    if least.min() < run.setting.shared.start or (most + sizes).max() > run.setting.sure_end:
        access = _bounded(run, access, bases, within)
    if access:
        run.clocks.stir()
        access.time = run.clocks.now
        run.history.add(access)
        run.ledger.add(access)
        run.lifetimes.add(access)
    return access


def _bounded(run: Run, access: Access, bases: Array, within: Array) -> Access | None:
    """Report what may be out of bounds, and leave that out."""
    setting, reporter, allowed = run.setting, run.reporter, run.setting.shared
    rows = np.flatnonzero((access.starts - bases < allowed.start) | (access.ends - bases > setting.sure_end))
    last_starts = (setting.sure_end - access.extents(rows)[1]).clip(0)
    truths = run.terms.both(
        access.truths(rows), run.terms.apply(_OUTSIDE, within[rows], allowed.start, last_starts)
    )
    is_settled = reporter.is_settled(Contract.FOOTPRINT)
    if not is_settled and (witness := reporter.witness(Contract.FOOTPRINT, truths, access.site)):
        row = rows[witness.row]
        start, end = (each - bases[row] for each in access.run(row, witness.model))
        if wishes := run.path.remedies([int(within[row])]):  # it would meet every other access
            raise GiveUpError(f"the address of {access.site} is not followed", access.site, wishes=wishes)
        _report(run, access, row, range(start, end), witness)
    return _clipped(access, bases + allowed.start, bases + allowed.stop)


def _report(run: Run, access: Access, row: int, places: range, witness: Witness) -> None:
    reporter, allowed, is_read = run.reporter, run.setting.shared, access.effect is Effect.READ
    if not run.setting.knows_shared_size and places.start >= allowed.start:
        text = f"{access.site} may need dynamic shared memory, whose size is not known: give --launch"
        reporter.log.doubt(remark(text, access.site), Contract.FOOTPRINT)
        reporter.log.wishes |= run.path.remedies([witness.truth])
        return
    frame = bytes_at(allowed.start, allowed.stop) if allowed else "empty"
    text = (
        f"{who(run.machine, access.owners[row])} {access.effect} {bytes_at(places.start, places.stop)} at "
        f"{access.site}, and the block's shared memory is {frame}"
    )
    if reporter.fault(Contract.FOOTPRINT, text, access.site, witness=witness):
        reporter.log.grade = Grade.CLAMP if is_read else None


def _clipped(access: Access, lowest: Array, end: Array) -> Access | None:
    strides = access.scatter.strides.clip(1) if access.scatter else 1
    starts = access.starts + -((access.starts - lowest).clip(None, 0) // strides) * strides
    kept = starts < (ends := np.minimum(access.ends, end))
    if not kept.any():
        return None
    scatter = access.scatter
    scatter = scatter and scatter._replace(starts=scatter.starts[kept], strides=scatter.strides[kept])
    conditions = None if access.conditions is None else access.conditions[kept]
    rows = {"owners": access.owners[kept], "starts": starts[kept], "ends": ends[kept]}
    values = access.values[kept] if access.scatter and access.values is not None else None
    return replace(access, conditions=conditions, scatter=scatter, values=values, **rows)
