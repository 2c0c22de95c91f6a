"""The loop that runs a cluster to its end, and the report of a deadlock."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from sass2mlir.contracts.concurrency.findings import Contract, GiveUpError
from sass2mlir.contracts.concurrency.naming import who
from sass2mlir.contracts.concurrency.running.barriers import Barriers
from sass2mlir.contracts.concurrency.running.branches import Trapped
from sass2mlir.contracts.concurrency.running.state import Run
from sass2mlir.contracts.concurrency.trail import Entry
from sass2mlir.contracts.verdict import Action
from sass2mlir.machine.errors import EmulationError, FaultError
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import Threads

_WAITS_SHOWN = 6


def execute(run: Run) -> None:
    """Raises GiveUpError if it does not get there."""
    machine = run.machine
    machine.observer = barriers = run.unit(Barriers)
    try:
        with np.errstate(all="ignore"):
            run.program.step(run)
            while machine.scheduler.advance():
                run.program.step(run)
    except Trapped:
        return
    except EmulationError as error:
        text = f"at {machine.site}, {error.cause}"
        if isinstance(error, FaultError) and error.thread is not None:
            text += f" ({who(machine, error.thread)})"
            run.reporter.fault(Contract.BARRIERS, text, machine.site)
        raise GiveUpError(text, machine.site) from None
    if machine.scheduler.live:
        hanging = _hanging(run)
        lines = list(islice(_waits(run, hanging), _WAITS_SHOWN + 1))
        text = (
            f"it deadlocks: {'; '.join(lines[:_WAITS_SHOWN])}{'; and others' * (len(lines) > _WAITS_SHOWN)}"
        )
        sites = [wait.site for wait in machine.scheduler.waits]
        run.reporter.fault(Contract.BARRIERS, text, *sites, culprits=hanging)
        raise GiveUpError("it may deadlock", *sites)
    run.lifetimes.finish()
    barriers.pools.finish()


def _hanging(run: Run) -> list[Entry]:
    """Threads that wait for one thing at one place share an entry."""
    machine, groups = run.machine, dict[tuple[int, int, str], tuple[Site, Threads]]()
    for wait in machine.scheduler.waits:
        for block, threads in Threads.of(wait.threads).split(machine.block_threads):
            reason = wait.reason if isinstance(wait.reason, str) else wait.reason(threads)
            key = block, wait.site.offset, reason
            groups[key] = wait.site, (threads | groups[key][1] if key in groups else threads)
    entries = (
        Entry(run.clocks.now + 1, threads, site, Action.HANGS, reason)
        for (_, _, reason), (site, threads) in groups.items()
    )
    return sorted(entries, key=lambda entry: entry.threads.first)


def _waits(run: Run, hanging: list[Entry]) -> Iterator[str]:
    """Those that have exited come last."""
    machine = run.machine
    for _, threads, site, _, reason in hanging:
        yield f"{who(machine, threads)} at {site} {'wait' if threads.count > 1 else 'waits'} for {reason}"
    if exited := run.lifetimes.started - machine.scheduler.live:
        yield f"{who(machine, exited)} {'have' if exited.count > 1 else 'has'} exited"
