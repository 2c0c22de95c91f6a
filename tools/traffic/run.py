"""Each case's output against its source on the GPU: their bits, and their times."""

from pathlib import Path

from sass2mlir.runtime.bench import Contest
from sass2mlir.runtime.compare import Agreement, compare
from sass2mlir.runtime.driver import Gpu
from sass2mlir.runtime.program import read_programs

_SECONDS, _ROUNDS = 20, 21


def run(folder: Path) -> bool:
    verdicts = [_run(case) for case in sorted(folder.iterdir())]
    print(f"{sum(verdicts)} of {len(verdicts)} cases are bit-identical")
    return all(verdicts)


def _run(case: Path) -> bool:
    files = {each.read_text(): each for each in (case / "checked.json", case / "timed.json") if each.exists()}
    is_identical, launches, times = True, 0, ""
    for file in files.values():
        programs = read_programs([case / "source.cubin", case / "output.cubin"], file)
        with Gpu(_SECONDS) as gpu:
            contest = Contest(gpu, programs)
            is_identical &= compare(contest.outcome(0), contest.outcome(1)).agreement() is Agreement.IDENTICAL
            launches += len(programs[0].launches)
            if file.stem == "timed":
                ((old, new),) = (each.samples for each in contest.timings(_ROUNDS, cold=False))
                times = " to ".join(f"{each.median * 1000:.1f}" for each in (old, new))
                times += f" us: {new.speedup_over(old):.3f}x on {gpu.name}"
    print(
        f"{case.name:<32}{'identical' if is_identical else 'DIFFERENT'} in {launches:>4} launches  {times}",
        flush=True,
    )
    return is_identical
