"""Several cubins on one set of launches: do they compute the same, and how fast?"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from sass2mlir.launch.arrays import count_poison
from sass2mlir.launch.model import POISON, Fill
from sass2mlir.runtime.compare import Agreement, Comparison, compare
from sass2mlir.runtime.driver import Gpu
from sass2mlir.runtime.execute import Outcome, capturing_printf, execute
from sass2mlir.runtime.memory import Memory
from sass2mlir.runtime.module import load
from sass2mlir.runtime.program import Program
from sass2mlir.runtime.timing import Sampling, Timer, Timing

Progress = Callable[[str], object]


@dataclass(frozen=True, slots=True)
class Benchmark:
    gpu: str
    cold: bool
    cubins: tuple[str, ...]
    comparisons: tuple[Comparison, ...]  # of each other cubin with the first
    is_repeatable: bool  # false if the first cubin was seen to differ from itself
    unwritten: dict[str, int]  # elements that the first cubin left as poison, by buffer
    timings: tuple[Timing, ...]


class Contest:
    """The cubins loaded side by side. They are known by their index."""

    def __init__(self, gpu: Gpu, programs: Sequence[Program], progress: Progress = lambda _: None) -> None:
        self._gpu, self._programs, self._progress = gpu, programs, progress
        progress("filling the buffers")
        self._memory = Memory(gpu, programs[0].launches)
        self._stages = [load(gpu, program, self._memory) for program in programs]

    def outcome(self, index: int, poison: int = POISON) -> Outcome:
        self._progress(f"running {self._programs[index].name}")
        return execute(self._stages[index], self._memory, poison)

    def timings(self, rounds: int, cold: bool) -> tuple[Timing, ...]:
        timer = Timer(self._gpu, self._memory, rounds, cold)
        self._memory.reset()
        timings = []
        for rivals in zip(*self._stages, strict=True):
            self._progress(f"timing {rivals[0].name}")
            with capturing_printf():
                timings.append(timer.time(rivals))
        return tuple(timings)

    def samplings(self, kernels: Collection[str]) -> Iterator[tuple[str, Sampling]]:
        """Stops at each stage that has one of the first cubin's `kernels`. The other stages only run."""
        timer = Timer(self._gpu, self._memory, rounds=0, cold=False)
        self._memory.reset()
        with capturing_printf():
            for rivals in zip(*self._stages, strict=True):
                self._progress(f"timing {rivals[0].name}")
                if any(launch.kernel in kernels for launch in rivals[0].launches):
                    with timer.sampling(rivals) as sampling:
                        yield rivals[0].name, sampling
                else:
                    rivals[0].run()


def benchmark(
    programs: Sequence[Program], rounds: int, cold: bool, time_limit: float, progress: Progress
) -> Benchmark:
    with Gpu(time_limit) as gpu:
        contest = Contest(gpu, programs, progress)
        first = contest.outcome(0)
        comparisons = tuple(compare(first, contest.outcome(index)) for index in range(1, len(programs)))
        # A difference means little if the first cubin varies by itself, as atomics on floats do.
        is_repeatable = _identical(*comparisons) or _identical(compare(first, contest.outcome(0)))
        names = tuple(program.name for program in programs)
        timings = contest.timings(rounds, cold)
        return Benchmark(gpu.name, cold, names, comparisons, is_repeatable, unwritten(first), timings)


def unwritten(outcome: Outcome) -> dict[str, int]:
    counts = {b.name: count_poison(array) for b, array in outcome.buffers.items() if b.source is Fill.POISON}
    return {name: count for name, count in counts.items() if count}


def _identical(*comparisons: Comparison) -> bool:
    return all(comparison.agreement() is Agreement.IDENTICAL for comparison in comparisons)
