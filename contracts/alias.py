"""`alias`: where it is claimed that shared memory is unaliased, no thread reads what another wrote."""

from dataclasses import replace

from sass2mlir.contracts.concurrency.obligation import executed
from sass2mlir.contracts.verdict import Subject, Verdict, proved


def check(subject: Subject) -> Verdict:
    if not subject.edit:
        return executed("alias", subject)
    if subject.premises.unaliased is None:
        return proved("the pass claims no region to be unaliased")
    # The edit may have removed the very load that refutes the claim.
    verdict = executed("alias", replace(subject, kernel=subject.edit.original))
    return replace(verdict, offsets=(), warnings=())
