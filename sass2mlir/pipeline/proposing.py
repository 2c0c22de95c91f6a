"""The first half of a replacement's transaction: admit the source, and hear the pass on each launch."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from sass2mlir.binary.attributes import parameters
from sass2mlir.contracts.registry import NEED_A_LAUNCH, STANDALONE, judge
from sass2mlir.contracts.verdict import Subject
from sass2mlir.errors import RefusalError
from sass2mlir.ir.replacers import Proposal, Replacer
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import Numerics
from sass2mlir.launch.model import Launch
from sass2mlir.pipeline.findings import Refusal, findings_in, gravest
from sass2mlir.pipeline.results import PassReport, Proposed, Status, attempt, refused

# Recovery is cached on the decoded kernel, so the pass and its checker must be given the same one.
decoded_source = functools.lru_cache(maxsize=8)(decode_kernel)


class Offer(NamedTuple):
    """The launches of one kernel that may be replaced, or why none can be."""

    launches: tuple[Launch, ...] = ()
    obstacle: str = ""
    timeline: tuple[Launch, ...] = ()  # all launches in order, if some are not among those


NO_LAUNCH = Offer(obstacle="it works launch by launch, and needs --launch")


def proposals(step: Replacer, kernel: Kernel, numerics: Numerics, offer: Offer) -> Iterator[PassReport]:
    """A report for each distinct launch. None is `rewritten` until `replacing` has judged the file."""
    if not (offer.launches or offer.obstacle):  # the launch file does not launch it
        yield PassReport(step.name, Status.UNCHANGED)
    elif reason := step.screen(kernel) or "; ".join(_wants(step, numerics, offer)):
        yield PassReport(step.name, Status.REFUSED, refusal=Refusal(reason))
    else:
        source = decoded_source(kernel.function)
        hear = functools.partial(attempt, step.name, source, _proposed, step, source)
        yield from _by_launch(offer.launches, hear)


def _wants(step: Replacer, numerics: Numerics, offer: Offer) -> Iterator[str]:
    """All at once, so that a user does not learn of them one run at a time."""
    if reason := beyond_the_policy(step, numerics):
        yield f"it {reason}"
    if offer.obstacle:
        yield offer.obstacle


def beyond_the_policy(step: Replacer, numerics: Numerics) -> str | None:
    """It reads on from the pass's name."""
    if step.needs <= numerics:
        return None
    return f"moves roundings, which only `--numerics {','.join(sorted(step.needs))}` allows"


def admit(kernel: Kernel, launch: Launch) -> None:
    """A recovery takes each instruction to have completed, and the launch to run."""
    verdicts = judge(Subject(kernel), STANDALONE + NEED_A_LAUNCH, [launch])
    if failed := gravest(findings_in(kernel, verdicts)):
        raise RefusalError(f"in the source, {failed.headline}", *failed.verdict.offsets)


def _proposed(step: Replacer, kernel: Kernel, launch: Launch) -> PassReport:
    from sass2mlir.launch.sidecar.model import Source

    admit(kernel, launch)
    account, report = step.explain(kernel, launch), PassReport(step.name, Status.UNCHANGED)
    try:
        proposal = step.propose(Source(kernel.name, parameters(kernel.function)), account)
    except RefusalError as error:  # what was recovered is still worth telling
        proposal, report = Proposal(account), refused(step.name, None, error)
    return replace(report, proposed=Proposed(kernel.function, proposal))


def _by_launch(launches: tuple[Launch, ...], hear: Callable[[Launch], PassReport]) -> Iterator[PassReport]:
    """Launches that differ only in their buffers, as a model's layers do, are heard once."""
    from sass2mlir.launch.anonymous import distinct
    from sass2mlir.launch.sidecar.domain import meets

    heard: list[Proposed] = []
    for launch in distinct(launches):
        if not any(meets(each.domain, [launch]) for each in heard):
            yield (report := replace(hear(launch), launch=launch))
            if report.proposed:
                heard.append(report.proposed)
