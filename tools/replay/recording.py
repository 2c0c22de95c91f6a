"""A suite's outputs in short: a digest of each buffer, and samples of those that have a tolerance."""

import base64
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sass2mlir.launch.arrays import Array, values
from sass2mlir.launch.model import Buffer, buffers_of
from tools.replay.case import Case, digest_of

VERSION = 1
RECORDINGS = Path(__file__).resolve().parents[2] / "tests/machine/recordings"
DIGEST, GPU, PRINTED = "(digest)", "(gpu)", "(printed)"  # beside the buffers, in an archive of outputs
_SAMPLES = 1024

Entry: TypeAlias = dict[str, Any]


class Finding(NamedTuple):
    subject: str
    error: float  # infinite if it differs and has no tolerance
    tolerance: float = 0
    is_identical: bool = False  # the whole buffer; otherwise the error is that of the samples

    @property
    def holds(self) -> bool:
        return self.error <= self.tolerance


def read_recording(suite: str) -> dict[str, Entry]:
    path = RECORDINGS / f"{suite}.json"
    if not path.exists():
        return {}
    document = json.loads(path.read_text())
    if document["version"] != VERSION:
        raise ValueError(f"{path} has version {document['version']}, not {VERSION}")
    cases: dict[str, Entry] = document["cases"]
    return cases


def keep(suite: str, cases: Iterable[Case], outputs: Mapping[str, Array]) -> None:
    """A case that these outputs lack, or hold for other inputs, keeps its old entry."""
    old, entries = read_recording(suite), {}
    for case in cases:
        if (
            f"{case.name}/{DIGEST}" in outputs
            and bytes(outputs[f"{case.name}/{DIGEST}"]) == case.digest.encode()
        ):
            entries[case.name] = _entry(case, outputs)
        elif case.name in old:
            entries[case.name] = old[case.name]
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items())
    RECORDINGS.mkdir(exist_ok=True)
    (RECORDINGS / f"{suite}.json").write_text(f'{{"version": {VERSION}, "cases": {{\n{lines}\n}}}}\n')


def _entry(case: Case, outputs: Mapping[str, Array]) -> Entry:
    arrays = {buffer.name: outputs[f"{case.name}/{buffer.name}"] for buffer in buffers_of(case.launches)}
    return {
        "gpu": bytes(outputs[f"{case.name}/{GPU}"]).decode(),
        "inputs": case.digest,
        "printed": _digest_of_lines(bytes(outputs[f"{case.name}/{PRINTED}"])),
        "buffers": {name: digest_of(array.tobytes()) for name, array in arrays.items()},
        "samples": {
            name: base64.b64encode(_sampled(arrays[name]).tobytes()).decode() for name in case.tolerances
        },
    }


def compare(case: Case, entry: Entry, buffers: Mapping[Buffer, Array], printed: bytes) -> Iterator[Finding]:
    if entry["inputs"] != case.digest:
        yield Finding("the code or inputs, which need recording again", np.inf)
        return
    if _digest_of_lines(printed) != entry["printed"]:
        yield Finding("the printed text", np.inf)
    for buffer, array in buffers.items():
        tolerance = case.tolerances.get(buffer.name, 0)
        if digest_of(array.tobytes()) == entry["buffers"][buffer.name]:
            yield Finding(buffer.name, 0, tolerance, is_identical=True)
        elif tolerance:
            recorded = np.frombuffer(base64.b64decode(entry["samples"][buffer.name]), array.dtype)
            error = _error(values(buffer.element, recorded), values(buffer.element, _sampled(array)))
            yield Finding(buffer.name, error, tolerance)
        else:
            yield Finding(buffer.name, np.inf)


def _error(recorded: Array, found: Array) -> float:
    finite = np.isfinite(recorded) & np.isfinite(found)
    if not finite.any() or not np.array_equal(recorded[~finite], found[~finite], equal_nan=True):
        return np.inf
    recorded, found = recorded[finite].astype(float), found[finite].astype(float)
    return float(np.abs(found - recorded).max() / (np.abs(recorded).max() or 1))


def _sampled(array: Array) -> Array:
    """A large prime stride falls in step with no tile."""
    return array[np.arange(min(_SAMPLES, array.size)) * 1_000_003 % array.size]


def _digest_of_lines(printed: bytes) -> str:
    """Threads print in any order."""
    return digest_of(b"\n".join(sorted(printed.splitlines())))
