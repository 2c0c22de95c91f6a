"""From all that the GPU computed to the recording. It is written even if a meaning disagrees with it."""

from pathlib import Path

from tools.record.folder import read_cases, read_outcomes
from tools.record.recording import Entry, Recording, abridged, digest_of, write_recording
from tools.record.replay import approximation_in, judge, summary


def pack(folder: Path, path: Path) -> bool:
    (seed, cases), (gpu, outcomes) = read_cases(folder), read_outcomes(folder)
    entries = []
    for case, (results, failure, _) in zip(cases, outcomes, strict=True):
        if results is None:
            print(f"{case.text}: {failure}")
        else:
            entries.append(Entry(case, digest_of(results), results))
    judgements = [judge(entry, seed) for entry in entries]
    kept = [entry if approximation_in(entry.case.operation) else abridged(entry) for entry in entries]
    write_recording(recording := Recording(gpu, seed, kept), path)
    print(*summary(recording, judgements), sep="\n")
    return len(entries) == len(cases) and not any(judgement.fault for judgement in judgements)
