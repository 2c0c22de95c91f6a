"""`alias`: where a pass or a user claims that other threads keep off some bytes, they do."""

from dataclasses import replace

from sass2mlir.contracts.concurrency.obligation import executed
from sass2mlir.contracts.verdict import Drafting, Subject, Verdict, conclude, proved


def check(subject: Subject) -> Verdict:
    if subject.drafting:
        return _of_a_draft(subject.drafting)
    if not subject.edit:
        return executed("alias", subject)
    if subject.premises.unaliased is None:
        return proved("the pass claims no region to be unaliased")
    # The edit may have removed the very load that refutes the claim.
    verdict = executed("alias", replace(subject, kernel=subject.edit.original))
    return replace(verdict, offsets=(), warnings=())


def _of_a_draft(drafting: Drafting) -> Verdict:
    """Two threads of a block are put to z3, at any two instructions that the barriers let run together."""
    from sass2mlir.contracts.equivalence.drafts.claims import Claims  # these load z3
    from sass2mlir.traffic.trace import trace_of

    claims = Claims(trace_of(drafting.original, drafting.setting), drafting.draft)
    exposed = [(index, each) for index, each in claims.stretches() if claims.facts.needs_other_threads(each)]
    if not exposed:
        return proved("no value is kept across a synchronization, or in place of shared memory")
    obstacles = ((index, claims.facts.in_other_threads(stretch)) for index, stretch in exposed)
    claim = proved("no other thread writes the bytes that are reused, or reads those that are not stored")
    return claims.within_the_setting(
        conclude(claim, (claims.doubt(i, each) for i, each in obstacles if each))
    )
