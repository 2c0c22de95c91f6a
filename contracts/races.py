"""`races`: conflicting accesses to shared memory are ordered, and a dependent launch waits in time."""

from sass2mlir.contracts.concurrency.obligation import verdict_on
from sass2mlir.contracts.verdict import Subject, Verdict


def check(subject: Subject) -> Verdict:
    return verdict_on("races", subject)
