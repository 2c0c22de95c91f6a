"""Barriers, fences and waits, as instructions."""

from sass2mlir.contracts.concurrency.findings import Contract, index_of
from sass2mlir.contracts.concurrency.naming import who
from sass2mlir.contracts.concurrency.order.clocks import Plane
from sass2mlir.contracts.concurrency.running.barriers import Barriers
from sass2mlir.contracts.concurrency.running.collectives import emulated
from sass2mlir.contracts.concurrency.running.dependence import Dependence
from sass2mlir.contracts.concurrency.running.state import Act, Preparer, Run
from sass2mlir.contracts.concurrency.running.transfers import take_off
from sass2mlir.contracts.concurrency.slices.plan import Plan
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.isa.operation import Kind
from sass2mlir.launch.arrays import Array
from sass2mlir.machine import instructions
from sass2mlir.machine.instructions.copies import kept_groups
from sass2mlir.machine.instructions.operands import register_of
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import ALL_LANES, Threads


def meet(run: Run, threads: Threads) -> None:
    """The lanes of a shuffle, a vote or a `__syncwarp` that is a NOP have waited for one another."""
    site = run.machine.site
    if (register := run.plan.roles.lane_masks.get(index_of(site))) is None:
        run.clocks.join(threads)
    else:
        run.unit(Barriers).join(threads, run.path.choose(site, run.bank.get(register, threads)))
    if site.operation.opcode == "SHFL":  # it stands in the queue of shared memory
        take_off(run, threads)


def _barrier(site: Site, _plan: Plan) -> Act:
    handler = instructions.prepare(site)
    steering = [register for operand in site.operation.operands[:2] for register in operand.registers]

    def arrive(run: Run, threads: Threads, _when: Array | None) -> None:
        present = run.machine.scheduler.running & threads.whole_warps
        if present != threads:
            left_out = who(run.machine, present - threads)
            text = f"the guard of the aligned barrier at {site} fails for {left_out} alone of their warp"
            run.reporter.fault(Contract.BARRIERS, text, site)
        run.bank.settle(site, steering, present)
        handler(run.machine, threads)

    return arrive


def _read_votes(site: Site, _plan: Plan) -> Act:
    """Which reduction it was is not kept, so its count and its truth are unrelated."""
    register, predicate = map(register_of, site.operation.operands)

    def read_votes(run: Run, threads: Threads, when: Array | None) -> None:
        votes = run.unit(Barriers).votes[threads.index]
        run.bank.set(register, threads, run.terms.apply(read(0) >> 1, votes), when)
        run.bank.set(predicate, threads, run.terms.lowest_bits(votes), when)

    return read_votes


def _synchronize_warp(site: Site, plan: Plan) -> Act:
    mask = next((operand for operand in site.operation.operands[1:] if operand.kind is Kind.REGISTER), None)
    emulate = emulated(site, plan)

    def synchronize(run: Run, threads: Threads, _when: Array | None) -> None:
        run.bank.settle(site, site.operation.effects.reads, threads)
        masks = run.machine.operand(mask, threads) if mask else ALL_LANES
        run.unit(Barriers).lane_masks[threads.index] = masks
        emulate(run, threads, None)

    return synchronize


def _fence(site: Site, _plan: Plan) -> Act:
    modifiers = site.operation.modifiers
    if site.operation.opcode == "MEMBAR":
        planes = [Plane.PERFORMED, *[Plane.FLUSHED] * ("CTA" not in modifiers)]
    else:
        planes = [Plane.PERFORMED, Plane.FENCED] * ("ASYNC" in modifiers and "G" not in modifiers)

    def fence(run: Run, threads: Threads, _when: Array | None) -> None:
        if planes and (run.plan.has_async_proxy or len(run.machine.blocks) > 1):
            run.clocks.promote(threads, *planes)
            for plane in planes:
                run.clocks.mark(plane, run.clocks.now, threads)

    return fence


def _wait(site: Site, _plan: Plan) -> Act:
    keeps = kept_groups(site.operation)

    def wait(run: Run, threads: Threads, _when: Array | None) -> None:
        for board, keep in keeps.items():
            run.flights.wait(threads, board, keep)

    return wait


def _wait_for_previous(_site: Site, _plan: Plan) -> Act:
    return lambda run, threads, _: run.unit(Dependence).wait(threads)


PREPARERS: dict[str, Preparer] = {
    "BAR": _barrier,
    "B2R": _read_votes,
    "WARPSYNC": _synchronize_warp,
    **dict.fromkeys(("MEMBAR", "FENCE"), _fence),
    "DEPBAR": _wait,
    "ACQBULK": _wait_for_previous,
    **dict.fromkeys(("UCGABAR_ARV", "UCGABAR_WAIT", "USETMAXREG", "WARPGROUP"), emulated),
}
