"""`equivalence`, of a kernel with probes: it is its source, and the probes cannot disturb that.

skeleton    with the probes taken away, every instruction, control code and destination is the source's
conduct     a probe writes only registers that the source never names, and adds no wait, barrier or fault
launches    each launch is the source's, with one more argument: an area of the workspace
bounds      a probe stores only into that area

The limit of the claim. That the probes count what they are meant to is tested, and not proved. A source that
reads the clock, or has a race, may see that it runs more slowly.
"""

from sass2mlir.contracts.equivalence.probing import bounds, conduct, launches, skeleton
from sass2mlir.contracts.verdict import Probing, Verdict, conclude, proved
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.transfers import Way

_CALLEES = "a callee elsewhere keeps to the registers that the source declares"


def verdict_on(kernel: Kernel, probing: Probing) -> Verdict:
    calls_outside = bool(probing.original.analysis(Outline).indices(Way.OUTSIDE))
    reason = "it is its source but for probes, which keep to registers and a buffer of their own"
    walk = skeleton.Skeleton(kernel, probing)
    # Each search may rely on those before it, since the first violation ends them all.
    return conclude(
        proved(reason, (_CALLEES,) * calls_outside),
        walk.findings(),
        conduct.findings(walk),
        launches.findings(kernel.function, probing),
        bounds.findings(walk, probing),
    )
