"""Each new kernel under NVIDIA's compute-sanitizer, at the smallest shape that launches it."""

import itertools
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from tools.retile.cases import Case, Shape

_TOOLS = ("memcheck", "synccheck")
_SECONDS, _AT_ONCE = 240, 12
_CLEAN = "ERROR SUMMARY: 0 errors"


def sanitize(cases: Iterable[Case]) -> bool:
    smallest: dict[str, tuple[Case, Shape]] = {}
    for case in cases:
        for shape in sorted(case.shapes, key=lambda each: each.batch * each.length**2):
            smallest.setdefault(shape.kernel, (case, shape))
    smallest.pop("", None)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        runs = [
            pool.submit(_is_clean, tool, *each) for tool, each in itertools.product(_TOOLS, smallest.values())
        ]
    clean = sum(each.result() for each in runs)
    print(f"{clean} of {len(runs)} runs are clean, of {len(smallest)} kernels")
    return clean == len(runs)


def _is_clean(tool: str, case: Case, shape: Shape) -> bool:
    run = ("sass2mlir", "run", case.output, "--launch", case.launch_file(shape), "--timeout", _SECONDS)
    command = ("compute-sanitizer", "--tool", tool, "--target-processes", "all", sys.executable, "-m", *run)
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False)
    is_clean = result.returncode == 0 and _CLEAN in result.stdout
    remark = "clean" if is_clean else f"FAILED\n{result.stdout}{result.stderr}"
    print(f"{tool} {case.folder.name} {shape} {shape.kernel}: {remark}", flush=True)
    return is_clean
