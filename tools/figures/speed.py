"""Whole processes on one core, each beside `nvdisasm -c` on the same cubin in the same run."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sass2mlir.binary.cubin import read_cubin
from tools.corpus import cubins
from tools.figures.inputs import instructions_in
from tools.toolchain import KERNELS, NVDISASM, compile_cubin

_SASS2MLIR = Path(sys.executable).with_name("sass2mlir")
_ROUNDS = 3
_LARGEST_SHIPPED = 167_000_000


class _Cost(NamedTuple):
    seconds: float
    gigabytes: float


def _cost(command: list[str | Path], pinned: bool = True) -> _Cost:
    cores = {min(os.sched_getaffinity(0))} if pinned else os.sched_getaffinity(0)
    start = time.perf_counter()
    process = subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1, 3):
        raise RuntimeError(f"{command} ended with {process.returncode}")
    return _Cost(time.perf_counter() - start, usage.ru_maxrss / 1e6)


def _commands(cubin: Path, folder: str) -> dict[str, list[str | Path]]:
    return {
        "disasm": [_SASS2MLIR, "disasm", cubin],
        "check": [_SASS2MLIR, "check", cubin],
        "pad": [_SASS2MLIR, "rewrite", cubin, "-o", Path(folder, "out.cubin"), "--passes", "pad"],
    }


def _side_by_side(label: str, cubin: Path, rounds: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        commands: dict[str, list[str | Path]] = {
            "nvdisasm": [NVDISASM, "-c", cubin],
            **_commands(cubin, folder),
        }
        runs = [{name: _cost(command) for name, command in commands.items()} for _ in range(rounds)]
    peer, *ours = ((name, statistics.median(run[name].seconds for run in runs)) for name in commands)
    ratios = ", ".join(f"{name} {seconds:.2f} s ({seconds / peer[1]:.2f}x)" for name, seconds in ours)
    return f"{label}, {instructions_in(cubin):,} instructions: nvdisasm {peer[1]:.2f} s, {ratios}"


def speed() -> Iterator[str]:
    yield _side_by_side("workloads", compile_cubin(KERNELS / "workloads.cu"), _ROUNDS)
    sizes = {
        library: {c: instructions_in(c) for c in cubins(library)}
        for library in ("curand", "fa3", "npp", "cublas")
    }
    for library, size in [*((library, 100_000) for library in sizes), ("cublas", 1_000_000)]:
        nearest = min(sizes[library].items(), key=lambda item: abs(item[1] - size))[0]
        yield _side_by_side(library, nearest, _ROUNDS if size == 100_000 else 1)


def memory() -> Iterator[str]:
    """On the largest cubin of the corpus, which is NCCL's, grown to the largest size known to ship."""
    largest = max(cubins("nccl"), key=os.path.getsize)
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder, "large.cubin")
        with ProcessPoolExecutor(1) as pool:  # apart, since a child's peak counts what it was forked from
            pool.submit(_grow, largest, cubin).result()
        before, after = (path.stat().st_size / 1e6 for path in (largest, cubin))
        yield f"{largest.name}, {before:.0f} MB, grown to {after:.0f} MB"
        for name, command in _commands(cubin, folder).items():
            seconds, gigabytes = _cost(command, pinned=False)
            yield f"{name}: {seconds:.0f} s, {gigabytes:.2f} GB"


def _grow(source: Path, grown: Path) -> None:
    """Repeat the last line of padding after each function."""
    cubin = read_cubin(source)
    lines = (_LARGEST_SHIPPED - len(cubin.data)) // (128 * len(cubin.functions)) + 1
    grown.write_bytes(
        cubin.assemble(replace(f, text=f.text + f.text[-128:] * lines) for f in cubin.functions)
    )
