"""What one command leaves for the next: the cases with their kernel, and then all that the GPU computed."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sass2mlir.errors import BadInputError
from sass2mlir.machine.lanes import Array
from tools.record.cases import Case
from tools.record.probe import cubin_of

CUBIN, _CASES, _RESULTS = "probe.cubin", "cases.json", "results.npz"


class Outcome(NamedTuple):
    results: Array | None  # a row for each register written, and a column for each trial
    failure: str = ""
    has_lost_the_gpu: bool = False


def write_cases(folder: Path, seed: int, cases: list[Case]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _RESULTS).unlink(missing_ok=True)  # they were those of other cases
    (folder / CUBIN).write_bytes(cubin_of([case.operation for case in cases]))
    (folder / _CASES).write_text(json.dumps({"seed": seed, "cases": cases}))


def read_cases(folder: Path) -> tuple[int, list[Case]]:
    listed = json.loads(_existing(folder, _CASES, "build").read_text())
    return listed["seed"], [Case(*case) for case in listed["cases"]]


def write_outcomes(folder: Path, gpu: str, outcomes: list[Outcome]) -> None:
    results = [outcome.results for outcome in outcomes if outcome.results is not None]
    np.savez_compressed(
        folder / _RESULTS,
        gpu=gpu,
        failures=[outcome.failure for outcome in outcomes],
        counts=list(map(len, results)),
        results=np.concatenate(results),
    )


def read_outcomes(folder: Path) -> tuple[str, list[Outcome]]:
    with np.load(_existing(folder, _RESULTS, "run")) as stored:
        results = iter(np.split(stored["results"], np.cumsum(stored["counts"])))
        failures = stored["failures"].tolist()
        return str(stored["gpu"]), [
            Outcome(None if failure else next(results), failure) for failure in failures
        ]


def _existing(folder: Path, name: str, command: str) -> Path:
    if not (folder / name).is_file():
        raise BadInputError(f"{folder} has no {name}: `{command}` writes it")
    return folder / name
