"""The project's own regression suite.

python -m tools.suite build   # writes build/project.suite, and needs no GPU
python -m tools.suite test    # builds and runs it, and then tests/gpu; without a GPU, says so and stops
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sass2mlir.errors import BadInputError
from sass2mlir.runtime.driver import Gpu
from tools.hardware.subjects import Subject, bundled
from tools.toolchain import CACHE, KERNELS, ROOT, compile_cubin

SUITE, RESULTS = CACHE / "project.suite", CACHE / "project.xml"
_JOBS = 8

_Rewrites = dict[str, dict[str, str]]  # the keys of a case, by its name


def write_cases(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    lines = ["version = 1", 'max_slowdown = "none"']
    for subject, rewrites in _subjects():
        (folder / f"{subject.name}.cubin").write_bytes(subject.cubin)
        (folder / f"{subject.name}.json").write_text(subject.launch_file)
        for name, keys in rewrites.items():
            table = {"name": f"{subject.name}/{name}", "input": f"{subject.name}.cubin", **keys}
            lines += ["", "[[case]]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    (folder / "cases.toml").write_text("\n".join([*lines, ""]))
    return folder / "cases.toml"


def _subjects() -> Iterator[tuple[Subject, _Rewrites]]:
    """Each case costs a process and a context, so the constructs take the passes singly in one build only."""
    stress = {step: {"passes": step} for step in ("pad", "rename", "shuffle")}
    contract, together = {"numerics": "contract"}, ",".join(stress)
    for subject in (each for each in bundled() if each.check == "pad"):
        kind, _, build = subject.name.rpartition("-")
        if kind == "workloads":
            yield subject, {"default": {}, **stress}
            # ptxas leaves nothing to contract unless it is told to.
            cubin = compile_cubin(KERNELS / "workloads.cu", "-fmad=false", abi=int(build[-1])).read_bytes()
            timed = {"max_slowdown": "5%"} if build == "abi8" else {}
            yield replace(subject, name=f"unfused-{build}", cubin=cubin), {"contract": contract | timed}
        elif build == "abi8":
            yield subject, {"default": {}, "contract": contract, **stress}
        else:
            yield subject, {together: {"passes": together}}


def _python(*arguments: object) -> int:
    return subprocess.run([sys.executable, "-m", *map(str, arguments)], cwd=ROOT).returncode


def build() -> int:
    return _python("sass2mlir", "suite", "build", write_cases(CACHE / "suite"), "-o", SUITE, "--jobs", "all")


def test() -> int:
    try:
        Gpu(time_limit=0)
    except BadInputError as error:
        print(f"skipped: {error}")
        return 0
    if status := build():
        return status
    options = ("--junit", RESULTS, "--jobs", _JOBS, "--require-gpu")
    return max(
        _python("sass2mlir", "suite", "run", SUITE, *options), _python("pytest", "-q", "tests/gpu"), key=abs
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=["build", "test"])
    sys.exit(build() if parser.parse_args().command == "build" else test())
