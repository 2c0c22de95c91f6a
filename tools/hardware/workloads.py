"""The workloads at full size: their speed under our control codes, contraction and tuning."""

import json
import math
import statistics
from collections.abc import Iterator, Mapping

from sass2mlir.launch.model import Element, Launch
from sass2mlir.runtime.bench import Contest
from sass2mlir.runtime.compare import Agreement, compare
from sass2mlir.runtime.driver import Gpu
from sass2mlir.runtime.program import read_programs
from sass2mlir.runtime.report import describe_differences, finite_or_none, timing_json
from sass2mlir.runtime.timing import Timing, mean_speedup
from tools.command import sass2mlir
from tools.hardware.manifest import ORIGINAL, RECOMPILED, REWRITES, TUNED, Case
from tools.hardware.references import error_against_reference
from tools.hardware.results import KERNEL_SECONDS, Result, at_least, at_most
from tools.hardware.vacuity import idle, not_rewritten, refusals, same_code

_COMPUTE = ("nbody", "horner_f32", "horner_f64", "sgemm", "conv9", "oscillator")
_FMA_BUILDS = ("unfused", "rewritten", "recompiled")
_LEAST_GAINS = {"fma": 1.15, "contract": 1.33}
_ROUNDS = 11
# Thousands of roundings stay well below these, and one wrong operand does not.
_LARGEST_ERRORS = {Element.F32: 1e-4, Element.F64: 1e-12}


def judge_speed(case: Case) -> Result:
    rewrites = list(REWRITES["speed"])
    programs = read_programs(map(case.cubin, [ORIGINAL, *rewrites]), case.launch_file)
    problems = list(refusals(case, "resched"))  # ptxas's codes would be timed against themselves
    with Gpu(KERNEL_SECONDS) as gpu:
        contest = Contest(gpu, programs)
        original = contest.outcome(0)
        for index, rewrite in enumerate(rewrites, 1):
            differences = describe_differences(compare(original, contest.outcome(index)))
            problems += (f"{rewrite}: {difference}" for difference in differences)
        timings = contest.timings(_ROUNDS, cold=False)
    problems += idle(programs[0], original)
    speedups = {name: {t.name: _speedup(t, index) for t in timings} for index, name in enumerate(rewrites, 1)}
    same = {rewrite: same_code(case, rewrite) for rewrite in rewrites}
    table: list[tuple[str, ...]] = [("speed-up", "ptxas", *rewrites, "spread")]
    for each in timings:
        cells = (f"{speedups[r][each.name]:.3f}x{' (same code)' * (each.name in same[r])}" for r in rewrites)
        table.append((each.name, f"{each.samples[0].median:.3f} ms", *cells, _spread(each)))
    return {
        "gpu": gpu.name,
        "table": table,
        "workloads": [timing_json(timing, [ORIGINAL, *rewrites]) for timing in timings],
        "figures": [
            _slowest("resched", speedups["resched"], 1.02),
            _slowest("default rewrite", speedups["default"], 1.01),
        ],
        "notes": [note for rewrite in rewrites[1:] for note in refusals(case, rewrite)],
        "problems": problems,
    }


def judge_fma(case: Case) -> Result:
    """The pass by itself, or all that `--numerics contract` applies."""
    rewrite = case.check
    programs = read_programs(map(case.cubin, [ORIGINAL, rewrite, RECOMPILED]), case.launch_file)
    launches = programs[0].launches
    problems = list(
        not_rewritten(case, rewrite, [each.kernel for each in launches if each.kernel in _COMPUTE])
    )
    with Gpu(KERNEL_SECONDS) as gpu:
        contest = Contest(gpu, programs)
        outcomes = [contest.outcome(index) for index in range(len(programs))]
        timings = contest.timings(_ROUNDS, cold=False)
    problems += idle(programs[0], outcomes[0])
    # The reference covers a sample, so every other element is held to the unfused build.
    whole = compare(outcomes[0], outcomes[1])
    if whole.agreement(max(_LARGEST_ERRORS.values())) is Agreement.DIFFERENT:
        problems += (f"against the unfused build: {difference}" for difference in describe_differences(whole))
    workloads = []
    table: list[tuple[str, ...]] = [(rewrite, *_FMA_BUILDS, "spread", "error: unfused", *_FMA_BUILDS[1:])]
    for launch, timing in zip(launches, timings, strict=True):
        errors = [error_against_reference(launch, outcome.buffers) for outcome in outcomes]
        problems += _inaccurate(launch, errors)
        by_build = dict(zip(_FMA_BUILDS, map(finite_or_none, errors), strict=True))
        workloads.append(timing_json(timing, _FMA_BUILDS) | {"errors": by_build})
        times = (f"{timing.samples[0].median:.3f} ms", *(f"{_speedup(timing, i):.3f}x" for i in (1, 2)))
        table.append((timing.name, *times, _spread(timing), *(f"{error:.1e}" for error in errors)))
    ours, theirs = (mean_speedup([each for each in timings if each.name in _COMPUTE], i) for i in (1, 2))
    what = f"{rewrite} on the compute workloads (recompiling: {theirs:.3f}x)"
    return {
        "gpu": gpu.name,
        "table": table,
        "workloads": workloads,
        "figures": [at_least(what, ours, _LEAST_GAINS[rewrite])],
        "notes": list(refusals(case, rewrite)),
        "problems": problems,
    }


def judge_tune(case: Case, budget: float) -> Result:
    """What `tune` says of its own gains is shown, but a fresh `bench` gives the figures."""
    original, tuned = case.cubin(ORIGINAL), case.cubin(TUNED)
    shared = ("--launch", case.launch_file, "--timeout", KERNEL_SECONDS)
    options = ("--from", case.catalogue, "--budget", budget, "--report", case.report(TUNED))
    sass2mlir("tune", original, "-o", tuned, *shared, *options)
    report = json.loads(case.report(TUNED).read_text())
    bench = json.loads(sass2mlir("bench", original, tuned, *shared, "--rounds", _ROUNDS, "--json"))
    speedups = {kernel["name"]: kernel["timings"][1]["speedup"] for kernel in bench["kernels"]}
    problems = [f"the original leaves poison in {name}" for name in bench["unwritten"]]
    if bench["outputs"][0]["verdict"] != Agreement.IDENTICAL:
        problems.append(f"the tuned cubin's outputs differ: {bench['outputs'][0]['differences']}")
    table = [("tune", "status", "checked", "its speed-up", "noise", "bench", "best")]
    for kernel in report["kernels"]:
        name, found, counts = kernel["name"], kernel["confirmation"], kernel["candidates"]
        problems += (f"{name}: WRONG {fault['passes']}: {fault['reason']}" for fault in kernel["faults"])
        problems += [f"{name}: {kernel['reason']}"] if kernel["reason"] else []
        gain, noise = (f"{found['speedup']:.3f}x", f"{found['noise']:.1%}") if found else ("", "")
        checked, best = f"{counts['checked']} of {counts['built']}", (kernel["ranking"] or [{}])[0]
        table.append(
            (name, kernel["status"], checked, gain, noise, f"{speedups[name]:.3f}x", best.get("passes", ""))
        )
    compute = {name: speedup for name, speedup in speedups.items() if name in _COMPUTE}
    top = max(compute, key=compute.__getitem__)
    figures = [
        at_least("tune on the compute workloads", statistics.geometric_mean(compute.values()), 1.04),
        at_least(f"tune on the best of them ({top})", compute[top], 1.10),
        _slowest("tune", speedups, 1.01),
    ]
    documents = {"tune": report, "bench": bench}
    return {"gpu": bench["gpu"], "table": table, **documents, "figures": figures, "problems": problems}


def _speedup(timing: Timing, index: int) -> float:
    return timing.samples[index].speedup_over(timing.samples[0])


def _spread(timing: Timing) -> str:
    return f"{max(samples.spread for samples in timing.samples):.1%}"


def _slowest(what: str, speedups: Mapping[str, float], most: float) -> Result:
    worst = min(speedups, key=speedups.__getitem__)
    return at_most(f"{what}: time over ptxas's on the worst workload ({worst})", 1 / speedups[worst], most)


def _inaccurate(launch: Launch, errors: list[float]) -> Iterator[str]:
    largest = _LARGEST_ERRORS.get(launch.buffers[-1].element, 0.0)
    unfused, _, recompiled = errors
    limits = (largest, min(largest, 2 * max(unfused, recompiled)), largest)
    for build, error, limit in zip(_FMA_BUILDS, errors, limits, strict=True):
        if math.isnan(error) or error > limit:
            yield f"{launch.kernel}: the {build} build is off by {error:.2e}, more than {limit:.2e}"
