"""Whole libraries: `list` beside cuobjdump, and two jobs beside one."""

import filecmp
import shutil
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.corpus import shared_library
from tools.figures.speed import cost_of
from tools.toolchain import CUOBJDUMP

_COMMAND = (sys.executable, "-m", "sass2mlir")


def containers() -> Iterator[str]:
    for measure in (_listing, _jobs):
        with tempfile.TemporaryDirectory() as folder:
            yield measure(Path(folder))


def _listing(folder: Path) -> str:
    library = shared_library("cublas", "libcublasLt.so.13", folder)
    ours = cost_of([*_COMMAND, "list", library])
    peer = cost_of([shutil.which(CUOBJDUMP) or "cuobjdump", "-res-usage", library])
    ratio = f"{ours.seconds / peer.seconds:.2f}x the time of cuobjdump -res-usage"
    return f"list {library.name}: {ours.seconds:.1f} s, {ours.gigabytes:.2f} GB, {ratio}"


def _jobs(folder: Path) -> str:
    """Two separate commands at once show the most that two of this machine's cores can give."""
    library = shared_library("curand", "libcurand.so.10", folder)

    def seconds(output: str, jobs: str = "1") -> float:
        options = ("--passes", "pad", "--jobs", jobs)
        return cost_of([*_COMMAND, "rewrite", library, "-o", folder / output, *options], False).seconds

    one, two = seconds("one"), seconds("two", "2")
    with ThreadPoolExecutor(2) as pool:
        ceiling = 2 * one / max(pool.map(seconds, "ab"))
    agreement = "identical" if filecmp.cmp(folder / "one", folder / "two", shallow=False) else "DIFFERENT"
    ratios = f"--jobs 2 is {one / two:.2f}x as fast, and two separate commands {ceiling:.2f}x"
    return f"pad {library.name}: {one:.1f} s; {ratios}; the outputs are {agreement}"
