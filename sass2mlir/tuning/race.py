"""A launch and its replacements on the GPU, in a child process and with a cold L2 cache."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sass2mlir.runtime.bench import Contest
from sass2mlir.runtime.compare import Agreement, compare
from sass2mlir.runtime.driver import Gpu
from sass2mlir.runtime.isolation import in_children
from sass2mlir.runtime.program import Program

_ROUNDS = 21


class Race(NamedTuple):
    gpu: str
    speedups: dict[str, float]  # by name, of those that agree with the source; the fastest first
    errors: dict[str, float | None]  # of the others. None if no tolerance would do
    winner: str | None = None  # if fresh samples confirm that it is faster than the source

    @property
    def has_lost_the_gpu(self) -> bool:
        return False  # a fault raises instead


def race(source: Program, rivals: Sequence[Program], tolerance: float, time_limit: float) -> Race:
    (result,) = in_children(functools.partial(_races, source, tolerance, time_limit), [rivals])
    return result


def _races(
    source: Program, tolerance: float, time_limit: float, fields: Sequence[Sequence[Program]]
) -> Iterator[Race]:
    for rivals in fields:
        with Gpu(time_limit) as gpu:
            yield _race(gpu, source, rivals, tolerance)


def _race(gpu: Gpu, source: Program, rivals: Sequence[Program], tolerance: float) -> Race:
    contest = Contest(gpu, [source, *rivals])
    expected = contest.outcome(0)
    found = {each.name: compare(expected, contest.outcome(index)) for index, each in enumerate(rivals, 1)}
    errors = {
        name: each.needed_tolerance
        for name, each in found.items()
        if each.agreement(tolerance) is Agreement.DIFFERENT
    }
    (timing,) = contest.timings(_ROUNDS, cold=True)
    places = {each.name: index for index, each in enumerate(rivals, 1) if each.name not in errors}
    ranking = sorted(places, key=lambda name: timing.samples[places[name]].median)
    result = Race(
        gpu.name,
        {name: timing.samples[places[name]].speedup_over(timing.samples[0]) for name in ranking},
        errors,
    )
    if not ranking:
        return result
    (again,) = contest.timings(_ROUNDS, cold=True)  # the samples that chose it flatter it
    original, best = again.samples[0], again.samples[places[ranking[0]]]
    return (
        result._replace(winner=ranking[0])
        if best.speedup_over(original) > 1 and not best.overlaps(original)
        else result
    )
