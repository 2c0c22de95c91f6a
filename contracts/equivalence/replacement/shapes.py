"""A program at sizes that the emulator can run. Its code does not depend on them."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from sass2mlir.launch.arrays import Array
from sass2mlir.tiles.estimates import Estimate
from sass2mlir.tiles.generation import AnyTiling
from sass2mlir.tiles.program import Program, View

MARGIN = 256  # bytes of poison on either side of a view
_GAP = 16  # likewise, between its rows and between its matrices
_EXTENTS = (3, 2, 2)  # the first two differ, so that they cannot pass for each other

# Gives the values as they are stored: rounded, and alike where problems share a matrix.
Storer: TypeAlias = Callable[[View, Array], Array]


@dataclass(frozen=True)
class Case(ABC):
    """Its views lie behind the first parameters, and no two different ones behind the same."""

    program: Program
    tiling: AnyTiling
    blocks: int  # at most, where a block may take several tiles

    @abstractmethod
    def expected(self, store: Storer, random: np.random.Generator) -> list[Estimate]:
        """Stores the operands, and gives the outputs."""


def small_batch(program: Program) -> tuple[int, ...]:
    return tuple(map(min, program.batch, itertools.chain(_EXTENTS, itertools.repeat(2))))


def packed(view: View, batch: tuple[int, ...], is_dense: bool = False) -> View:
    """Its dimensions keep their order in memory, and one that is shared stays so."""
    extents, old = (view.rows, *batch), (view.row_stride, *view.batch_strides)
    strides, size = [0] * len(extents), view.columns * view.element.size
    for axis in sorted(range(len(extents)), key=old.__getitem__):
        if old[axis] or not axis:
            strides[axis] = size if is_dense else size + -size % _GAP + _GAP
            size = strides[axis] * extents[axis]
    return replace(view, row_stride=strides[0], batch_strides=tuple(strides[1:]), start=MARGIN)
