"""A program at lengths that the emulator can run. Its code does not depend on them."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from sass2mlir.launch.sidecar.model import Place
from sass2mlir.tiles.generation import Tiling
from sass2mlir.tiles.program import Attention, Output, View

MARGIN = 256  # bytes of poison on either side of a view
_GAP = 16  # likewise, between its rows and between its matrices
_EXTENTS = (3, 2, 2)  # the first two differ, so that they cannot pass for each other
_RAGGED_ROWS, _RAGGED_KEYS, _ODD_DIAGONAL = 37, 19, 45


def trial_programs(program: Attention, tiling: Tiling) -> Iterator[Attention]:
    rows, keys, diagonal = tiling.rows, tiling.keys, program.diagonal
    # Several problems and tiles, ragged ends, and enough steps to go round the pipeline.
    queries, seen = 2 * rows + _RAGGED_ROWS, tiling.stages * keys + _RAGGED_KEYS
    batch = tuple(map(min, program.batch, itertools.chain(_EXTENTS, itertools.repeat(2))))
    yield _resized(program, batch, queries, seen, None if diagonal is None else _ODD_DIAGONAL)
    # One problem, whose ends and whose mask fall where the launch's own do within a tile.
    queries, seen = _congruent(program.queries, rows), _congruent(program.keys, keys)
    yield _resized(program, (), queries, seen, None if diagonal is None else diagonal % keys)


def _congruent(length: int, step: int) -> int:
    return min(length, 2 * step + (length - 1) % step + 1)


def _resized(
    program: Attention, batch: tuple[int, ...], queries: int, keys: int, diagonal: int | None
) -> Attention:
    """View n lies behind parameter n, and the outputs follow Q, K and V."""
    sized = [(program.q, queries), (program.k, keys), (program.v, keys)]
    sized += ((output.view, queries) for output in program.outputs)
    q, k, v, *stored = (_packed(view, Place(n), rows, batch) for n, (view, rows) in enumerate(sized))
    outputs = tuple(Output(view, old.function) for view, old in zip(stored, program.outputs, strict=True))
    return replace(program, batch=batch, q=q, k=k, v=v, diagonal=diagonal, outputs=outputs)


def _packed(view: View, pointer: Place, rows: int, batch: tuple[int, ...]) -> View:
    """Its dimensions keep their order in memory, and one that is shared stays so."""
    extents, old = (rows, *batch), (view.row_stride, *view.batch_strides)
    strides, size = [0] * len(extents), view.columns * view.element.size
    for axis in sorted(range(len(extents)), key=old.__getitem__):
        if old[axis] or not axis:
            strides[axis] = size + -size % _GAP + _GAP
            size = strides[axis] * extents[axis]
    return View(pointer, view.element, rows, view.columns, strides[0], tuple(strides[1:]), MARGIN)
