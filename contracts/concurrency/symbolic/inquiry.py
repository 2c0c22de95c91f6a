"""Whether some input makes one of many conditions hold, on the path so far."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sass2mlir.contracts.concurrency.symbolic.models import Model, Noise
from sass2mlir.contracts.concurrency.symbolic.path import Path
from sass2mlir.contracts.concurrency.symbolic.solver import Fact, Solver, UndecidedError
from sass2mlir.contracts.concurrency.symbolic.terms import Terms
from sass2mlir.launch.arrays import Array

_MOST_SHAPES = 64  # beyond this, one question about them all is cheaper
_BATCH = 512
_LONG = 30  # parts of a term, beyond which a guess comes before z3


class Witness(NamedTuple):
    row: int
    truth: int
    model: Model


class Inquiry:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._example = functools.cache(self._example_of)

    @functools.cached_property
    def solver(self) -> Solver:
        return Solver(self._terms)

    def first(self, path: Path, truths: Array) -> Witness | None:
        """Raises UndecidedError."""
        candidates = [truth for truth in dict.fromkeys(path.known(truths).tolist()) if truth]
        if not candidates:
            return None
        for model in self._models(path, candidates):
            if (holding := model.values(truths.tolist())[:, 0]).any():
                row = int(np.flatnonzero(holding)[0])
                return Witness(row, int(truths[row]), model)
        return None

    def _models(self, path: Path, truths: list[int]) -> Iterator[Model]:
        yield path.model
        if len(self._terms.parts(truths[:1])) > _LONG:
            noisy = Model(self._terms, path.model.symbols, path.model.memory, noise=Noise.FLOATS)
            yield from [noisy] * noisy.satisfies(path.constraints)
        shapes = [*map(self.solver.shape_of, truths)]
        if len(set(shapes)) <= _MOST_SHAPES:
            truths = [
                t for t, shape in zip(truths, shapes, strict=True) if not self.solver.is_never_true(shape)
            ]
        start = 0
        while batch := truths[start : start + (_BATCH if start else 1)]:
            start += len(batch)
            if model := self._example(path.constraints, tuple(batch)):
                # z3 does not know what MUFU gives, so its numbers need not work.
                if not model.satisfies(path.constraints):
                    raise UndecidedError
                yield model
                raise UndecidedError

    def _example_of(self, facts: tuple[Fact, ...], truths: tuple[int, ...]) -> Model | None:
        return self.solver.example(facts, [[(truth, 0) for truth in truths]])
