"""Outputs that are computed in one way, from whatever inputs, form a family. One proof serves them all.

The two runs' values are followed back side by side for all members at once. Two steps are one only if they
are one for every member, and so are two inputs. What is proved of the family thus holds for each member.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from sass2mlir.equiv.findings import GiveUpError
from sass2mlir.equiv.ledger import LEAF, STEADY, Ledger
from sass2mlir.launch.arrays import Array

_MAX_MEMBERS = 4096
_MAX_CELLS = 1 << 24  # members times steps, in one family
_MAX_STEPS = 1_500_000  # in all families


class Step(NamedTuple):
    head: Hashable  # a word's value for a constant, and None for a symbol
    operands: tuple[int, ...]  # earlier steps


class Recipe(NamedTuple):
    """The steps up to `a` compute A's output, and the last one is B's unless that is among them."""

    steps: tuple[Step, ...]
    a: int
    b: int


class Family(NamedTuple):
    recipe: Recipe
    members: Array  # A's values and B's, by member
    symbols: dict[int, int]  # by step, the value that the first member has there


class _UnlikeError(Exception):
    def __init__(self, labels: Array) -> None:
        self.labels = labels


class Families:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._steps_left = ledger, _MAX_STEPS

    def of(self, pairs: Array) -> Iterator[Family]:
        """`pairs`: a row of A's values, and a row of B's."""
        pending = [pairs[:, start : start + _MAX_MEMBERS] for start in range(0, pairs.shape[1], _MAX_MEMBERS)]
        while pending:
            members = pending.pop(0)
            try:
                family = self._follow(members)
            except _UnlikeError as unlike:
                pending += [members[:, unlike.labels == label] for label in np.unique(unlike.labels)]
            else:
                yield family

    def _follow(self, members: Array) -> Family:
        steps: list[Step] = []
        symbols: dict[int, int] = {}
        numbers: dict[bytes, int] = {}
        roots = [row.tobytes() for row in members]
        pending: list[tuple[bytes, Hashable, list[bytes] | None]] = [(key, None, None) for key in roots[::-1]]
        while pending:
            key, head, operands = pending.pop()
            if key in numbers:
                continue
            if operands is None:
                values = np.frombuffer(key, np.int64)
                head, operands = self._open(values, len(steps) + len(pending))
                if operands:
                    pending += [(key, head, operands), *((each, None, None) for each in operands[::-1])]
                    continue
                if head is None:
                    symbols[len(steps)] = int(values[0])
            numbers[key] = len(steps)
            steps.append(Step(head, tuple([numbers[each] for each in operands])))
        return Family(Recipe(tuple(steps), numbers[roots[0]], numbers[roots[1]]), members, symbols)

    def _open(self, values: Array, size: int) -> tuple[Hashable, list[bytes]]:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise GiveUpError("the outputs are computed in too many ways to follow: use a smaller launch")
        if size * len(values) > _MAX_CELLS and len(values) > 1:
            raise _UnlikeError(np.arange(len(values)) * 2 // len(values))
        if (greatest := values.max()) < STEADY:
            if values.min() == greatest:
                return int(greatest), []
            if greatest == 1:  # probably a predicate, which chooses between two ways
                raise _UnlikeError(values)
            return None, []
        heads, operands = self._ledger.look_up(values)
        if operands is not None:
            return self._ledger.heads[heads[0]], [row.tobytes() for row in operands]
        if (heads != LEAF).any():
            raise _UnlikeError(heads)
        return None, []
