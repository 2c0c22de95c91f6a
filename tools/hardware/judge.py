"""Run one case and print its result as JSON. It is a process of its own, because a kernel may fault."""

import json
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.errors import BadInputError
from sass2mlir.launch.contents import initial_contents
from sass2mlir.launch.model import Element, Fill, Launch
from sass2mlir.runtime.bench import Contest, unwritten
from sass2mlir.runtime.compare import Agreement, compare
from sass2mlir.runtime.driver import Gpu
from sass2mlir.runtime.execute import Outcome
from sass2mlir.runtime.program import Program, read_programs
from sass2mlir.runtime.report import describe_differences, finite_or_none, timing_json
from sass2mlir.runtime.timing import mean_speedup
from tools.hardware.manifest import ORIGINAL, RECOMPILED, REWRITES, Case
from tools.hardware.references import error_against_reference

Result = dict[str, Any]

_COMPUTE_WORKLOADS = ("nbody", "horner_f32", "horner_f64", "sgemm", "conv9", "oscillator")
_FMA_BUILDS = ("unfused", "rewritten", "recompiled")
_LEAST_SPEEDUP = 1.15
# Thousands of roundings stay well below these, and one wrong operand does not.
_LARGEST_ERRORS = {Element.F32: 1e-4, Element.F64: 1e-12}
_KERNEL_SECONDS = 20


def judge(case: Case) -> Result:
    try:
        return _pad(case) if case.check == "pad" else _fma(case)
    except BadInputError as error:
        return {"problems": [str(error)]}


def _pad(case: Case) -> Result:
    rewrites = list(REWRITES["pad"])
    programs = read_programs(map(case.cubin, [ORIGINAL, *rewrites]), case.launch_file)
    kernels = [launch.kernel for launch in programs[0].launches]
    problems = [problem for rewrite in rewrites for problem in _not_rewritten(case, rewrite, kernels)]
    with Gpu(_KERNEL_SECONDS) as gpu:
        contest = Contest(gpu, programs)
        original = contest.outcome(0)
        problems += _vacuous(programs[0], original)
        for index, rewrite in enumerate(rewrites, 1):
            differences = describe_differences(compare(original, contest.outcome(index)))
            problems += (f"{rewrite}: {difference}" for difference in differences)
    return {
        "gpu": gpu.name,
        "kernels": len(kernels),
        "rewrites": len(rewrites),
        "bytes_compared": sum(buffer.size for buffer in original.buffers),
        "lines_printed": len(original.printed.splitlines()),
        "problems": problems,
    }


def _fma(case: Case) -> Result:
    programs = read_programs(map(case.cubin, [ORIGINAL, "fma", RECOMPILED]), case.launch_file)
    launches = programs[0].launches
    compute = [launch.kernel for launch in launches if launch.kernel in _COMPUTE_WORKLOADS]
    problems = list(_not_rewritten(case, "fma", compute))
    with Gpu(_KERNEL_SECONDS) as gpu:
        contest = Contest(gpu, programs)
        outcomes = [contest.outcome(index) for index in range(len(programs))]
        timings = contest.timings(rounds=15, cold=False)
    problems += _vacuous(programs[0], outcomes[0])
    # The reference covers a sample, so every other element is held to the unfused build.
    whole = compare(outcomes[0], outcomes[1])
    if whole.agreement(max(_LARGEST_ERRORS.values())) is Agreement.DIFFERENT:
        problems += (f"against the unfused build: {difference}" for difference in describe_differences(whole))
    workloads = []
    for launch, timing in zip(launches, timings, strict=True):
        errors = [error_against_reference(launch, outcome.buffers) for outcome in outcomes]
        problems += _inaccurate(launch, errors)
        by_build = dict(zip(_FMA_BUILDS, map(finite_or_none, errors), strict=True))
        workloads.append(timing_json(timing, _FMA_BUILDS) | {"errors": by_build})
    speedups = [mean_speedup([each for each in timings if each.name in compute], index) for index in (1, 2)]
    if speedups[0] < _LEAST_SPEEDUP:
        problems.append(f"the compute workloads gain {speedups[0]:.3f}x, less than {_LEAST_SPEEDUP}x")
    means = dict(zip(_FMA_BUILDS[1:], speedups, strict=True))
    return {"gpu": gpu.name, "workloads": workloads, "mean_speedups": means, "problems": problems}


def _not_rewritten(case: Case, rewrite: str, kernels: Iterable[str]) -> Iterator[str]:
    """Equal outputs say nothing if the code is the same."""
    try:
        report = json.loads(case.report(rewrite).read_text())
    except (OSError, ValueError) as error:
        raise BadInputError(f"cannot read the report of {rewrite}: {error}") from error
    statuses = {kernel["name"]: kernel["status"] for kernel in report["kernels"]}
    before, after = (
        {function.name: function.text for function in read_cubin(case.cubin(build)).functions}
        for build in (ORIGINAL, rewrite)
    )
    for kernel in kernels:
        if statuses.get(kernel) != "rewritten":
            yield f"{rewrite}: the report has {kernel} as {statuses.get(kernel, 'absent')}"
        elif before[kernel] == after[kernel]:
            yield f"{rewrite}: the code of {kernel} is the original's"


def _vacuous(program: Program, outcome: Outcome) -> Iterator[str]:
    """Nor do they if the original did nothing, or computed only NaNs."""
    for name, count in unwritten(outcome).items():
        yield f"the original leaves {count} elements of {name} as poison"
    for buffer, array in outcome.buffers.items():
        if buffer.source is Fill.POISON and array.dtype.kind == "f" and np.isnan(array).any():
            yield f"the original leaves NaNs in {buffer.name}"
    if all(buffer.source is not Fill.POISON for buffer in outcome.buffers) and all(
        np.array_equal(array, initial_contents(buffer)) for buffer, array in outcome.buffers.items()
    ):
        yield "the original changes no buffer"
    if b"vprintf" in program.image and not outcome.printed:
        yield "the original calls printf, but nothing was printed"


def _inaccurate(launch: Launch, errors: list[float]) -> Iterator[str]:
    largest = _LARGEST_ERRORS.get(launch.buffers[-1].element, 0.0)
    unfused, _, recompiled = errors
    limits = (largest, min(largest, 2 * max(unfused, recompiled)), largest)
    for build, error, limit in zip(_FMA_BUILDS, errors, limits, strict=True):
        if math.isnan(error) or error > limit:
            yield f"{launch.kernel}: the {build} build is off by {error:.2e}, more than {limit:.2e}"


if __name__ == "__main__":
    print(json.dumps(judge(Case(sys.argv[1], Path(sys.argv[2])))))
