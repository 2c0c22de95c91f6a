"""Write the tables, and say what they mean for the checker and for the cost formula."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sass2mlir.isa.timing.distances import least_distance
from tools.timing import tables
from tools.timing.comparisons import is_sound
from tools.timing.folder import STAGES, Json, read_records
from tools.timing.formula import cycles_per_trip
from tools.timing.hazards import least_distance_in
from tools.timing.listing import lines_of, link, profile
from tools.timing.probing import SCHEDULERS
from tools.timing.races import is_queued, outcome_of
from tools.timing.sequences import sequence
from tools.timing.tables import Records

_TABLES = (
    ("rates", tables.instructions),
    ("rates", tables.patterns),
    ("latencies", tables.distances),
    ("caches", tables.reuse),
    ("queues", tables.queues),
    ("mutants", tables.mutants),
)


def report(folder: Path, destination: Path) -> bool:
    """Whether the hardware contradicted the checker nowhere."""
    records = {stage: read_records(folder, stage) for stage in STAGES}
    destination.mkdir(parents=True, exist_ok=True)
    for stage, table in _TABLES:
        heading = (
            f"# Measured on one {records[stage][0]['gpu']}. Written by tools/timing: see docs/timing.md."
        )
        rows = (heading, *table(records[stage]))
        (destination / f"h100_{table.__name__}.txt").write_text("".join(f"{row}\n" for row in rows))
    faults = [
        *_short_distances(records["latencies"]),
        *_false_queues(records["queues"]),
        *proved_mutants(records["mutants"]),
    ]
    notes = [*_blind_probes(records["latencies"]), *_blind_probes(records["caches"])]
    print(*_fit(records["rates"]), *_tally(records["mutants"]), *notes, *faults, sep="\n")
    return not faults


def _fit(rates: Records) -> Iterator[str]:
    seeded = [record for record in rates if record["topic"] == "random"]
    predicted = np.array([cycles_per_trip(link(lines_of(sequence(int(each["name"]))))) for each in seeded])
    for warps in (2, 4, 16):
        errors = predicted / [tables.cycles_of(record, str(warps * SCHEDULERS)) for record in seeded] - 1
        spread = f"mean error {abs(errors).mean():.1%}, 95% within {np.quantile(abs(errors), 0.95):.1%}"
        yield f"the formula, with {warps} warps a scheduler: bias {errors.mean():+.1%}, {spread}"


def is_wrong(trial: Json) -> bool:
    return bool(trial["low"] or trial["full"])


def tally_of_mutants(trials: Records) -> list[tuple[tuple[str, str, str], int]]:
    """How many there are, by the output on the GPU, by what was changed and by the verdict."""
    kinds = (
        ("wrong" if is_wrong(trial) else "right", trial["change"].split()[0], trial["verdict"])
        for trial in trials
    )
    return sorted(Counter(kinds).items())


def _tally(trials: Records) -> Iterator[str]:
    yield f"{len(trials)} mutants:"
    for (output, change, verdict), count in tally_of_mutants(trials):
        yield f"{count:6} with a {change} changed are {output} on the GPU, and {verdict}"


def _blind_probes(records: Records) -> Iterator[str]:
    blind = (record for record in records if not is_sound(record["one"] | record["many"]))
    return (f"left out, as a control failed: {'; '.join(record['pair'])}" for record in blind)


def _short_distances(latencies: Records) -> Iterator[str]:
    for record in latencies:
        first, second = record["pair"]
        need, allowed = (
            least_distance_in(record["one"] | record["many"]),
            least_distance(profile(first), profile(second)),
        )
        if need > max(allowed, 1):
            yield f"FAULT: {first}; {second} needs {need} cycles, and the checker allows {allowed}"


def _false_queues(races: Records) -> Iterator[str]:
    for record in races:
        first, second = record["pair"]
        if outcome_of(record["one"] | record["many"]) in "xg" and is_queued(record["hazard"], first, second):
            yield f"FAULT: {second} overtakes {first} ({record['hazard']}), and they share a queue"


def proved_mutants(trials: Records) -> Iterator[str]:
    for record in trials:
        if record["verdict"] == "proved" and is_wrong(record):
            change = f"{record['change']} at {record['offset']:#x}"
            yield f"FAULT: {record['subject']} with {change} is wrong, and the checker proves it"
