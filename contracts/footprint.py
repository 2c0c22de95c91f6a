"""`footprint`: shared accesses are in bounds, and each byte that is read was written before."""

from sass2mlir.contracts.concurrency.obligation import verdict_on
from sass2mlir.contracts.verdict import Subject, Verdict


def check(subject: Subject) -> Verdict:
    return verdict_on("footprint", subject)
