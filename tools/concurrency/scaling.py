"""The cost grows in proportion to the trips. Times are of the CPU, and include all three contracts."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.contracts.verdict import Outcome
from sass2mlir.machine.emulate import emulate
from sass2mlir.machine.observer import Observer
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import Threads
from tools.concurrency.proofs import Figure
from tools.concurrency.subjects import Launched, written
from tools.replay.hopper.arguments import Json, launch, output, scalar
from tools.toolchain import KERNELS, compile_cubin

_FACTOR, _MOST_GROWTH = 10, 12
_EVENTS, _SECONDS = 1_000_000, 30
_TRIPS = 250  # of `rotation`, for that many events
_ROUNDS = 3
_EVENT_OPCODES = ("BAR", "SYNCS", "LDS", "STS", "UBLKCP")
_KERNELS = {  # the file, and the threads
    "rotation": ("rotation.cu", 1024),
    "handoff_ok": ("named_barriers.cu", 64),
    "mbar_pipeline_ok": ("mbar_pipeline.cu", 64),
}


class _Cost(NamedTuple):
    events: int
    seconds: float

    def __str__(self) -> str:
        return f"{self.events:,} events {self.seconds:.2f} s"


class _Events(Observer):
    """A barrier operation or a shared access counts once for each thread that executes it."""

    count = 0

    def step(self, site: Site, reached: Threads, threads: Threads) -> None:
        self.count += threads.count * (site.operation.opcode in _EVENT_OPCODES)


def scaling() -> Iterator[Figure]:
    for name, (_, threads) in _KERNELS.items():
        short, long = (_cost(looping(name, trips)) for trips in (_TRIPS, _FACTOR * _TRIPS))
        growth = long.seconds / short.seconds
        text = f"{name}: {_TRIPS} trips {short}, {_FACTOR * _TRIPS:,} trips {long}: {growth:.1f}x"
        yield Figure(text, growth <= _MOST_GROWTH)
        if name == "rotation":
            is_met = short.events >= _EVENTS and short.seconds < _SECONDS
            yield Figure(f"{name}: a block of {threads:,} threads, {short}", is_met)


def looping(name: str, trips: int, careless: int = -1) -> Launched:
    """The count is an argument of the launch, so no induction can stand for the trips."""
    file, threads = _KERNELS[name]
    source: Json = output("in", max(threads, 32 * trips)) | {"fill": "uniform"}
    faults = [scalar("careless", careless)] * (name == "rotation")
    launched = launch(name, threads, output("out", threads), source, scalar("steps", trips), *faults)
    return written(f"{name}_{trips}_{careless}", compile_cubin(KERNELS / file), launched)


def events(subject: Launched) -> int:
    emulate(read_cubin(subject.cubin), subject.launches, observer=(counter := _Events()))
    return counter.count


def _cost(subject: Launched) -> _Cost:
    least = math.inf
    for _ in range(_ROUNDS):
        kernel, start = subject.kernel, time.process_time()  # decoded afresh, so that no verdict is kept
        verdicts = subject.verdicts(kernel)
        least = min(least, time.process_time() - start)
        for verdict in verdicts.values():
            if verdict.outcome is not Outcome.PROVED or any(each.is_inductive for each in verdict.scopes):
                raise RuntimeError(f"{subject.label} is not proved trip by trip: {verdict.reason}")
    return _Cost(events(subject), least)
