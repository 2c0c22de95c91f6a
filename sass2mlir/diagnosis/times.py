"""`--time-passes`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from sass2mlir.pipeline.names import printable
from sass2mlir.pipeline.results import KernelReport


def time_table(reports: Sequence[KernelReport]) -> Iterator[str]:
    """Under `--jobs`, the seconds of all workers add up."""
    passes: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for report in reports:
        for step in report.passes:
            passes[step.name][report.name] += step.seconds
    totals = Counter({name: sum(kernels.values()) for name, kernels in passes.items()})
    whole = sum(totals.values()) or 1
    yield f"{'seconds':>8}  {'share':>5}  {'pass':<14}  slowest in"
    for name, seconds in totals.most_common():
        kernel = max(passes[name], key=passes[name].__getitem__)
        yield f"{seconds:8.3f}  {seconds / whole:5.0%}  {name:<14}  {printable(kernel)}"
