"""The clusters of a known grid. One execution stands for all that would make the same choices."""

import math
from collections.abc import Sequence

import numpy as np

from sass2mlir.contracts.concurrency.setting import Setting
from sass2mlir.contracts.concurrency.symbolic.models import Model
from sass2mlir.contracts.concurrency.symbolic.solver import Fact
from sass2mlir.contracts.concurrency.symbolic.terms import Terms
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.model import Dimensions

MAX_CLUSTERS = 1 << 22
_CELLS = 1 << 24  # of terms by clusters, evaluated at once
_MOST_LISTED = 1 << 10


class Clusters:
    def __init__(self, setting: Setting, terms: Terms, places: Sequence[int]) -> None:
        self._setting, self._terms, self._places = setting, terms, places
        self._left = np.arange(math.prod(setting.clusters))
        self._covered: list[Dimensions] = []
        self._turns = 0

    def cover(self, facts: Sequence[Fact]) -> None:
        used = self._terms.symbols(term for term, _ in facts)
        coordinates = self._coordinates(self._left) * np.array([[place in used] for place in self._places])
        keys = np.ravel_multi_index(tuple(coordinates), self._setting.clusters)
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        chunks = -(-len(firsts) * (len(self._terms.parts(term for term, _ in facts)) + 1) // _CELLS)
        agrees = np.concatenate(
            [self._agree(facts, coordinates[:, each]) for each in np.array_split(firsts, chunks)]
        )
        covered, self._left = self._left[agrees[places]], self._left[~agrees[places]]
        self._covered += map(
            tuple, self._coordinates(covered[: _MOST_LISTED - len(self._covered)]).T.tolist()
        )

    def next_model(self) -> Model | None:
        """From either end in turn, since the edges of a grid are where it differs."""
        if not len(self._left):
            return None
        self._turns += 1
        place = self._coordinates(self._left[[-(self._turns % 2)]])[:, 0].tolist()
        return Model(self._terms, dict(zip(self._places, place, strict=True)))

    def blocks(self) -> tuple[Dimensions, ...] | None:
        """Those that are covered, or as many as a report can list. None if all are."""
        if not len(self._left):
            return None
        (width, height, depth), members = self._setting.grid.cluster, next(self._setting.grid.clusters())
        return tuple(
            sorted(
                (x * width + i, y * height + j, z * depth + k)
                for x, y, z in self._covered
                for i, j, k in members
            )
        )

    def _coordinates(self, clusters: Array) -> Array:
        return np.array(np.unravel_index(clusters, self._setting.clusters, order="F"))

    def _agree(self, facts: Sequence[Fact], coordinates: Array) -> Array:
        model = Model(
            self._terms, dict(zip(self._places, coordinates, strict=True)), cases=coordinates.shape[1]
        )
        expected = np.array([number for _, number in facts])[:, None]
        agrees: Array = (model.values([term for term, _ in facts]) == expected).all(axis=0)
        return agrees
