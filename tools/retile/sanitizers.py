"""Rewritten cubins under NVIDIA's compute-sanitizer."""

import itertools
import subprocess
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.retile.cases import Case, Shape

_TOOLS = ("memcheck", "synccheck")
_SECONDS, _AT_ONCE = 240, 12
_CLEAN = "ERROR SUMMARY: 0 errors"


def smallest_runs(cases: Iterable[Case]) -> list[tuple[Path, Path]]:
    """For each new kernel, the cubin and the launch file of the smallest shape that launches it."""
    smallest: dict[str, tuple[Case, Shape]] = {}
    for case in cases:
        for shape in sorted(case.shapes, key=lambda each: each.batch * each.length**2):
            smallest.setdefault(shape.kernel, (case, shape))
    smallest.pop("", None)
    return [(case.output, case.launch_file(shape)) for case, shape in smallest.values()]


def sanitize(subjects: Sequence[tuple[Path, Path]]) -> bool:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        runs = [pool.submit(_is_clean, tool, *each) for tool, each in itertools.product(_TOOLS, subjects)]
    clean = sum(each.result() for each in runs)
    print(f"{clean} of {len(runs)} runs are clean, of {len(subjects)} kernels")
    return clean == len(runs)


def _is_clean(tool: str, cubin: Path, launch_file: Path) -> bool:
    run = ("sass2mlir", "run", cubin, "--launch", launch_file, "--timeout", _SECONDS)
    command = ("compute-sanitizer", "--tool", tool, "--target-processes", "all", sys.executable, "-m", *run)
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False)
    is_clean = result.returncode == 0 and _CLEAN in result.stdout
    remark = "clean" if is_clean else f"FAILED\n{result.stdout}{result.stderr}"
    print(f"{tool} {cubin} {launch_file.name}: {remark}", flush=True)
    return is_clean
