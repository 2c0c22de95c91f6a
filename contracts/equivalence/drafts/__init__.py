"""`equivalence`, of a draft: it is its source, but for claims that are each proved.

following   the draft's instructions against the source's, along every path
carrying    that each value arrives where a claim says, in a run of the draft's own bytes
claims      that memory would have given the same, in a run of the source

What other threads do meanwhile is for `alias` to show.
"""

from sass2mlir.contracts.equivalence.drafts.carrying import carrying_faults
from sass2mlir.contracts.equivalence.drafts.claims import Claims
from sass2mlir.contracts.equivalence.drafts.following import Following
from sass2mlir.contracts.verdict import Drafting, Verdict, conclude, proved
from sass2mlir.kernel.model import Kernel
from sass2mlir.traffic.trace import trace_of

_TRUSTED = ("meanings", "weak-accesses")


def verdict_on(kernel: Kernel, drafting: Drafting) -> Verdict:
    original, draft, setting = drafting
    source, own = trace_of(original, setting), trace_of(kernel, setting)
    following = Following(original, source, kernel, own, draft)
    if fault := following.fault():
        return fault
    claims = Claims(source, draft, following.premise)
    reason = "the draft follows its source, and z3 proves each guard, value and order that it changes"
    verdict = conclude(proved(reason, _TRUSTED), claims.faults(), carrying_faults(following, own, draft))
    return claims.within_the_setting(verdict)
