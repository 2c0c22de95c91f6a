"""Hold candidates' outputs to the original's, on the GPU."""

import contextlib
from collections.abc import Iterator

from sass2mlir.binary.cubin import Cubin
from sass2mlir.errors import RefusalError
from sass2mlir.runtime.arena import Sampler, Trial, Version
from sass2mlir.runtime.compare import Agreement, compare
from sass2mlir.runtime.driver import DriverError
from sass2mlir.runtime.report import describe_differences
from sass2mlir.tuning.catalogue import Candidate, Failure

_FIRST_REPEATS = 3
_REPEATS_BEFORE_BLAME = 12


class CrashError(Exception):
    """A candidate did not load, faulted or hung. It is among the faults, and the GPU is lost."""


class Examiner:
    """Raises RefusalError where the outputs can show nothing."""

    def __init__(self, trial: Trial, cubin: Cubin) -> None:
        self.trial, self._cubin = trial, cubin
        self.faults: list[Failure] = []
        self._reference, self._expected = trial.original, trial.signature

    def vet(self) -> None:
        """Before any candidate. A new load has new `__device__` variables, as each candidate will."""
        if not self.trial.has_effect:
            raise RefusalError("it changes no buffer and prints nothing, so no output could be checked")
        self._reference = self.load_original()
        self._require_repeatable(_FIRST_REPEATS)

    def load_original(self, least_shared: int = 0) -> Version:
        return self.trial.load(self.trial.original[0].cubin, self._cubin.data, least_shared)

    def accept_rounding(self, rewrite: Candidate, tolerance: float) -> None:
        """From now on, candidates must compute what this one does."""
        with self._blaming(rewrite):
            version = self._load(rewrite, 0)
            signature = self.trial.run(version)
        if signature != self._expected:
            comparison = compare(self.trial.outcome(self._reference), self.trial.outcome(version))
            if comparison.agreement(tolerance) is Agreement.DIFFERENT:
                differences = "; ".join(describe_differences(comparison))
                raise RefusalError(f"{rewrite.passes} exceeds --tolerance {tolerance:g}: {differences}")
        self._reference, self._expected = version, signature

    def admit(self, candidate: Candidate, least_shared: int = 0) -> Version | None:
        """Load it afresh and run it. If it is wrong, it joins the faults."""
        with self._blaming(candidate):
            version = self._load(candidate, least_shared)
            if self.trial.run(version) == self._expected:
                return version
        # Copies to the host are slow, so only the first fault is measured.
        details = "" if self.faults else self._measure(candidate, version)
        self.faults.append(Failure(candidate.passes, f"its outputs differ{details and ': '}{details}"))
        return None

    def sampler(self, candidate: Candidate, version: Version) -> Sampler:
        sample = self.trial.sampler(version)

        def blamed() -> float:
            with self._blaming(candidate):
                return sample()

        return blamed

    def _load(self, candidate: Candidate, least_shared: int) -> Version:
        return self.trial.load(candidate.passes, self._cubin.assemble([candidate.function]), least_shared)

    def _measure(self, candidate: Candidate, version: Version) -> str:
        with self._blaming(candidate):
            wrong = self.trial.outcome(version)
        self._require_repeatable(_REPEATS_BEFORE_BLAME)
        return "; ".join(describe_differences(compare(self.trial.outcome(self._reference), wrong)))

    def _require_repeatable(self, runs: int) -> None:
        if any(self.trial.run(self._reference) != self._expected for _ in range(runs)):
            raise RefusalError(
                "its outputs are not deterministic, or depend on variables of its module, "
                "so no candidate can be checked"
            )

    @contextlib.contextmanager
    def _blaming(self, candidate: Candidate) -> Iterator[None]:
        try:
            yield
        except DriverError as error:
            self.faults.append(Failure(candidate.passes, str(error).rpartition(": ")[2]))
            raise CrashError from error
