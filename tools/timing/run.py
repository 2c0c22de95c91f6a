"""Run each stage's jobs in a child process. A fault ends the child, and the next goes on after that job."""

import contextlib
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile

from sass2mlir.errors import BadInputError
from sass2mlir.runtime.driver import Gpu
from tools.timing.folder import append_result, archive_of, read_jobs, read_results, results_of
from tools.timing.probing import Prober
from tools.timing.trials import Trials
from tools.toolchain import ROOT

_JOB_SECONDS = 1
_NO_GPU = 2


def run(folder: Path, stages: Sequence[str], time_limit: float) -> bool:
    deadline, complete = time.monotonic() + time_limit, True
    for stage in stages:
        start, jobs = time.monotonic(), read_jobs(folder, stage)
        results_of(folder, stage).unlink(missing_ok=True)
        while len(read_results(folder, stage)) < len(jobs) and (left := deadline - time.monotonic()) > 0:
            with contextlib.suppress(subprocess.TimeoutExpired):
                _in_child(folder, stage, left)
        errors = [result.get("error") for result in read_results(folder, stage)]
        done = errors.count(None)
        print(f"{stage}: {done} of {len(jobs)} jobs in {time.monotonic() - start:.1f} s", flush=True)
        for error, count in Counter(filter(None, errors)).items():
            print(f"  {count} failed: {error}")
        complete &= done == len(jobs)
    return complete


def _in_child(folder: Path, stage: str, time_limit: float) -> None:
    command = [sys.executable, "-m", "tools.timing.run", str(folder.resolve()), stage]
    child = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=time_limit, check=False)
    cause = child.stderr.strip().rpartition("\n")[2] or f"status {child.returncode}"
    if child.returncode == _NO_GPU:
        raise BadInputError(cause)
    if child.returncode:
        append_result(folder, stage, {"error": cause})


def work(gpu: Gpu, folder: Path, stage: str) -> None:
    """Do the jobs that have no result yet."""
    jobs, results = read_jobs(folder, stage), read_results(folder, stage)
    # An opcode or a kernel that has only ever failed would cost a process for each of its jobs.
    tried = [(job["parts"], "error" in result) for job, result in zip(jobs, results, strict=False)]
    suspects = {part for parts, failed in tried if failed for part in parts}
    suspects -= {part for parts, failed in tried if not failed for part in parts}
    with ZipFile(archive_of(folder, stage)) as archive:
        prober, trials = Prober(gpu, archive), Trials(gpu, archive)
        special = {"rates": prober.rate, "queues": prober.race, "mutants": trials.mutant}
        perform = special.get(stage, prober.comparison)
        for job in jobs[len(results) :]:
            if failing := suspects.intersection(job["parts"]):
                append_result(folder, stage, {"error": f"skipped, as {min(failing)} failed before"})
            else:
                append_result(folder, stage, perform(job) | {"gpu": gpu.name})


if __name__ == "__main__":
    try:
        found = Gpu(_JOB_SECONDS)
    except BadInputError as error:
        print(error, file=sys.stderr)
        sys.exit(_NO_GPU)
    with found:
        work(found, Path(sys.argv[1]), sys.argv[2])
