"""The results of `bench`, for people and as JSON."""

import math
from collections.abc import Iterator, Sequence

from sass2mlir.runtime.bench import Benchmark
from sass2mlir.runtime.compare import Agreement, Comparison, Difference
from sass2mlir.runtime.summary import shortened, table
from sass2mlir.runtime.timing import Timing, mean_speedup


def describe_benchmark(result: Benchmark, tolerance: float | None) -> str:
    rows = [("kernel", "cubin", "median", "spread", "speed-up")]
    for timing in result.timings:
        rows += _timing_rows(timing, result.cubins)
    if len(result.timings) > 1:
        for index, cubin in enumerate(result.cubins[1:], 1):
            rows.append(("geometric mean", cubin, "", "", f"{mean_speedup(result.timings, index):.3f}x"))
    lines = [f"{result.gpu}, {'cold' if result.cold else 'warm'} cache", table(rows), ""]
    for cubin, comparison in zip(result.cubins[1:], result.comparisons, strict=True):
        lines += _comparison_lines(cubin, comparison, tolerance)
    if not result.is_repeatable:
        lines.append(f"note: {result.cubins[0]} differs from itself when it runs twice")
    for name, count in result.unwritten.items():
        lines.append(f"note: {result.cubins[0]} leaves {count} elements of {name} as poison")
    return "\n".join(lines).rstrip()


def _timing_rows(timing: Timing, cubins: Sequence[str]) -> Iterator[tuple[str, str, str, str, str]]:
    name, first = shortened(timing.name), timing.samples[0]
    for index, (cubin, samples) in enumerate(zip(cubins, timing.samples, strict=True)):
        speedup = f"{samples.speedup_over(first):.3f}x{' (noise)' * samples.overlaps(first)}"
        median = f"{samples.median * 1000:10.2f} us"
        yield "" if index else name, cubin, median, f"{samples.spread:.1%}", speedup if index else ""


def _comparison_lines(cubin: str, comparison: Comparison, tolerance: float | None) -> Iterator[str]:
    agreement = comparison.agreement(tolerance)
    verdicts = {
        Agreement.IDENTICAL: "are bit-identical",
        Agreement.CLOSE: "agree within the tolerance",
        Agreement.DIFFERENT: "DIFFER",
    }
    yield f"{cubin}: the outputs {verdicts[agreement]}"
    yield from (f"  {line}" for line in describe_differences(comparison))
    yield from (f"  {name} is declared dead, and was not compared" for name in comparison.dead)
    if agreement is Agreement.DIFFERENT and (needed := comparison.needed_tolerance) is not None:
        yield f"  if rounding may change, pass --tolerance: the largest relative error is {needed:.2e}"


def describe_differences(comparison: Comparison) -> Iterator[str]:
    yield from map(describe_difference, comparison.differences)
    if not comparison.prints_the_same:
        yield "the printed text differs"


def describe_difference(each: Difference) -> str:
    return (
        f"{each.buffer.name}: {each.count} of {each.buffer.count} elements differ, "
        f"first at {each.first}, by up to {each.largest:.3g} (relative error {each.error:.2e})"
    )


def benchmark_json(result: Benchmark, tolerance: float | None) -> dict[str, object]:
    return {
        "version": 1,
        "gpu": result.gpu,
        "cold": result.cold,
        "kernels": [timing_json(timing, result.cubins) for timing in result.timings],
        "outputs": [
            {
                "cubin": cubin,
                "verdict": comparison.agreement(tolerance),
                "prints_the_same": comparison.prints_the_same,
                "differences": [_difference_json(each) for each in comparison.differences],
                "dead": list(comparison.dead),
            }
            for cubin, comparison in zip(result.cubins[1:], result.comparisons, strict=True)
        ],
        "repeatable": result.is_repeatable,
        "unwritten": result.unwritten,
    }


def timing_json(timing: Timing, cubins: Sequence[str]) -> dict[str, object]:
    return {
        "name": timing.name,
        "batch": timing.batch,
        "restored": timing.restored,
        "timings": [
            {
                "cubin": cubin,
                "median_ms": samples.median,
                "spread": samples.spread,
                "speedup": samples.speedup_over(timing.samples[0]),
                "samples_ms": samples.milliseconds,
            }
            for cubin, samples in zip(cubins, timing.samples, strict=True)
        ],
    }


def _difference_json(difference: Difference) -> dict[str, object]:
    return {
        "buffer": difference.buffer.name,
        "count": difference.count,
        "first": difference.first,
        "largest": finite_or_none(difference.largest),
        "relative_error": finite_or_none(difference.error),
    }


def finite_or_none(number: float) -> float | None:
    """JSON has no infinity and no NaN."""
    return number if math.isfinite(number) else None
