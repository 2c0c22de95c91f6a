"""Whole libraries: `list` beside cuobjdump, and two jobs beside one."""

import filecmp
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tools.corpus import shared_library
from tools.figures.speed import SASS2MLIR, cost_of
from tools.toolchain import CUOBJDUMP


def containers() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        library = shared_library("cublas", "libcublasLt.so.13", Path(folder))
        ours, peer = cost_of([SASS2MLIR, "list", library]), cost_of([CUOBJDUMP, "-res-usage", library])
        ratio = f"{ours.seconds / peer.seconds:.2f}x the time of cuobjdump -res-usage"
        yield f"list {library.name}: {ours.seconds:.1f} s, {ours.gigabytes:.2f} GB, {ratio}"
    with tempfile.TemporaryDirectory() as folder:
        library = shared_library("curand", "libcurand.so.10", Path(folder))
        outputs = [Path(folder, jobs) for jobs in "12"]
        one, two = (
            cost_of(
                [SASS2MLIR, "rewrite", library, "-o", each, "--passes", "pad", "--jobs", each.name], False
            )
            for each in outputs
        )
        agreement = "identical" if filecmp.cmp(outputs[0], outputs[1], shallow=False) else "DIFFERENT"
        times = (
            f"{one.seconds:.1f} s in one job, {two.seconds:.1f} s in two ({one.seconds / two.seconds:.2f}x)"
        )
        yield f"pad {library.name}: {times}, {agreement} outputs"
