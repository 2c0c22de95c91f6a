"""Run every case in a child process under a time limit, and report."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sass2mlir.binary.publish import require_writable, write_atomically
from sass2mlir.runtime.report import table
from tools.hardware.judge import Result
from tools.hardware.manifest import Case, read_manifest
from tools.toolchain import ROOT

_PROCESSES = 6


def run(folder: Path, glob: str, destination: Path, time_limit: float) -> bool:
    cases, missing = read_manifest(folder.resolve(), glob)
    require_writable(destination)
    with ThreadPoolExecutor(_PROCESSES) as pool:
        jobs = {case.name: pool.submit(_in_child, case, time_limit) for case in cases if case.check == "pad"}
    padded = {name: job.result() for name, job in jobs.items()}
    # What is timed has the GPU to itself.
    fused = {case.name: _in_child(case, time_limit) for case in cases if case.check == "fma"}
    results = padded | fused
    passed = not any(result["problems"] for result in results.values())
    document = {"passed": passed, "not_built": missing, "cases": results}
    write_atomically(destination, json.dumps(document, indent=1).encode())
    print("\n".join(_summary(padded, fused, missing)))
    return passed


def _in_child(case: Case, time_limit: float) -> Result:
    command = [sys.executable, "-m", "tools.hardware.judge", case.check, str(case.folder)]
    start = time.monotonic()
    try:
        child = subprocess.run(
            command, cwd=ROOT, capture_output=True, text=True, timeout=time_limit, check=True
        )
        result: Result = json.loads(child.stdout)
    except subprocess.TimeoutExpired:
        result = {"problems": [f"stopped after {time_limit:g} s"]}
    except subprocess.CalledProcessError as error:
        result = {"problems": [f"ended with status {error.returncode}: {error.stderr.strip()[-400:]}"]}
    result["seconds"] = round(time.monotonic() - start, 1)
    print(f"{case.name}: {result['seconds']} s", file=sys.stderr, flush=True)
    return result


def _summary(padded: Mapping[str, Result], fused: Mapping[str, Result], missing: list[str]) -> Iterator[str]:
    results = {**padded, **fused}
    yield from sorted({result["gpu"] for result in results.values() if "gpu" in result})
    if padded:
        heading = ("pad", "kernels", "rewrites", "bytes compared", "lines printed", "outputs")
        yield table([heading, *map(_pad_row, padded, padded.values())])
    yield from (_fma_table(result) for result in fused.values() if "workloads" in result)
    yield from (f"not built: {what}" for what in missing)
    for name, result in results.items():
        yield from (f"FAILED {name}: {problem}" for problem in result["problems"])
    yield f"{sum(not result['problems'] for result in results.values())} of {len(results)} cases passed"


def _pad_row(name: str, result: Result) -> tuple[str, ...]:
    counts = (str(result.get(key, "")) for key in ("kernels", "rewrites", "bytes_compared", "lines_printed"))
    return name, *counts, "FAILED" if result["problems"] else "bit-identical"


def _fma_table(result: Result) -> str:
    builds = ("rewritten", "recompiled")
    rows: list[tuple[str, ...]] = [("fma", "unfused", *builds, "spread", "error: unfused", *builds)]
    for workload in result["workloads"]:
        unfused, *others = workload["timings"]
        speedups = (f"{timing['speedup']:.3f}x" for timing in others)
        spread = max(timing["spread"] for timing in workload["timings"])
        errors = ("NaN" if error is None else f"{error:.1e}" for error in workload["errors"].values())
        rows.append((workload["name"], f"{unfused['median_ms']:.3f} ms", *speedups, f"{spread:.1%}", *errors))
    means = (f"{mean:.3f}x" for mean in result["mean_speedups"].values())
    rows.append(("compute mean", "", *means, "", "", "", ""))
    return table(rows)
