"""Which changes fail a build."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from sass2mlir.diff.model import Aspect, Diff, KernelDiff
from sass2mlir.errors import BadInputError

_LIMIT = re.compile(r"(\+?)([0-9]{1,12})|\+?([0-9]{1,12}(?:\.[0-9]{1,12})?)%")


class Limit(NamedTuple):
    figure: str
    text: str
    amount: Fraction
    is_growth: bool  # and not a ceiling
    is_percent: bool

    def allowed(self, before: int) -> Fraction:
        if self.is_percent:
            return before * (1 + self.amount / 100)
        return before * self.is_growth + self.amount

    def __str__(self) -> str:
        return f"--max-{self.figure} {self.text}"


class Breach(NamedTuple):
    kernel: KernelDiff
    limit: Limit
    before: int | None
    after: int | None
    is_certain: bool  # or else the figure is not known


class Judgement(NamedTuple):
    forbidden: tuple[Aspect, ...]  # of those that changed
    breaches: tuple[Breach, ...]

    @property
    def outcome(self) -> str:
        if self.forbidden or any(breach.is_certain for breach in self.breaches):
            return "failed"
        return "unknown" if self.breaches else "passed"


class Policy(NamedTuple):
    limits: tuple[Limit, ...]
    forbidden: frozenset[Aspect]

    def judge(self, diff: Diff) -> Judgement:
        changed = diff.aspects & self.forbidden
        breaches = (each for kernel in diff.kernels for each in _breaches(kernel, self.limits))
        return Judgement(tuple(aspect for aspect in Aspect if aspect in changed), tuple(breaches))


def parse_policy(limits: Mapping[str, Sequence[str]], fail_on: str | None) -> Policy:
    """With no limit, any change fails. With one, only the changes that `fail_on` names do."""
    parsed = tuple(_limit(figure, text) for figure, texts in limits.items() for text in texts)
    choices = {"any": list(Aspect), "none": [], **{str(aspect): [aspect] for aspect in Aspect}}
    default = "none" if parsed else "any"
    names = [name.strip() for name in (default if fail_on is None else fail_on).split(",")]
    for name in names:
        if name not in choices:
            raise BadInputError(f"--fail-on takes some of {', '.join(choices)}, not '{name}'")
    return Policy(parsed, frozenset(aspect for name in names for aspect in choices[name]))


def _limit(figure: str, text: str) -> Limit:
    if not (match := _LIMIT.fullmatch(text)):
        raise BadInputError(
            f"--max-{figure} takes a growth, as in +8 or +5%, or a ceiling, as in 128, not '{text}'"
        )
    plus, whole, percent = match.groups()
    return Limit(figure, text, Fraction(whole or percent), bool(plus or percent), bool(percent))


def _breaches(kernel: KernelDiff, limits: Sequence[Limit]) -> Iterator[Breach]:
    """A ceiling holds for every kernel of B. A growth needs one in A that differs."""
    for limit in limits if kernel.b else ():
        before, after = (side and getattr(side.figures, limit.figure) for side in (kernel.a, kernel.b))
        if limit.is_growth and not (kernel.a and (kernel.rows or before != after)):
            continue
        if after is None or after > limit.allowed(before or 0):
            is_known = after is not None and (before is not None or not limit.is_growth)
            yield Breach(kernel, limit, before, after, is_known)
