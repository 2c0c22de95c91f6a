"""Whole processes on one core, each beside `nvdisasm -c` on the same cubin in the same run."""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.binary.function import Function
from sass2mlir.contracts.registry import STANDALONE
from sass2mlir.garbage import collect_seldom
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.passes.pad import Pad
from sass2mlir.pipeline.checking import check_kernel
from sass2mlir.pipeline.listing import kernel_text
from sass2mlir.pipeline.transaction import Plan, rewrite_kernel
from tools.corpus import cubins
from tools.figures.inputs import instructions_in
from tools.toolchain import KERNELS, NVDISASM, compile_cubin

_SASS2MLIR = Path(sys.executable).with_name("sass2mlir")
_ROUNDS = 3
_LARGEST_SHIPPED = 167_000_000
_WORK: dict[str, Callable[[Function], object]] = {
    "disasm": kernel_text,
    "check": functools.partial(check_kernel, STANDALONE),
    "pad": functools.partial(rewrite_kernel, Plan((Pad(),))),
}


class _Cost(NamedTuple):
    seconds: float
    gigabytes: float


def cost_of(command: list[str | Path], pinned: bool = True) -> _Cost:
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
        runs = [{name: cost_of(command) for name, command in commands.items()} for _ in range(rounds)]
    peer, *ours = ((name, statistics.median(run[name].seconds for run in runs)) for name in commands)
    ratios = ", ".join(f"{name} {seconds:.2f} s ({seconds / peer[1]:.2f}x)" for name, seconds in ours)
    return f"{label}, {instructions_in(cubin):,} instructions: nvdisasm {peer[1]:.2f} s, {ratios}"


def speed() -> Iterator[str]:
    yield _side_by_side("workloads", compile_cubin(KERNELS / "workloads.cu"), _ROUNDS)
    sizes = {
        library: {c: instructions_in(c) for c in cubins(library)}
        for library in ("curand", "fa3", "npp", "cublas")
    }
    for library in sizes:
        yield _side_by_side(library, _nearest(sizes[library], 100_000), _ROUNDS)


def scaling() -> Iterator[str]:
    """Every tenth kernel of a large cubin, and then all. Code differs too much for two cubins to compare."""
    cubin = _nearest({c: instructions_in(c) for c in cubins("cublas")}, 1_000_000)
    for name in _WORK:
        costs = []
        for stride in (10, 1):
            with ProcessPoolExecutor(1) as pool:  # apart, so that no cache is warm
                costs.append(pool.submit(_work_through, name, cubin, stride).result())
        (few, short), (many, long) = costs
        growth = 10 * (long / many) / (short / few)
        yield f"{name}: {few:,} instructions {short:.1f} s, {many:,} {long:.1f} s: {growth:.1f}x for 10x"


def _nearest(sizes: dict[Path, int], size: int) -> Path:
    return min(sizes, key=lambda cubin: abs(sizes[cubin] - size))


def _work_through(name: str, cubin: Path, stride: int) -> tuple[int, float]:
    collect_seldom()
    functions = read_cubin(cubin).functions[::stride]
    start = time.process_time()
    for function in functions:
        _WORK[name](function)
    return sum(len(function.text) for function in functions) // WORD_BYTES, time.process_time() - start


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
            seconds, gigabytes = cost_of(command, pinned=False)
            yield f"{name}: {seconds:.0f} s, {gigabytes:.2f} GB"


def _grow(source: Path, grown: Path) -> None:
    """Repeat the last line of padding after each function."""
    cubin = read_cubin(source)
    lines = (_LARGEST_SHIPPED - len(cubin.data)) // (128 * len(cubin.functions)) + 1
    grown.write_bytes(
        cubin.assemble(replace(f, text=f.text + f.text[-128:] * lines) for f in cubin.functions)
    )
