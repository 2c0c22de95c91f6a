"""Is the rewrite slower? Only a slowdown that is past the limit by more than its noise is a failure."""

from collections.abc import Callable, Sequence
from random import Random

from sass2mlir.runtime.bench import Contest
from sass2mlir.suite.model import Case, Fault, Findings, failure
from sass2mlir.tuning.confirmation import FEWEST_ROUNDS, MOST_ROUNDS, confirm

_RESOLUTION = 0.0002  # milliseconds; a kernel of a few microseconds is not judged by less


def check_speed(case: Case, contest: Contest, percent: float) -> Findings:
    """The contest holds several loads of the original and the rewrite, in turn."""
    findings = Findings()
    for stage, sampling in contest.samplings(case.changed):
        findings = findings.plus(judge_speed(stage, sampling.samplers, percent))
    return findings


def judge_speed(stage: str, samplers: Sequence[Callable[[], float]], percent: float) -> Findings:
    # With the sides swapped, the speed-up that `confirm` guards against noise is the slowdown.
    pairs = list(zip(samplers[1::2], samplers[::2], strict=True))
    limit, random = 1 + percent / 100, Random(0)
    for sample in samplers:  # to warm up
        sample()
    found = confirm(pairs, FEWEST_ROUNDS, random)
    if found.speedup > limit:  # the samples that raised the suspicion are not fit to settle it
        found = confirm(pairs, MOST_ROUNDS, random)
    ratio, before = found.speedup, found.milliseconds / found.speedup
    noise = max(found.noise, _RESOLUTION / before)
    text = f"{stage}: {before * 1000:.2f} us -> {found.milliseconds * 1000:.2f} us, {ratio - 1:+.1%}"
    if ratio <= limit:
        return Findings(notes=(text,))
    if ratio - noise <= limit:
        return Findings(
            notes=(f"{text}: past the limit of {percent:g}%, but within the noise of {noise:.1%}",)
        )
    return failure(Fault.SLOW, f"{text}: past the limit of {percent:g}%, with a noise of {noise:.1%}")
