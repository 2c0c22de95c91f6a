"""Numbers for all that is not known, and what terms then come to."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from sass2mlir.contracts.concurrency.symbolic.heads import computed
from sass2mlir.contracts.concurrency.symbolic.terms import LOAD, TERM, Symbol, Terms, Values
from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.launch.arrays import Array


class Noise(Enum):
    INTEGERS = auto()  # small ones
    FLOATS = auto()  # from 0.5 to 2, so that long sums stay finite


@dataclass(eq=False)
class Model:
    """A symbol that is left out has its least value, and such a word of memory is zero."""

    terms: Terms
    symbols: Mapping[int, Values] = field(default_factory=dict)  # an array has a value for each case
    memory: Mapping[int, int] = field(default_factory=dict)
    cases: int = 1
    noise: Noise | None = None  # for such words, in place of zero
    _known: dict[int, Array] = field(default_factory=dict)

    def value(self, value: int) -> int:
        return int(self.values([value])[0, 0])

    def satisfies(self, facts: Sequence[tuple[int, int]]) -> bool:
        return bool((self.values([term for term, _ in facts])[:, 0] == [number for _, number in facts]).all())

    def values(self, values: Sequence[int]) -> Array:
        """By value and case."""
        terms, depths = self.terms, dict[int, int]()
        batches: defaultdict[tuple[int, Expr], list[int]] = defaultdict(list)
        for term in terms.parts(values, self._known):
            depths[term] = 1 + max((depths.get(each, 0) for each in terms.operands(term)), default=0)
            if isinstance(head := terms.head(term), Symbol):
                self._known[term] = np.full(self.cases, self.symbols.get(term, head.least), np.uint32)
            else:
                batches[depths[term], head].append(term)
        for (_, head), batch in sorted(batches.items(), key=lambda item: item[0][0]):
            columns = np.array(
                [self._table(each).ravel() for each in zip(*map(terms.operands, batch), strict=True)]
            )
            results = self._loaded(columns) if head is LOAD else computed(head, columns)
            self._known.update(zip(batch, results.astype(np.uint32).reshape(-1, self.cases), strict=True))
        return self._table(values).astype(np.int64)

    def _table(self, values: Sequence[int]) -> Array:
        table = np.empty((len(values), self.cases), np.uint32)
        for row, value in enumerate(values):
            table[row] = self._known[value] if value >= TERM else value
        return table

    def _loaded(self, columns: Array) -> Array:
        addresses = (high << 32 | low for low, high in columns.T.tolist())
        return np.array([self.memory.get(address, self._default(address)) for address in addresses])

    def _default(self, address: int) -> int:
        if self.noise is None:
            return 0
        bits = int.from_bytes(hashlib.sha1(address.to_bytes(8), usedforsecurity=False).digest()[:3])
        return bits % 64 if self.noise is Noise.INTEGERS else 0x3F00_0000 | bits
