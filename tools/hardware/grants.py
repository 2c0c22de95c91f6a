"""FlashAttention-2 under `contract` and `ftz`: how much faster, and whether it is as accurate as it was."""

from collections.abc import Iterator

from sass2mlir.launch.model import Element
from sass2mlir.runtime.bench import Contest
from sass2mlir.runtime.compare import Agreement, compare
from sass2mlir.runtime.driver import Gpu
from sass2mlir.runtime.program import read_programs
from sass2mlir.runtime.report import describe_differences, timing_json
from tools.hardware.attention import Errors, errors_against_reference
from tools.hardware.manifest import BOTH_GRANTS, ORIGINAL, REWRITES, Case
from tools.hardware.results import KERNEL_SECONDS, Result, at_least
from tools.hardware.vacuity import idle, not_rewritten, refusals

_MARGIN = 1.1  # over the original's error
_NEGLIGIBLE = 1e-6  # in the log-sum-exp, a float32 whose error is a few roundings either way
_TWO_ULPS = {Element.F16: 2**-9, Element.BF16: 2**-6}
_ROUNDS = 21


def judge_attention(case: Case) -> Result:
    builds = [ORIGINAL, *REWRITES[case.check]]
    programs = read_programs(map(case.cubin, builds), case.launch_file)
    (launch,) = programs[0].launches
    with Gpu(KERNEL_SECONDS) as gpu:
        contest = Contest(gpu, programs)
        outcomes = [contest.outcome(index) for index in range(len(builds))]
        (timing,) = contest.timings(_ROUNDS, cold=False)
    errors = errors_against_reference(launch, [outcome.buffers for outcome in outcomes])
    tolerance = _TWO_ULPS[launch.buffers[0].element]
    problems = [
        *idle(programs[0], outcomes[0]),
        *_beyond(ORIGINAL, errors[0], Errors(tolerance, 10 * _NEGLIGIBLE)),
    ]
    limits = Errors(_MARGIN * errors[0].output, max(_MARGIN * errors[0].log_sum, _NEGLIGIBLE))
    for build, outcome, error in zip(builds[1:], outcomes[1:], errors[1:], strict=True):
        problems += (*not_rewritten(case, build, [launch.kernel]), *_beyond(build, error, limits))
        # The reference covers a sample, so every other element is held to the original.
        if (whole := compare(outcomes[0], outcome)).agreement(tolerance) is Agreement.DIFFERENT:
            problems += (f"{build}, against the original: {each}" for each in describe_differences(whole))
    name = case.name.removeprefix("attention-")
    speedups = [samples.speedup_over(timing.samples[0]) for samples in timing.samples]
    table: list[tuple[str, ...]] = [
        ("attention", "build", "time", "speed-up", "spread", "error: O", "log-sum")
    ]
    for build, samples, speedup, error in zip(builds, timing.samples, speedups, errors, strict=True):
        times = (f"{samples.median * 1000:.1f} us", f"{speedup:.3f}x", f"{samples.spread:.1%}")
        table.append((name, build, *times, f"{error.output:.3e}", f"{error.log_sum:.1e}"))
    figure = at_least(f"{BOTH_GRANTS} on {name}", speedups[builds.index(BOTH_GRANTS)], 1.08)
    return {
        "gpu": gpu.name,
        "table": table,
        "timing": timing_json(timing, builds),
        "figures": [figure] if case.check == "attention" else [],
        "notes": [f"{name}, {note}" for build in builds[1:] for note in refusals(case, build)],
        "problems": problems,
    }


def _beyond(build: str, errors: Errors, limits: Errors) -> Iterator[str]:
    for what, error, limit in zip(("output", "log-sum-exp"), errors, limits, strict=True):
        if not error <= limit:  # NaN fails this too
            yield f"{build}: the {what} is off by {error:.3e}, more than {limit:.3e}"
