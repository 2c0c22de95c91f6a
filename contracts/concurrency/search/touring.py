"""A search for kernels in which some threads decide and tell the others, as a producer does with flags.

Before each open choice the state is replaced by its outline. If stages, phases and flags are all that is
left, there are finitely many such stops, and the proof closes when every way on from each has been executed.
An execution does not end at a stop that is known: it heads for the nearest one with a way left, so only a way
to the kernel's end costs a new start. Under another schedule a way may end at another stop. Either speaks for
all, so the latest counts, and a stop that no way leads to any more needs no proof.
"""

import functools
from collections import Counter, deque
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from sass2mlir.contracts.concurrency.findings import Contract, GiveUpError, Log
from sass2mlir.contracts.concurrency.reporting import Reporter
from sass2mlir.contracts.concurrency.running.execution import execute
from sass2mlir.contracts.concurrency.running.state import Context, Postponed, Run
from sass2mlir.contracts.concurrency.search.outlines import Outlines
from sass2mlir.contracts.concurrency.summary import fingerprint
from sass2mlir.contracts.concurrency.symbolic.inquiry import Inquiry
from sass2mlir.contracts.concurrency.symbolic.models import Model
from sass2mlir.contracts.concurrency.symbolic.path import Path
from sass2mlir.contracts.concurrency.symbolic.solver import Fact
from sass2mlir.contracts.concurrency.symbolic.terms import Taint, Terms
from sass2mlir.machine.threads import Threads

_MAX_STEPS = 400_000
_MOST_WAYS = 8  # from one stop
_MOST_ALIKE = 8  # stops that differ only in their values. More mean that a number counts the trips
_MOST_CHOICES = 16  # at one instruction, between two stops
_MOST_SWEEPS = 64  # for which a choice waits for the other threads


@dataclass(eq=False)
class _Stop:
    untried: Model | None  # it leads another way than those below
    ways: dict[tuple[Fact, ...], tuple[Model, "_Stop | None"]] = field(default_factory=dict)  # None: the end


class _Finished(Exception):
    """No stop that this execution can come to has a way left."""


class Tour:
    blocks = None  # it covers all

    def __init__(self, context: Context, terms: Terms) -> None:
        self._context, self._terms, self._inquiry = context, terms, Inquiry(terms)
        self._outlines = Outlines(terms, self._inquiry.solver)
        self._other_way = functools.cache(functools.partial(self._inquiry.solver.example, ()))
        self.log, self.runs, self._steps = Log(), 0, 0
        self.anchors: dict[Hashable, _Stop] = {}
        self._alike: Counter[Hashable] = Counter()
        self._first_model = Model(terms)
        self._entry = self._last = _Stop(Model(terms))
        self._postponed = self._sweeps = 0
        try:
            while model := self._model_from(self._entry):
                self._execute(model)
        except GiveUpError as error:
            self.log.doubt(error.remark)
            self.log.wishes |= error.wishes

    @property
    def effort(self) -> float:
        return self._steps / _MAX_STEPS + self._inquiry.solver.effort + self._terms.effort

    def _execute(self, model: Model) -> None:
        """The grid's bounds are not assumed: no fact outlasts a stop."""
        run = Run(
            self._context,
            Reporter(self.log, Path(model, _MOST_CHOICES), self._inquiry, self._context.setting),
        )
        run.at_a_choice, run.noticed = self._visit, Taint.FREE | Taint.BLOCK
        self._last, self._postponed, self._sweeps = self._entry, 0, 0
        try:
            execute(run)
            self._arrive(run, None)
        except _Finished:
            pass
        finally:
            self.runs, self._steps = self.runs + 1, self._steps + run.steps

    def _visit(self, run: Run) -> None:
        threads, reads = run.machine.scheduler.running, run.machine.site.operation.effects.reads
        values = np.unique([run.bank.peek(register, threads) for register in reads]).tolist()
        if min(values) >= 0 and self._outlines.are_settled(run.path, values):
            return
        self._let_others_catch_up(run)
        summary = run.summary()
        digest, outline = summary.digest(), self._outlines.of(run.path, summary.values)
        if (key := (digest, fingerprint(outline))) not in self.anchors:
            self.anchors[key] = _Stop(self._first_model)
            self._alike[digest] += 1
        if self._alike[digest] > _MOST_ALIKE:
            raise GiveUpError("its state does not recur")
        self._arrive(run, stop := self.anchors[key])
        if not (model := self._model_from(stop)):
            raise _Finished
        summary.replace(outline)
        run.path.leap(model, ())
        run.forget_symbols()

    def _let_others_catch_up(self, run: Run) -> None:
        """Any schedule speaks for all. In this one threads lag little, so there are few stops."""
        scheduler = run.machine.scheduler
        for wait in scheduler.waits:  # lanes that only wait to exit would otherwise leave at any stop
            if wait.may_time_out and run.is_spent(wait.site.address):
                scheduler.wake(Threads.of(wait.threads))
                raise Postponed
        self._postponed |= scheduler.running.whole_warps.bits
        self._sweeps += 1
        can_go_on = any(bits & ~self._postponed for bits, _, waits in scheduler.places() if not waits)
        if can_go_on and self._sweeps < _MOST_SWEEPS:
            raise Postponed
        self._postponed = self._sweeps = 0

    def _arrive(self, run: Run, stop: _Stop | None) -> None:
        """Record the way that has led here from the last stop."""
        if self.log.violations or Contract.BARRIERS in self.log.doubts or self.log.wishes:
            raise GiveUpError("the search ended at its first finding")
        if self.effort + run.steps / _MAX_STEPS > 1:
            raise GiveUpError(
                f"it has more states than the {len(self.anchors)} followed, which show no fault"
            )
        last, facts = self._last, tuple(run.path.facts.items())
        is_new = facts not in last.ways
        last.ways[facts] = run.path.model, stop
        if len(last.ways) > _MOST_WAYS or (not is_new and run.path.model is last.untried):
            raise GiveUpError("z3 cannot tell which other ways the inputs allow")
        if is_new:
            last.untried = self._other_way(tuple(last.ways))
        self._last = stop or self._entry

    def _model_from(self, start: _Stop) -> Model | None:
        """For the first way towards the nearest stop that has one left."""
        queue, seen = deque([(start, start.untried)]), {start}
        while queue:
            stop, first = queue.popleft()
            if stop.untried:
                return first
            for model, onward in stop.ways.values():
                if onward and onward not in seen:
                    seen.add(onward)
                    queue.append((onward, first or model))
        return None
