"""An anchor is a state that stands for many. The search goes on from it, and ends a path at any instance."""

from collections.abc import Hashable
from typing import NamedTuple

from sass2mlir.contracts.concurrency.running.state import Run
from sass2mlir.contracts.concurrency.symbolic.models import Model
from sass2mlir.contracts.concurrency.symbolic.solver import Fact
from sass2mlir.launch.arrays import Array


class Anchor(NamedTuple):
    digest: Hashable
    values: Array
    facts: tuple[Fact, ...]


class Leg(NamedTuple):
    """A stretch of a path, from its start or from an anchor to the next anchor."""

    model: Model
    changes: dict[int, tuple[Array, list[int]]]  # by choice, the new values and their new symbols
    last_choice: int
    anchor: Anchor


class Arrived(Exception):
    """A path with these facts has come to a new anchor, or with no leg to an instance of an old one."""

    def __init__(self, facts: dict[int, int], leg: Leg | None = None) -> None:
        self.facts, self.leg = facts, leg


class Guide:
    """Of one execution. It replays the legs, and goes on under the model."""

    def __init__(self, legs: tuple[Leg, ...], model: Model) -> None:
        self._legs, self._model, self._terms, self._choices = list(legs), model, model.terms, 0

    @property
    def next_model(self) -> Model:
        return self._legs[0].model if self._legs else self._model

    @property
    def is_replaying(self) -> bool:
        return bool(self._legs)

    def __call__(self, run: Run) -> None:
        """Before each branch or barrier that unknown inputs decide."""
        self._choices += 1
        if self._legs:
            self._replay(run, self._legs[0])
        else:
            self._visit(run)

    def _visit(self, run: Run) -> None:
        """May raise Arrived."""

    def _replay(self, run: Run, leg: Leg) -> None:
        if self._choices in leg.changes:
            values, symbols = leg.changes[self._choices]
            run.summary().replace(values)
            run.path.pins += symbols
        if self._choices == leg.last_choice:
            run.summary().replace(leg.anchor.values)
            self._legs.pop(0)
            run.path.leap(self.next_model, leg.anchor.facts)
