"""Candidates for `tune`: each recipe goes through the transaction, and what is new and proved is kept."""

import contextlib
import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from time import monotonic

from sass2mlir.binary.function import Function
from sass2mlir.ir.passes import Pass
from sass2mlir.kernel.numerics import EXACT, Numerics
from sass2mlir.launch.model import Dimensions
from sass2mlir.pipeline import registry
from sass2mlir.pipeline.results import Status
from sass2mlir.pipeline.transaction import Plan, rewrite_kernel
from sass2mlir.pipeline.workers import worker_pool
from sass2mlir.tuning.catalogue import Candidate, Entry, Failure

_ATTEMPTS_FOR_EACH, _SPARE_ATTEMPTS = 2, 8  # a small kernel has only so many versions


class Search:
    """What has come of one kernel's recipes."""

    def __init__(
        self, function: Function, blocks: tuple[Dimensions, ...], count: int, numerics: Numerics = EXACT
    ) -> None:
        self.start, self.blocks, self._count = function, blocks, count
        self._attempts_left = _ATTEMPTS_FOR_EACH * count + _SPARE_ATTEMPTS
        self._prefix: tuple[Pass, ...] = ()
        self._candidates: list[Candidate] = []
        self._refusals: list[Failure] = []
        self._seen, self._duplicates = {function}, 0
        if numerics:
            self._round_as_allowed(numerics)

    def _round_as_allowed(self, numerics: Numerics) -> None:
        """Start from the policy's default rewrite, if that uses a grant."""
        steps, _ = registry.default_passes(numerics)
        report = rewrite_kernel(
            Plan(steps, numerics, follow_ups=registry.FOLLOW_UPS), self.start, self.blocks
        )
        outcomes = list(zip((*steps, *registry.FOLLOW_UPS), report.passes, strict=False))
        self._refusals += (Failure(spell([step]), x.refusal.reason) for step, x in outcomes if x.refusal)
        applied = tuple(step for step, outcome in outcomes if outcome.status is Status.REWRITTEN)
        if report.function and any(step.needs for step in applied):
            self.take(applied, report.function)
            self.start, self._prefix = report.function, applied

    @property
    def wanted(self) -> int:
        """The recipes that it needs at least."""
        return min(self._count - len(self._candidates), self._attempts_left)

    def take(self, recipe: Sequence[Pass], result: Function | str) -> None:
        self._attempts_left -= 1
        passes = spell([*self._prefix, *recipe])
        if isinstance(result, str):
            self._refusals.append(Failure(passes, result))
        elif result in self._seen:
            self._duplicates += 1
        else:
            self._seen.add(result)
            self._candidates.append(Candidate(passes, result))

    def entry(self) -> Entry:
        made, refusals = tuple(self._candidates), tuple(self._refusals)
        return Entry(self.start.name, self.blocks, made, bool(self._prefix), self._duplicates, refusals)


def pursue(
    streams: Mapping[Search, Iterator[tuple[Pass, ...]]], jobs: int = 1, deadline: float = math.inf
) -> Iterator[None]:
    """Yields after each recipe. They go in waves, so that a deadline leaves every kernel its first ones."""
    each = 1 if jobs == 1 else math.ceil(2 * jobs / len(streams))
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(worker_pool(jobs)) if jobs > 1 else None
        while wave := [(s, recipe) for s in streams for recipe in islice(streams[s], min(each, s.wanted))]:
            tasks = [(search.start, search.blocks, recipe) for search, recipe in wave]
            results = pool.map(_attempt, tasks) if pool else map(_attempt, tasks)
            for (search, recipe), result in zip(wave, results, strict=True):
                search.take(recipe, result)
                yield
            if monotonic() >= deadline:
                return


def spell(passes: Iterable[Pass]) -> str:
    """As `--passes` takes them."""
    return ",".join(map(_spell, passes))


def _spell(step: Pass) -> str:
    values = ((field, getattr(step, field.name)) for field in dataclasses.fields(step))
    options = [f"{field.name}={value:d}" for field, value in values if value != field.default]
    return f"{step.name}{{{' '.join(options)}}}" if options else step.name


def _attempt(task: tuple[Function, tuple[Dimensions, ...], tuple[Pass, ...]]) -> Function | str:
    """The new function, or why there is none. The policy is exact, whatever made the function."""
    function, blocks, recipe = task
    report = rewrite_kernel(Plan(recipe), function, blocks)
    reasons = (f"{step.name}: {step.refusal.reason}" for step in report.passes if step.refusal)
    return next(reasons, report.function or function)
