"""From the results of a run to the rows of the tables. Figures stand left of the first bar."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from tools.timing.caches import BETWEEN
from tools.timing.comparisons import is_sound
from tools.timing.folder import Json
from tools.timing.hazards import least_distance_in
from tools.timing.listing import profile
from tools.timing.loops import expand
from tools.timing.patterns import WITNESSES
from tools.timing.races import HAZARDS, outcome_of

Records: TypeAlias = Sequence[Json]  # each is a job with its result
_ONE_WARP, _BUSY = "1", "16"  # warps on the SM
_COLUMNS = ("4", "8", "16", "64")
_NOISE = 0.25


def cycles_of(record: Json, warps: str) -> float:
    """For one repeat of the pattern."""
    (short, long), (few, many) = record["cycles"][warps], record["repeats"]
    return float((long - short) / (many - few))


def instructions(rates: Records) -> Iterator[str]:
    yield "# The pipe and its issue interval; the cycles until a read and a write scoreboard are released;"
    yield "# the bytes between lanes' addresses; and the cycles together with an instruction of each pipe:"
    yield f"# {' '.join(WITNESSES)}"
    found = {(record["topic"], record["name"], record["stride"]): record for record in rates}
    waits = {
        (record["topic"], record["name"].partition(" /")[0], record["stride"]): cycles_of(record, _ONE_WARP)
        for record in rates
        if record["topic"] in ("read", "write")
    }
    for topic, line, stride in found:
        if topic != "issue":
            continue
        interval = round(cycles_of(found[topic, line, stride], _BUSY))
        paired = {
            pipe: cycles_of(found["pipes", f"{line}; {witness.line}", stride], _BUSY)
            for pipe, witness in WITNESSES.items()
        }
        latencies = (waits.get((kind, line, stride)) for kind in ("read", "write"))
        figures = [f"{cycles:3.0f}" if cycles else "  -" for cycles in latencies]
        figures += [f"{stride:3} " if "[R" in line else "  - ", *(f"{c:4.1f}" for c in paired.values())]
        yield f"{_pipe(line, interval, paired):8} {interval:2} {' '.join(figures)} | {line}"


def _pipe(line: str, interval: int, paired: Mapping[str, float]) -> str:
    """Two instructions share a pipe if they take as long together as apart, and more than their two slots."""
    timing = profile(expand(line, 1)[0])
    if timing.unit.matrix or timing.name == "DMMA":  # they hold the register ports, and so slow everything
        return "tensor"
    shared = {
        pipe
        for pipe, cycles in paired.items()
        if cycles > max(interval + WITNESSES[pipe].interval - _NOISE, 2 + _NOISE)
    }
    if "memory" in shared or timing.unit.read_queue == "memory":
        return "memory"
    if shared & {"imad", "half"}:
        return "half" if "fp32" in shared else "imad" if "imad" in shared else "fp32"
    unshared = "issue" if interval == 1 else timing.name.lower()
    return next((pipe for pipe in WITNESSES if pipe in shared), unshared)


def patterns(rates: Records) -> Iterator[str]:
    yield "# The cycles for a pattern with 1, 2, 4 and 16 warps on each scheduler. The notation is in"
    yield "# tools/timing/loops.py, and a random pattern is named by its seed in tools/timing/sequences.py."
    for record in rates:
        if record["topic"] not in ("issue", "pipes", "read", "write"):
            cells = (f"{cycles_of(record, w):6.2f}" if w in record["cycles"] else "     -" for w in _COLUMNS)
            yield f"{record['topic']:6} {' '.join(cells)} | {record['name']}"


def distances(latencies: Records) -> Iterator[str]:
    yield "# The distance from which on the result was right, with one warp and with many."
    for record in latencies:
        if is_sound(record["one"] | record["many"]):
            one, many = (max(least_distance_in(record[warps]), 1) for warps in ("one", "many"))
            yield f"{one:2} {many:2} | {' | '.join(record['pair'])}"


def reuse(caches: Records) -> Iterator[str]:
    yield "# One instruction flags a register, which is overwritten, and another reads it. An x says that"
    yield "# it got the old value. Each column has another instruction before the reader:"
    yield from (f"#   {column:2} {line}" for column, line in enumerate(BETWEEN, 1))
    for record in caches:
        if is_sound(mask := record["one"] | record["many"]):
            marks = "".join(".x"[mask >> bit & 1] for bit, _ in enumerate(BETWEEN, 1))
            yield f"{marks} | {' | '.join(record['pair'])}"


def queues(races: Records) -> Iterator[str]:
    yield "# A leader, and a follower that may overtake it. An x says that it did, a g that it did only under"
    yield "# a false guard, a dot that it never did, and a dash that no sound race was run. The columns:"
    yield from (
        f"#   {column} {hazard}: {meaning}" for column, (hazard, meaning) in enumerate(HAZARDS.items(), 1)
    )
    for pair, records in itertools.groupby(races, lambda record: record["pair"]):
        marks = {record["hazard"]: outcome_of(record["one"] | record["many"]) for record in records}
        yield f"{''.join(marks.get(hazard, '-') for hazard in HAZARDS)} | {' | '.join(pair)}"


def mutants(trials: Records) -> Iterator[str]:
    yield "# The output at low and at full occupancy, the verdict of `completion`, and the change."
    for record in trials:
        low, full = ("wrong" if record[occupancy] else "right" for occupancy in ("low", "full"))
        place = f"{record['subject']} {record['offset']:#x} {record['change']}"
        yield f"{low} {full} {record['verdict']:8} | {place}"
