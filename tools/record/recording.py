"""The committed recording. Operands follow from its seed, so it holds only what the GPU made of them.

A case that must agree bit for bit keeps a digest of all its trials, and the first few in full, to show a
fault by. One that is held to a bound keeps them all.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sass2mlir.errors import BadInputError
from sass2mlir.machine.lanes import Array
from tools.record.cases import Case

RECORDING = Path(__file__).with_name("h100.npz")
_VERSION = 1
_SHOWN_TRIALS = 16


class Entry(NamedTuple):
    case: Case
    digest: int
    results: Array  # a row for each register written, and a column for each trial that is kept


class Recording(NamedTuple):
    gpu: str
    seed: int
    entries: Sequence[Entry]


def digest_of(results: Array) -> int:
    return int.from_bytes(hashlib.blake2b(results.astype("<u4").tobytes(), digest_size=8).digest(), "little")


def abridged(entry: Entry) -> Entry:
    return entry._replace(results=entry.results[:, :_SHOWN_TRIALS])


def write_recording(recording: Recording, path: Path) -> None:
    cases, digests, results = zip(*recording.entries, strict=True)
    np.savez_compressed(
        path,
        version=_VERSION,
        gpu=recording.gpu,
        seed=recording.seed,
        cases=np.frombuffer("\n".join(f"{start} {text}" for text, start in cases).encode(), np.uint8),
        digests=np.array(digests, np.uint64),
        shapes=np.array([each.shape for each in results], np.uint16),
        results=np.concatenate([each.ravel() for each in results]),
    )


def read_recording(path: Path = RECORDING) -> Recording:
    with np.load(path) as stored:
        if stored["version"] != _VERSION:
            raise BadInputError(f"{path} is a recording of version {stored['version']}, not {_VERSION}")
        lines = (line.split(" ", 1) for line in stored["cases"].tobytes().decode().splitlines())
        shapes = stored["shapes"].astype(int)
        results = np.split(stored["results"], np.cumsum(shapes.prod(axis=1))[:-1])
        entries = [
            Entry(Case(text, int(start)), digest, flat.reshape(shape))
            for (start, text), digest, flat, shape in zip(
                lines, stored["digests"].tolist(), results, shapes, strict=True
            )
        ]
        return Recording(str(stored["gpu"]), int(stored["seed"]), entries)
