"""For each kernel: check the candidates, rank them, and confirm the best."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from random import Random
from time import monotonic

from sass2mlir.binary.cubin import Cubin
from sass2mlir.errors import RefusalError
from sass2mlir.runtime.arena import Arena, Sampler
from sass2mlir.runtime.driver import Gpu
from sass2mlir.runtime.isolation import in_children
from sass2mlir.runtime.program import Program
from sass2mlir.tuning.catalogue import Candidate, Entry, Failure
from sass2mlir.tuning.confirmation import FEWEST_ROUNDS, LOADS, MOST_ROUNDS, Confirmation, confirm
from sass2mlir.tuning.examiner import CrashError, Examiner
from sass2mlir.tuning.ranking import Standing, rank

_CHECKING, _CONFIRMING = 0.3, 0.2  # the most that they take of a kernel's time


@dataclass(frozen=True, slots=True)
class Settings:
    deadline: float  # on the monotonic clock
    tolerance: float
    timeout: float
    seed: int


class Status(StrEnum):
    TUNED = "tuned"
    KEPT = "kept"
    REFUSED = "refused"
    FAULTY = "faulty"


@dataclass(slots=True)
class Tuning:
    entry: Entry
    gpu: str
    checked: int = 0
    ranking: tuple[Standing, ...] = ()  # each rival is an index of the entry's candidates
    confirmation: Confirmation | None = None
    refusal: str | None = None
    faults: Sequence[Failure] = ()
    has_lost_the_gpu: bool = False

    @property
    def best(self) -> Candidate | None:
        return self.entry.candidates[self.ranking[0].rival] if self.ranking else None

    @property
    def status(self) -> Status:
        if self.faults:  # the checkers that passed a wrong candidate passed the best one too
            return Status.FAULTY
        if self.refusal:
            return Status.REFUSED
        return Status.TUNED if self.confirmation and self.confirmation.is_gain else Status.KEPT


def search(program: Program, cubin: Cubin, entries: Sequence[Entry], settings: Settings) -> Iterator[Tuning]:
    return in_children(functools.partial(_search, program, cubin, settings), entries)


def _search(program: Program, cubin: Cubin, settings: Settings, entries: Sequence[Entry]) -> Iterator[Tuning]:
    with Gpu(settings.timeout) as gpu:
        arena = Arena(gpu, program)
        for done, entry in enumerate(entries):
            examiner = Examiner(arena.trial(entry.kernel), cubin)
            tuning = Tuning(entry, gpu.name, faults=examiner.faults)
            try:
                _tune(tuning, examiner, settings, (settings.deadline - monotonic()) / (len(entries) - done))
            except RefusalError as refusal:
                tuning.refusal = refusal.reason
            except CrashError:
                tuning.has_lost_the_gpu = True
            yield tuning


def _tune(tuning: Tuning, examiner: Examiner, settings: Settings, seconds: float) -> None:
    start, entry, trial = monotonic(), tuning.entry, examiner.trial
    if not entry.candidates:
        raise RefusalError("no recipe gave a new kernel that the contracts accept")
    examiner.vet()
    if entry.is_inexact:
        examiner.accept_rounding(entry.candidates[0], settings.tolerance)

    rivals: dict[int, Sampler] = {}
    checks_end = monotonic() + _CHECKING * seconds
    for index, candidate in enumerate(entry.candidates):
        tuning.checked += 1
        if version := examiner.admit(candidate):
            rivals[index] = examiner.sampler(candidate, version)
        if monotonic() >= checks_end:
            break
    if not rivals:
        return

    random, original = Random(f"{settings.seed} {entry.kernel}"), trial.sampler(trial.original)
    round_seconds = 2 * LOADS * _duration(original)
    rounds = max(FEWEST_ROUNDS, int(min(_CONFIRMING * seconds / round_seconds, MOST_ROUNDS)))
    standings = rank(original, list(rivals.values()), start + seconds - rounds * round_seconds, random)
    tuning.ranking = tuple(each._replace(rival=list(rivals)[each.rival]) for each in standings)

    best, pairs = entry.candidates[tuning.ranking[0].rival], []
    for _ in range(LOADS):
        if not (version := examiner.admit(best)):
            return
        pairs.append((trial.sampler(examiner.load_original()), examiner.sampler(best, version)))
    tuning.confirmation = confirm(pairs, rounds, random)


def _duration(sample: Sampler) -> float:
    """In seconds, with all that the host adds."""
    start = monotonic()
    sample()
    return monotonic() - start
