"""A packed case, and what becomes of it."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from sass2mlir.suite.limits import Limits


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    original: Path
    rewritten: Path
    sidecar: Path
    launches: Path
    changed: tuple[str, ...]  # the launched kernels that the rewrite reaches; with none, nothing is tested
    refusals: tuple[str, ...]
    unwritten: tuple[str, ...]  # the outputs that the original may leave as poison
    is_exact: bool  # no rounding may have changed
    limits: Limits

    @property
    def summary(self) -> str:
        tolerance, percent = self.limits.tolerance, self.limits.max_slowdown
        by_policy = "bit-identical" if self.is_exact else "within each type's tolerance"
        outputs = by_policy if tolerance is None else f"within {tolerance:g}"
        speed = "not timed" if percent is None else f"at most {percent:g}% slower"
        return f"{len(self.changed)} kernel{'s' * (len(self.changed) != 1)} to test, {outputs}, {speed}"

    @property
    def idleness(self) -> str:
        """Why there is nothing to test, if there is not."""
        cause = "the rewrite was refused" if self.refusals else "no launched kernel differs from the original"
        return "" if self.changed else f"nothing to test: {cause}"


class Fault(StrEnum):
    """JUnit's `type` of a failure."""

    WRONG = "wrong"
    VACUOUS = "vacuous"
    SLOW = "slow"
    CRASH = "crash"
    TIMEOUT = "timeout"
    BINDING = "binding"
    SANITIZER = "sanitizer"
    NO_GPU = "no-gpu"


class Problem(NamedTuple):
    fault: str
    text: str


class Findings(NamedTuple):
    """Of one check. Those of a case's checks add up."""

    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    skipped: str = ""  # why nothing was tested

    def plus(self, other: "Findings") -> "Findings":
        return Findings(
            self.problems + other.problems, self.notes + other.notes, self.skipped or other.skipped
        )


def failure(fault: Fault, *texts: str) -> Findings:
    return Findings(tuple(Problem(fault, text) for text in texts))


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Result(NamedTuple):
    case: Case
    findings: Findings
    seconds: float = 0.0

    @property
    def status(self) -> Status:
        if self.findings.problems:
            return Status.FAILED
        return Status.SKIPPED if self.findings.skipped else Status.PASSED


def legible(line: str) -> str:
    """With escapes for what XML cannot hold or a terminal would obey. A kernel's name may hold anything."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
