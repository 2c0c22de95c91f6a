"""`barriers`: no interleaving deadlocks, or counts an operation in another generation or phase."""

from sass2mlir.contracts.concurrency.obligation import verdict_on
from sass2mlir.contracts.verdict import Subject, Verdict


def check(subject: Subject) -> Verdict:
    return verdict_on("barriers", subject)
