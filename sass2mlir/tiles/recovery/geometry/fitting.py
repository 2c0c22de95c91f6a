"""The one attention that all rows of all blocks agree with."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sass2mlir.errors import RefusalError
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.model import Element
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.tiles.program import Attention, Output, View
from sass2mlir.tiles.recovery.data.products import ELEMENT_BYTES
from sass2mlir.tiles.recovery.data.terms import Role
from sass2mlir.tiles.recovery.geometry.elements import Target, narrowed, rows_of
from sass2mlir.tiles.recovery.geometry.lattice import Axis, axes_of
from sass2mlir.tiles.recovery.geometry.spans import Spans, common_steps
from sass2mlir.tiles.recovery.running.state import State
from sass2mlir.tiles.scalars import HALVES

_SCATTERED = "a query's keys are not consecutive rows of k, each taken once"
_COUNT, _Q, _K, _V, _OUTPUT = range(5)  # what is known of each row: how many keys it sees, and its places


class _Rows(NamedTuple):
    target: Target
    columns: int
    table: Array


def fit_attention(states: Sequence[State]) -> Attention:
    if not (steps := common_steps([state.keys for state in states])):
        raise RefusalError("it multiplies no weights by values whose rows go with those of the keys")
    k_stride, pace = steps
    outputs = _gathered(states, k_stride, pace)
    table, kind = _joined(outputs), outputs[0].target.kind
    depth = kind.depth.bit_length()
    if kind.depth + 1 != 1 << depth:
        raise RefusalError("the first product leaves out elements of a row")

    axes = axes_of(table[:, _Q:], table[:, _COUNT])
    rows, batch, diagonal = _rows_among(axes, table[:, _COUNT])
    rows = rows or Axis(1, (0,) * table.shape[1])
    keys, element = int(table[:, _COUNT].max()), HALVES[kind.format]

    def view(pointer: Place, element: Element, columns: int, coordinate: int, key_stride: int = 0) -> View:
        row_stride, *strides = (axis.strides[coordinate - _Q] for axis in (rows, *batch))
        if min(row_stride, *strides, start := int(table[0, coordinate])) < 0:
            raise RefusalError("it goes through an operand backwards")
        row_stride = key_stride or (row_stride if rows.extent > 1 else columns * element.size)
        return View(
            pointer, element, keys if key_stride else rows.extent, columns, row_stride, tuple(strides), start
        )

    assert kind.score and kind.rate
    return Attention(
        batch=tuple(axis.extent for axis in batch),
        q=view(kind.pointers[0], element, depth, _Q),
        k=view(kind.pointers[1], element, depth, _K, k_stride),
        v=view(kind.pointers[2], element, outputs[0].columns, _V, int(k_stride * pace)),
        score=kind.score,
        rate=float(kind.rate),
        diagonal=diagonal,
        outputs=tuple(
            Output(view(each.target.pointer, each.target.element, each.columns, index), each.target.function)
            for index, each in enumerate(outputs, _OUTPUT)
        ),
    )


def _gathered(states: Sequence[State], k_stride: int, pace: Fraction) -> list[_Rows]:
    """By output. Those that read TOTAL come first."""
    found: dict[tuple[Target, int], list[Array]] = {}
    for state in states:
        spans, numbers = Spans(state.keys, state.cohort, k_stride, _SCATTERED), state.cohort.numbers
        for row in rows_of(state.stores, state.cohort, ELEMENT_BYTES * pace.denominator):
            first, count = spans.of(row.keys)
            v = (numbers(row.column) + first * pace.numerator) // pace.denominator
            table = np.column_stack((count, numbers(row.query), first, v, numbers(row.place)))
            found.setdefault((row.target, row.columns), []).append(table)
    outputs = [_Rows(*key, np.concatenate(tables)) for key, tables in found.items()]
    return sorted(outputs, key=_rank)


def _rank(output: _Rows) -> tuple[int, ...]:
    pointer, start = output.target.pointer, output.table[:, _OUTPUT].min()
    return output.target.kind.role is not Role.TOTAL, pointer.parameter, pointer.offset, start


def _joined(outputs: Sequence[_Rows]) -> Array:
    """One table, with a place in each output, in the order of the first output."""
    if not outputs or (main := outputs[0]).target.kind.role is not Role.TOTAL or main.columns == 1:
        raise RefusalError("it stores no rows of weighted values")
    tables = [each.table[np.lexsort(each.table.T[::-1])] for each in outputs]
    for (target, columns, _), table in zip(outputs, tables, strict=True):
        has_values = target.kind.role is Role.TOTAL
        if target.kind is not narrowed(main.target.kind, target.kind.role):
            raise RefusalError("its outputs come from scores or values that were made in different ways")
        shared = _V + has_values
        if not np.array_equal(table[:, :shared], tables[0][:, :shared]) or (
            has_values and columns != main.columns
        ):
            raise RefusalError("its outputs do not all have the same rows, or not one function for all rows")
        if (np.diff(np.sort(table[:, _OUTPUT])) < columns * target.element.size).any():
            raise RefusalError("two rows of an output overlap")
    joined = np.column_stack((tables[0], *(table[:, _OUTPUT] for table in tables[1:])))
    ordered: Array = joined[np.argsort(joined[:, _OUTPUT])]
    return ordered


def _rows_among(axes: list[Axis], counts: Array) -> tuple[Axis | None, list[Axis], int | None]:
    """The axis of the queries, along which k and v stay; those of the batch; and the diagonal."""
    keys, first = int(counts.max()), int(counts[0])
    box = counts.reshape([axis.extent for axis in reversed(axes)]).T
    staying = [
        index for index, axis in enumerate(axes) if axis.strides[_K - _Q] == axis.strides[_V - _Q] == 0
    ]
    for index in sorted(staying, key=lambda index: -axes[index].extent):
        if (np.moveaxis(box, index, -1) == np.minimum(np.arange(axes[index].extent) + first, keys)).all():
            return axes[index], axes[:index] + axes[index + 1 :], None if first == keys else first - 1
    if first == counts.min() == keys:
        return None, axes, None
    raise RefusalError("its mask is neither absent nor causal")
