"""What one command leaves for the next: for each stage, an archive of jobs and a file of their results."""

import json
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

from sass2mlir.errors import BadInputError

Json: TypeAlias = dict[str, Any]
STAGES = ("rates", "latencies", "caches", "queues", "mutants")
_JOBS = "jobs.json"


def archive_of(folder: Path, stage: str) -> Path:
    return folder / f"{stage}.zip"


def results_of(folder: Path, stage: str) -> Path:
    return folder / f"{stage}.jsonl"


def write_jobs(archive: zipfile.ZipFile, jobs: Iterable[Json]) -> None:
    archive.writestr(_JOBS, json.dumps(list(jobs)))


def read_jobs(folder: Path, stage: str) -> list[Json]:
    if not archive_of(folder, stage).is_file():
        raise BadInputError(f"{folder} has no {stage}.zip: `build` writes it")
    with zipfile.ZipFile(archive_of(folder, stage)) as archive:
        return list(json.loads(archive.read(_JOBS)))


def read_results(folder: Path, stage: str) -> list[Json]:
    """One for each job, in order, as far as the run came. That of a failed job has only an "error"."""
    path = results_of(folder, stage)
    return [json.loads(line) for line in path.read_text().splitlines()] if path.is_file() else []


def read_records(folder: Path, stage: str) -> list[Json]:
    """Each job together with its result."""
    jobs, results = read_jobs(folder, stage), read_results(folder, stage)
    if missing := len(jobs) - sum("error" not in result for result in results):
        raise BadInputError(f"{missing} of the {len(jobs)} jobs of {stage} have no result: `run` does them")
    return [job | result for job, result in zip(jobs, results, strict=True)]


def append_result(folder: Path, stage: str, result: Json) -> None:
    with results_of(folder, stage).open("a") as file:
        file.write(json.dumps(result) + "\n")
