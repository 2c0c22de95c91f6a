"""Run every case in a child process under a time limit, and report."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sass2mlir.binary.publish import require_writable, write_atomically
from sass2mlir.runtime.summary import table
from tools.hardware.manifest import CHECKS, UNTIMED, Case, choose, read_manifest
from tools.hardware.results import Result, has_passed
from tools.hardware.variants import variant_figures
from tools.toolchain import ROOT

_PROCESSES = 8
_MOST_LINES, _WIDEST_LINE = 3, 260  # of a case's notes, and of its problems; the JSON has them all


def run(folder: Path, globs: str, destination: Path, time_limit: float, budget: float) -> bool:
    everything, missing = read_manifest(folder.resolve())
    cases = sorted(choose(everything, globs), key=lambda case: CHECKS.index(case.check))
    require_writable(destination)
    with ThreadPoolExecutor(_PROCESSES) as pool:
        jobs = {c.name: pool.submit(_in_child, c, time_limit, budget) for c in cases if c.check in UNTIMED}
    results = {name: job.result() for name, job in jobs.items()}
    # What is timed has the GPU to itself.
    results |= {case.name: _in_child(case, time_limit, budget) for case in cases if case.check not in UNTIMED}

    figures = [figure for result in results.values() for figure in result.get("figures", ())]
    if counted := {case.name: results[case.name] for case in cases if case.check == "variants"}:
        figures[:0] = variant_figures(counted, all(c in cases for c in everything if c.check == "variants"))
    passed = all(map(has_passed, results.values())) and all(figure["met"] for figure in figures)
    stale = [case.name for case in cases if not case.is_current]
    document = {"passed": passed, "figures": figures, "not_built": missing, "stale": stale, "cases": results}
    write_atomically(destination, json.dumps(document, indent=1).encode())
    print(*_tables(results), *_remarks(results, missing, stale), *_verdict(results, figures), sep="\n")
    return passed


def _in_child(case: Case, time_limit: float, budget: float) -> Result:
    command = [sys.executable, "-m", "tools.hardware.judge", case.check, str(case.folder), str(budget)]
    start, time_limit = time.monotonic(), time_limit + budget * (case.check == "tune")
    try:
        child = subprocess.run(
            command, cwd=ROOT, capture_output=True, text=True, timeout=time_limit, check=True
        )
        result: Result = json.loads(child.stdout.splitlines()[-1])  # a faulty kernel may print anything
    except subprocess.TimeoutExpired:
        result = {"problems": [f"stopped after {time_limit:g} s"]}
    except subprocess.CalledProcessError as error:
        cause = error.stderr.strip().rpartition("\n")[2]
        result = {"problems": [f"ended with status {error.returncode}: {cause}"], "stderr": error.stderr}
    result["seconds"] = round(time.monotonic() - start, 1)
    print(f"{case.name}: {result['seconds']} s", file=sys.stderr, flush=True)
    return result


def _tables(results: Mapping[str, Result]) -> Iterator[str]:
    """Cases whose headings agree share a table."""
    tables: dict[tuple[str, ...], list[Sequence[str]]] = {}
    for heading, *rows in (result["table"] for result in results.values() if "table" in result):
        tables.setdefault(tuple(heading), [heading]).extend(rows)
    return (f"{table(rows)}\n" for rows in tables.values())


def _remarks(results: Mapping[str, Result], missing: list[str], stale: list[str]) -> Iterator[str]:
    for label, key in (("note", "notes"), ("FAILED", "problems")):
        for name, result in results.items():
            lines = result.get(key, [])
            yield from (f"{label} {name}: {line}"[:_WIDEST_LINE] for line in lines[:_MOST_LINES])
            if len(lines) > _MOST_LINES:
                yield f"{label} {name}: and {len(lines) - _MOST_LINES} more"
    yield from (f"not built: {what}" for what in missing)
    if stale:
        yield f"{len(stale)} cases were not built by these sources, among them {stale[0]}"


def _verdict(results: Mapping[str, Result], figures: list[Result]) -> Iterator[str]:
    yield from sorted({result["gpu"] for result in results.values() if "gpu" in result})
    if figures:
        rows = [(f["what"], f["measured"], f["target"], "met" if f["met"] else "MISSED") for f in figures]
        yield table([("figure", "measured", "target", ""), *rows])
    yield f"{sum(map(has_passed, results.values()))} of {len(results)} cases passed"
