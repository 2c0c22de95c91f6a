"""The `completion` contract: no instruction touches a register before the machine has finished with it.

The model. A warp issues in order, and the hardware checks no dependency. On every path of the control-flow
graph, whether or not some input can take it:

latency      Dependent instructions are as many stall cycles apart as ptxas leaves (isa/timing).
scoreboards  A variable-latency instruction holds its registers until a wait retires it, or retires a later
             instruction of the same in-order queue. wgmma groups are a seventh counter of the same sort.
fences       WARPGROUP.ARRIVE stands between a wgmma and any other write of its registers.
reuse        A flagged operand is not overwritten while a later read could find it in the reuse cache.
divergence   No uniform register is in flight where the warp may change to a side that uses it.
ordering     An edit waits for memory, and spaces barriers and fences, no less than its original did.

The limit of the claim. The distances are what ptxas does, not what the silicon needs. The claim is about
registers: whether memory is read after the right store or copy is a matter for `ordering` under an edit, and
is not judged without one. A callee outside the kernel is trusted to leave nothing in flight.
"""

from collections.abc import Iterator

from sass2mlir.contracts.completion import divergence, fences, latency, ordering, reuse, scoreboards
from sass2mlir.contracts.completion.code import code_of
from sass2mlir.contracts.verdict import Subject, Verdict, conclude, proved

_TRUSTED = ("ptxas-distances", "in-order-queues", "uniform-code-is-converged")


def check(subject: Subject) -> Verdict:
    claim = proved("every latency, scoreboard, wgmma group and reuse flag is respected", _TRUSTED)
    return conclude(claim, _findings(subject))


def _findings(subject: Subject) -> Iterator[Verdict]:
    code = subject.kernel.analysis(code_of)
    yield from latency.findings(code)
    yield from scoreboards.findings(code)
    yield from fences.findings(code)
    yield from reuse.findings(code)
    yield from divergence.findings(subject.kernel, code)
    if subject.edit and not subject.edit.by_hand:
        yield from ordering.findings(code, subject.edit)
