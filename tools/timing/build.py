"""Assemble the probes, and make and judge the mutants."""

import functools
import json
import random
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.contracts import completion
from sass2mlir.contracts.verdict import Subject
from sass2mlir.isa import text
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.load import decode_kernel
from tools.timing import subjects
from tools.timing.caches import cache_probe_of, keepers_and_readers
from tools.timing.folder import Json, archive_of, results_of, write_jobs
from tools.timing.hazards import hazard_of
from tools.timing.listing import Line
from tools.timing.loops import loops_of, steps_of
from tools.timing.members import contests
from tools.timing.mutants import mutants_of
from tools.timing.pairs import pairs
from tools.timing.patterns import patterns
from tools.timing.races import hazards_of, race_probe_of
from tools.timing.sequences import sequence
from tools.timing.template import KERNELS_PER_CUBIN, cubin_of, register_count
from tools.toolchain import KERNELS, compile_cubin

SEQUENCES = 500
MUTANTS_PER_KERNEL = 60


def build(folder: Path, stages: Iterable[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for stage in stages:
        results_of(folder, stage).unlink(missing_ok=True)  # they were those of other jobs
        with ZipFile(archive_of(folder, stage), "w", ZIP_DEFLATED, compresslevel=1) as archive:
            jobs = list(_BUILDERS[stage](archive))
            write_jobs(archive, jobs)
        print(f"{stage}: {len(jobs)} jobs")


def _rates(archive: ZipFile) -> Iterator[Json]:
    def probes() -> Iterator[tuple[Json, list[list[Line]]]]:
        listed = [(topic, name, name, stride) for topic, name, stride in dict.fromkeys(patterns())]
        seeded = [("random", str(seed), sequence(seed), 4) for seed in range(SEQUENCES)]
        for topic, name, pattern, stride in listed + seeded:
            loops = loops_of(pattern, stride)
            job = {"topic": topic, "name": name, "stride": stride, "repeats": list(loops)}
            yield job | {"parts": _opcodes(*steps_of(pattern))}, list(loops.values())

    return _packed(archive, probes())


def _of_pairs(
    listed: Callable[[], Iterable[tuple[str, str]]], probe: Callable[[str, str], list[Line]], archive: ZipFile
) -> Iterator[Json]:
    probes = (({"pair": pair, "parts": _opcodes(*pair)}, [probe(*pair)]) for pair in dict.fromkeys(listed()))
    return _packed(archive, probes)


def _queues(archive: ZipFile) -> Iterator[Json]:
    def probes() -> Iterator[tuple[Json, list[list[Line]]]]:
        for leader, follower in contests():
            pair = leader.line, follower.line
            for hazard in hazards_of(leader, follower):
                yield (
                    {"pair": pair, "hazard": hazard, "parts": pair},
                    [race_probe_of(hazard, leader, follower)],
                )

    return _packed(archive, probes())


def _opcodes(*lines: str) -> list[str]:
    return sorted({line.split()[line.startswith("@")] for line in lines})


def _packed(archive: ZipFile, probes: Iterable[tuple[Json, list[list[Line]]]]) -> Iterator[Json]:
    """Fill cubins with the jobs' kernels, and tell each job where its own are."""
    waiting: list[list[Line]] = []
    cubins = 0
    for job, kernels in probes:
        if len(waiting) + len(kernels) > KERNELS_PER_CUBIN:
            archive.writestr(f"{cubins}.cubin", cubin_of(waiting))
            waiting, cubins = [], cubins + 1
        names = [f"probe{len(waiting) + place}" for place in range(len(kernels))]
        waiting += kernels
        yield job | {"cubin": f"{cubins}.cubin", "kernels": names, "registers": register_count(kernels[0])}
    archive.writestr(f"{cubins}.cubin", cubin_of(waiting))


def _mutants(archive: ZipFile) -> Iterator[Json]:
    for subject in subjects.subjects():
        cubin = read_cubin(compile_cubin(KERNELS / subject.source, *subject.options))
        archive.writestr(f"{subject.name}.cubin", cubin.data)
        for occupancy in subjects.OCCUPANCIES:
            launch = subjects.launch_file(subject.kernel, occupancy)
            archive.writestr(f"{subject.name}.{occupancy}.json", json.dumps(launch))
        (kernel,) = (
            decode_kernel(function) for function in cubin.functions if function.name == subject.kernel
        )
        for index, change, mutant in mutants_of(kernel, MUTANTS_PER_KERNEL, random.Random(subject.name)):
            verdict = completion.check(Subject(mutant))
            yield {
                "subject": subject.name,
                "parts": [subject.name],
                "kernel": subject.kernel,
                "offset": index * WORD_BYTES,
                "word": mutant.instructions[index].word,
                "instruction": text.spell(mutant.instructions[index].operation),
                "change": change,
                "verdict": verdict.outcome,
                "reason": verdict.reason,
            }


_BUILDERS: dict[str, Callable[[ZipFile], Iterator[Json]]] = {
    "rates": _rates,
    "latencies": functools.partial(_of_pairs, pairs, hazard_of),
    "caches": functools.partial(_of_pairs, keepers_and_readers, cache_probe_of),
    "queues": _queues,
    "mutants": _mutants,
}
