"""The choices of one execution. A model decides each, and the path remembers what that asks of the inputs."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from sass2mlir.contracts.concurrency.findings import GiveUpError, Wish
from sass2mlir.contracts.concurrency.symbolic.models import Model
from sass2mlir.contracts.concurrency.symbolic.solver import Fact
from sass2mlir.contracts.concurrency.symbolic.terms import TERM, Taint, is_open
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.site import Site


class TooLongError(GiveUpError):
    """A loop may go on for as long as the inputs say."""

    def __init__(self, site: Site, most: int) -> None:
        super().__init__(f"unknown inputs decide more than {most} times at {site}", site)


class Path:
    def __init__(self, model: Model, most_choices: int) -> None:
        """`most_choices`: at one instruction, of those that the place of the block does not settle."""
        self.terms, self.model, self._most_choices = model.terms, model, most_choices
        self.facts: dict[int, int] = {}  # a number for each term that has been chosen, in order
        self.pins: list[int] = []  # symbols that stand for later trips, and are zero on this path
        self.is_loose = False  # a choice may have gone a way that no input takes
        self._counts: Counter[int] = Counter()

    @property
    def constraints(self) -> tuple[Fact, ...]:
        return (*self.facts.items(), *((pin, 0) for pin in self.pins))

    def known(self, values: Array) -> Array:
        """With numbers for the terms that have been chosen."""
        if not self.facts or not is_open(values):
            return values
        distinct, places = np.unique(values, return_inverse=True)
        return np.array([self.facts.get(each, each) for each in distinct.tolist()])[places].reshape(
            values.shape
        )

    def taint(self, values: Array) -> int:
        """Of all that is still open about them."""
        taints = self.terms.taints(values := self.known(values))
        return int(np.bitwise_or.reduce(taints[values >= TERM], initial=0))

    def choose(self, site: Site, values: Array) -> Array:
        """As numbers."""
        if not is_open(values := self.known(values)):
            return values
        new, taint = np.unique(values[values >= TERM]).tolist(), self.taint(values)
        if taint & Taint.LOOSE:
            if wishes := self.remedies(new):
                raise GiveUpError(
                    f"what {site} does depends on a value that is not followed", site, wishes=wishes
                )
            self.is_loose = True
        if taint & (Taint.FREE | Taint.TRIPS):
            self._counts[site.offset] += 1
            if self._counts[site.offset] > self._most_choices:
                raise TooLongError(site, self._most_choices)
        self.facts.update(zip(new, self.model.values(new)[:, 0].tolist(), strict=True))
        return self.known(values)

    def remedies(self, values: Iterable[int]) -> set[Wish]:
        return {wish for symbol in self.terms.symbols(values).values() for wish in symbol.remedies}

    def leap(self, model: Model, facts: Iterable[Fact]) -> None:
        """Go on from a state that stands for many, of which only these facts are known."""
        self.model, self.facts, self.pins, self.is_loose = model, dict(facts), [], True
        self._counts.clear()
