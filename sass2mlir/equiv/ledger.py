"""How each value of a run was made. A value is an int64, so that all lanes are recorded at once.

Its high bits give its kind, and the low ones a word's value, a word's place in memory, or an entry's number.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sass2mlir.contracts.equivalence.terms import Identity
from sass2mlir.equiv.findings import GiveUpError
from sass2mlir.isa.operation import Operation
from sass2mlir.launch.arrays import Array

# Below STEADY: a word that the launch fixes. Then entries that depend on no buffer, but whose bits the
# hardware chooses; the words that the buffers held at first; and entries that depend on those.
STEADY, INPUT, DERIVED = (kind << 40 for kind in (1, 2, 3))
NUMBER = STEADY - 1  # the mask of the low bits
LEAF = -1  # the head of what is no entry, or has no operands
_MAX_OPERANDS = 1 << 25


@dataclass(frozen=True)
class Result:
    """A head: one result of an instruction. The operands are its sources, then any guard and old values."""

    identity: Identity
    word: int
    truth: bool | None  # for which the guard holds, if data decides it
    operation: Operation = field(compare=False)


class Opaque(NamedTuple):
    """A head: some function of the operands. An Expr is one too, whose READs count through them."""

    name: Hashable


class Ledger:
    def __init__(self) -> None:
        self.heads: list[Hashable] = []
        self._head_numbers: dict[Hashable, int] = {}
        self._operands = np.empty(_MAX_OPERANDS, np.int64)  # pages that are not touched cost nothing
        self._batches: list[tuple[int, int, int, int]] = []  # first entry, first operand, head, arity
        self._table = np.empty((4, 0), np.int64)
        self._entries = self._used = 0

    def add(self, head: Hashable, operands: Array) -> Array:
        """An entry for each row of operands."""
        count, arity = operands.shape
        if self._used + operands.size > _MAX_OPERANDS:
            raise GiveUpError("the launch computes too much to follow: use a smaller one")
        number = self._head_numbers.setdefault(head, len(self.heads))
        if number == len(self.heads):
            self.heads.append(head)
        self._batches.append((self._entries, self._used, number if arity else LEAF, arity))
        self._operands[self._used : self._used + operands.size] = operands.ravel()
        self._entries, self._used = self._entries + count, self._used + operands.size
        return kinds(operands) + np.arange(self._entries - count, self._entries)

    def look_up(self, values: Array) -> tuple[Array, Array | None]:
        """The number of each value's head. If they are all one head with operands, those too, by position."""
        if self._table.shape[1] != len(self._batches):
            self._table = np.array(self._batches, np.int64).T.copy()
        is_entry, numbers = values & STEADY != 0, values & NUMBER
        if not is_entry.any():
            return np.full(len(values), LEAF), None
        batches = np.searchsorted(self._table[0], numbers, "right") - 1
        first, start, heads, arities = self._table[:, batches]
        heads = np.where(is_entry, heads, LEAF)
        if heads[0] == LEAF or (heads != heads[0]).any() or (arities != arities[0]).any():
            return np.where(heads == LEAF, LEAF, heads + arities * len(self.heads)), None
        return heads, self._operands[start + (numbers - first) * arities[0] + np.arange(arities[0])[:, None]]


class Forgetful(Ledger):
    """Keeps only the kind of each value."""

    def add(self, head: Hashable, operands: Array) -> Array:
        return kinds(operands)


def kinds(operands: Array) -> Array:
    return np.where((operands >= INPUT).any(axis=1), DERIVED, STEADY)
