"""The loop that runs a cluster to its end, and the report of a deadlock."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from sass2mlir.contracts.concurrency.findings import Contract, GiveUpError
from sass2mlir.contracts.concurrency.naming import who
from sass2mlir.contracts.concurrency.running.barriers import Barriers
from sass2mlir.contracts.concurrency.running.branches import Trapped
from sass2mlir.contracts.concurrency.running.state import Run
from sass2mlir.machine.errors import EmulationError, FaultError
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
        lines = list(islice(_waits(run), _WAITS_SHOWN + 1))
        text = (
            f"it deadlocks: {'; '.join(lines[:_WAITS_SHOWN])}{'; and others' * (len(lines) > _WAITS_SHOWN)}"
        )
        sites = [wait.site for wait in machine.scheduler.waits]
        run.reporter.fault(Contract.BARRIERS, text, *sites)
        raise GiveUpError("it may deadlock", *sites)
    run.lifetimes.finish()
    barriers.pools.finish()


def _waits(run: Run) -> Iterator[str]:
    """Threads that wait for one thing at one place share a line. Those that have exited come last."""
    machine, groups = run.machine, dict[tuple[int, str, str], int]()
    for wait in machine.scheduler.waits:
        for block, threads in Threads.of(wait.threads).split(machine.block_threads):
            key = block, str(wait.site), wait.reason if isinstance(wait.reason, str) else wait.reason(threads)
            groups[key] = groups.get(key, 0) | threads.bits
    for (_, site, reason), bits in sorted(groups.items(), key=lambda item: item[1] & -item[1]):
        threads = Threads.of(bits)
        yield f"{who(machine, threads)} at {site} {'wait' if threads.count > 1 else 'waits'} for {reason}"
    if exited := run.lifetimes.started - machine.scheduler.live:
        yield f"{who(machine, exited)} {'have' if exited.count > 1 else 'has'} exited"
