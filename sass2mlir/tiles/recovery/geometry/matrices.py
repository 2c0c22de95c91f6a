"""The one GEMM that all elements of all blocks agree with.

An element is a point, whose coordinates are its places: in the output, in each operand where its sum begins,
and in each input. Points that follow one another in the output make rows, and the rows must make a box.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sass2mlir.errors import RefusalError
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.tiles.program import Encoding, Factor, Gemm, Output, View, input_leaf
from sass2mlir.tiles.recovery.data.exprs import substituted
from sass2mlir.tiles.recovery.geometry.epilogues import Epilogue, order_of, reading_of
from sass2mlir.tiles.recovery.geometry.lattice import Axis, axes_of
from sass2mlir.tiles.recovery.geometry.spans import Spans, common_steps
from sass2mlir.tiles.recovery.geometry.stores import elements_in
from sass2mlir.tiles.recovery.positions.forms import Integer
from sass2mlir.tiles.recovery.running.state import State

_OUTPUT, _A, _B, _DEPTH, _INPUTS = range(5)  # the depth counts the terms of the sum
_SCATTERED = "a sum is not over consecutive positions along K, each taken once"
_IRREGULAR = "its outputs are not whole matrices, each element with the same function"


class _Patch(NamedTuple):
    """The points of one cohort: each of its blocks has all the offsets, from its own origin."""

    origins: Array
    offsets: Array  # in the order of the output
    has_repeats: bool


def fit_gemm(states: Sequence[State]) -> Gemm:
    if not (steps := common_steps([state.keys for state in states])):
        raise RefusalError("it multiplies no two matrices from global memory")
    (stride, pace), patches = steps, defaultdict(list)
    for state in states:
        for epilogue, patch in _patches(state, stride, pace):
            patches[epilogue].append(patch)
    if not patches:
        raise RefusalError("it stores nothing")
    epilogues = sorted(patches, key=lambda each: order_of(each.pointer))
    return _merged([_fitted(each, patches[each], (stride, int(stride * pace))) for each in epilogues])


def _patches(state: State, stride: int, pace: Fraction) -> Iterator[tuple[Epilogue, _Patch]]:
    cohort, groups = state.cohort, defaultdict[tuple[Epilogue, int], list[list[Integer]]](list)
    for store in state.stores:
        for place, expr, atoms in elements_in(store):
            reading = reading_of(store.pointer, expr, tuple([atom.kind for atom in atoms]))
            if isinstance(reading, str):
                raise RefusalError(f"it stores {reading}", store.offset)
            dot = atoms[reading.product]
            inputs = (atoms[index].place + byte for index, byte in reading.inputs)
            groups[reading.epilogue, dot.keys].append([place, dot.row, dot.place, 0, *inputs])
    spans = Spans(state.keys, cohort, stride, _SCATTERED)
    for (epilogue, keys), points in groups.items():
        distances = [[cohort.number(a - b) for a, b in zip(each, points[0], strict=True)] for each in points]
        if any(None in each for each in distances):
            raise RefusalError("its blocks lay their elements out in different ways")
        origins, (first, depth) = np.column_stack([*map(cohort.numbers, points[0])]), spans.of(keys)
        origins[:, _A : _DEPTH + 1] += np.column_stack(
            (first, first * pace.numerator // pace.denominator, depth)
        )
        offsets = np.unique(np.array(distances), axis=0)
        yield epilogue, _Patch(origins, offsets, len(offsets) < len(points))


def _fitted(epilogue: Epilogue, patches: Sequence[_Patch], depth_strides: tuple[int, int]) -> Gemm:
    """With one output."""
    across, starts = _rows(patches, epilogue.element.size)
    if across.strides[_DEPTH] or np.ptp(starts[:, _DEPTH]):
        raise RefusalError("its sums are not all of one length")
    if (np.diff(starts[:, _OUTPUT]) < across.extent * epilogue.element.size).any():
        raise RefusalError("two rows of an output overlap")
    # A column-major C is the row-major product of the transposes, in the other order.
    left, right = (_B, _A) if across.strides[_A] else (_A, _B)
    if across.strides[left]:
        raise RefusalError("along a row of its output, neither operand stays")
    batch, depth = axes_of(starts, starts[:, _DEPTH]), int(starts[0, _DEPTH])
    staying = (axis for axis in batch if not axis.strides[right])
    if down := max(staying, key=lambda axis: axis.extent, default=None):
        batch.remove(down)
    down = down or Axis(1, (0,) * starts.shape[1])

    def view(
        pointer: Place, element: Encoding, place: int, rows: tuple[int, int], columns: tuple[int, int]
    ) -> View:
        """The last two are each an extent and a stride."""
        strides, start = tuple(axis.strides[place] for axis in batch), int(starts[0, place])
        if min(rows[1], columns[1], start, *strides) < 0:
            raise RefusalError("it goes through an operand backwards")
        if columns[0] > 1 and columns[1] != element.size:
            raise RefusalError(
                "an operand is contiguous along neither dimension, or an input not along C's rows"
            )
        row_stride = rows[1] if rows[0] > 1 else columns[0] * element.size
        return View(pointer, element, rows[0], columns[0], row_stride, strides, start)

    def factor(place: int, axis: Axis) -> Factor:
        pointer, element = epilogue.product.pointers[place - _A], epilogue.product.encodings[place - _A]
        lines, along = (axis.extent, axis.strides[place]), (depth, depth_strides[place - _A])
        is_k_major = along[1] == element.size
        return Factor(
            view(pointer, element, place, *((lines, along) if is_k_major else (along, lines))), is_k_major
        )

    def broadcast(place: int, pointer: Place, element: Encoding) -> View:
        rows, columns = (
            (each.extent if each.strides[place] else 1, each.strides[place]) for each in (down, across)
        )
        return view(pointer, element, place, rows, columns)

    output = Output(broadcast(_OUTPUT, epilogue.pointer, epilogue.element), epilogue.function)
    inputs = tuple(broadcast(place, *each) for place, each in enumerate(epilogue.inputs, _INPUTS))
    if output.view in inputs and any(each.has_repeats for each in patches):
        raise RefusalError("it updates an element in place twice, and the second may read the first")
    return Gemm(
        tuple(axis.extent for axis in batch), factor(left, down), factor(right, across), inputs, (output,)
    )


def _rows(patches: Sequence[_Patch], size: int) -> tuple[Axis, Array]:
    """The axis along a row, and the first point of each row, in order."""
    steps = np.concatenate([np.diff(each.offsets, axis=0) for each in patches])
    steps, counts = np.unique(steps[steps[:, _OUTPUT] == size], axis=0, return_counts=True)
    if not len(steps):
        raise RefusalError("its output is contiguous along neither dimension")
    step, pieces = steps[counts.argmax()], []
    for origins, offsets, _ in patches:
        firsts, lengths = _joined(offsets, np.ones(len(offsets), int), step)
        pieces.append(((origins[:, None] + firsts).reshape(-1, len(step)), np.tile(lengths, len(origins))))
    firsts, lengths = map(np.concatenate, zip(*pieces, strict=True))
    order = np.argsort(firsts[:, _OUTPUT], kind="stable")
    firsts, lengths = _joined(firsts[order], lengths[order], step)
    if np.ptp(lengths):
        raise RefusalError(_IRREGULAR)
    return Axis(int(lengths[0]), tuple(step.tolist())), firsts


def _joined(firsts: Array, lengths: Array, step: Array) -> tuple[Array, Array]:
    """Of runs of points. One that starts where the one before ends becomes a part of that."""
    goes_on = (firsts[1:] == firsts[:-1] + lengths[:-1, None] * step).all(axis=1)
    heads = np.flatnonzero(np.append(True, ~goes_on))
    return firsts[heads], np.add.reduceat(lengths, heads)


def _merged(programs: Sequence[Gemm]) -> Gemm:
    """Their outputs, over one list of inputs."""
    if len({replace(each, inputs=(), outputs=()) for each in programs}) > 1:
        raise RefusalError(_IRREGULAR)
    inputs, outputs = list(dict.fromkeys(view for each in programs for view in each.inputs)), list[Output]()
    for each in programs:
        leaves = zip(each.leaves[1:], each.inputs, strict=True)
        moved = {old: input_leaf(inputs.index(view), view.element) for old, view in leaves}
        outputs += (replace(output, function=substituted(output.function, moved)) for output in each.outputs)
    return replace(programs[0], inputs=tuple(inputs), outputs=tuple(outputs))
