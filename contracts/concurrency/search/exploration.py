"""Execute under one model after another, until every input takes a path that has been seen."""

import contextlib
import math
from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from sass2mlir.contracts.concurrency.findings import Contract, GiveUpError, Log
from sass2mlir.contracts.concurrency.reporting import Reporter
from sass2mlir.contracts.concurrency.running.execution import execute
from sass2mlir.contracts.concurrency.running.state import Context, Run
from sass2mlir.contracts.concurrency.search.anchors import Anchor, Arrived, Guide, Leg
from sass2mlir.contracts.concurrency.search.blocks import MAX_CLUSTERS, Clusters
from sass2mlir.contracts.concurrency.search.merging import Merged, Merging
from sass2mlir.contracts.concurrency.search.recurrence import Recurrence
from sass2mlir.contracts.concurrency.symbolic.inquiry import Inquiry
from sass2mlir.contracts.concurrency.symbolic.models import Model, Noise
from sass2mlir.contracts.concurrency.symbolic.path import Path, TooLongError
from sass2mlir.contracts.concurrency.symbolic.solver import Fact, UndecidedError
from sass2mlir.contracts.concurrency.symbolic.terms import Taint, Terms
from sass2mlir.contracts.verdict import Remark
from sass2mlir.launch.model import Dimensions

_MAX_RUNS, _MAX_STEPS = 400, 150_000
_LESSER_SHARE = 0.1
_MAX_LEGS = 4
_MOST_INDEPENDENT = 48
_BOUND, _BOUND_FOR_INDUCTION, _BOUND_FOR_A_HUNT = 16, 128, 256  # choices at one instruction


class Loops(Enum):
    """How a search gets past a loop that unknown inputs end."""

    MERGED = auto()
    BY_INDUCTION = auto()
    BOUNDED = auto()


@dataclass
class _Start:
    """The kernel's entry, or an anchor with the legs that lead there."""

    legs: tuple[Leg, ...]
    facts: Sequence[Fact]
    explored: list[tuple[Fact, ...]] = field(default_factory=list)
    pins: set[int] = field(default_factory=set)


class Exploration:
    def __init__(self, context: Context, terms: Terms, loops: Loops) -> None:
        self._context, self._terms, self._loops = context, terms, loops
        self._inquiry = Inquiry(terms)
        self.log = Log()
        self.anchors: list[Anchor] = []
        self._merged: dict[Hashable, Merged] = {}
        self.blocks: tuple[Dimensions, ...] | None = None  # those that were covered, unless all were
        self.is_cut_short = False  # by a loop
        self.runs = self._steps = 0
        self._starts = deque([_Start((), context.inputs.assumptions())])
        setting = context.setting
        is_listed = setting.knows_grid and math.prod(setting.clusters) <= MAX_CLUSTERS
        self._clusters = Clusters(setting, terms, context.inputs.places) if is_listed else None
        self._too_long: TooLongError | None = None
        try:
            while self._starts:
                self._explore(self._starts.popleft())
        except GiveUpError as error:
            self.log.doubt(error.remark)
        if self._too_long:
            self.is_cut_short = True
            text, offsets = self._too_long.remark
            bounded = f"{text}, and no induction closes the loop. No fault shows within that bound"
            self.log.doubt(Remark(bounded, offsets))

    @property
    def effort(self) -> float:
        """Beyond 1, no other execution starts."""
        return self._steps / _MAX_STEPS + self._inquiry.solver.effort + self._terms.effort

    @property
    def _is_over(self) -> bool:
        """Nothing is left that other paths could prove, or the plan has to change first."""
        doubts = len(self.log.doubts.keys() | self.log.violations.keys())
        is_hopeless = self.anchors and doubts >= (1 if self._loops is Loops.MERGED else len(Contract))
        return Contract.BARRIERS in self.log.violations or bool(is_hopeless)

    def _explore(self, start: _Start) -> None:
        model = self._inquiry.solver.example(start.facts) if start.legs else Model(self._terms)
        while model:
            if self._is_over:  # the paths that are left may break any other contract
                raise GiveUpError("the search ended at its first findings")
            # With a violation in hand, or nothing left to prove, more paths are worth less.
            is_decided = len(self.log.doubts) == len(Contract) or self.log.violations
            share = _LESSER_SHARE if is_decided else 1
            if self.runs >= _MAX_RUNS * share or self.effort > share:
                self._stop()
                return
            facts = self._execute(start, model)
            if facts is None:
                return
            if facts in start.explored:
                raise GiveUpError("z3 cannot tell which other ways the inputs allow")
            start.explored.append(facts)
            model = self._next_model(start)

    def _stop(self) -> None:
        if not self._clusters:
            raise GiveUpError(
                f"unknown inputs allow more paths than the {self.runs} followed, which show no fault"
            )
        self.blocks = self._clusters.blocks()

    def _execute(self, start: _Start, model: Model) -> tuple[Fact, ...] | None:
        """What the path asks of the inputs, beyond its start. None if the plan has to change."""
        context = self._context
        guide = self._guide(start.legs, model)
        path = Path(guide.next_model, _BOUND if self._loops is Loops.BOUNDED else _BOUND_FOR_INDUCTION)
        path.facts |= context.inputs.assumptions()
        run = Run(context, Reporter(self.log, path, self._inquiry, context.setting))
        run.at_a_choice = guide
        try:
            execute(run)
        except Arrived as arrival:
            path.facts = arrival.facts
            if arrival.leg:
                self._add_start((*start.legs, arrival.leg))
        except TooLongError as error:
            if self._loops is not Loops.BOUNDED:
                self.is_cut_short = True
                raise
            self._too_long = error
        except GiveUpError as error:
            self.log.doubt(error.remark)
            self.log.wishes |= error.wishes
            if error.wishes or guide.is_replaying:
                return None
        finally:
            self.runs, self._steps = self.runs + 1, self._steps + run.steps
        start.pins.update(path.pins)
        if len(path.facts) > _MOST_INDEPENDENT and self._count_independent(path) > _MOST_INDEPENDENT:
            self.log.doubt(Remark("data decides so many choices separately that no search covers them", ()))
        return tuple(path.facts.items())[len(dict(start.facts)) :]

    def _count_independent(self, path: Path) -> int:
        """The choices that bring in an input of their own. Each at least doubles the paths."""
        seen, count = set[int](), 0
        for term in path.facts:
            parts = self._terms.parts([term], seen)
            count += any(map(self._terms.is_input, parts))
            seen.update(parts)
        return count

    def _guide(self, legs: tuple[Leg, ...], model: Model) -> Guide:
        if self._loops is Loops.MERGED:
            return Merging(legs, model, self._merged)
        if self._loops is Loops.BY_INDUCTION:
            return Recurrence(legs, model, self.anchors, self._inquiry)
        return Guide(legs, model)

    def _add_start(self, legs: tuple[Leg, ...]) -> None:
        self.anchors.append(legs[-1].anchor)
        if len(legs) > _MAX_LEGS and self._loops is Loops.BY_INDUCTION:
            raise GiveUpError("its state does not recur")
        self._starts.append(_Start(legs, legs[-1].anchor.facts))

    def _next_model(self, start: _Start) -> Model | None:
        facts = start.explored[-1]
        if start.legs or start.pins or any(self._terms.taint(term) & Taint.FREE for term, _ in facts):
            self._clusters = None
        if not facts:
            return None
        if self._clusters:
            self._clusters.cover(facts)
            return self._clusters.next_model()
        try:
            return self._inquiry.solver.example(
                [*start.facts, *((pin, 0) for pin in sorted(start.pins))], start.explored
            )
        except UndecidedError:
            raise GiveUpError("z3 cannot tell which other ways the inputs allow") from None


def hunt(context: Context, terms: Terms) -> Log:
    """For a violation alone: with arbitrary data, and a plan that follows it exactly."""
    log, inquiry = Log(), Inquiry(terms)
    for noise in Noise:
        path = Path(Model(terms, noise=noise), _BOUND_FOR_A_HUNT)
        path.facts |= context.inputs.assumptions()
        with contextlib.suppress(GiveUpError):
            execute(Run(context, Reporter(log, path, inquiry, context.setting)))
    return log
