"""A GEMM's tolerance knows how each sum was split. It is a forward error bound, with no fitted constant.

A bound for all of K in any order would be loose enough to hide a missing step, and one for f32 alone would
fail a correct atomic reduction. So it is the larger of two: that of the splits' own sums, each as long as it
really is, and that of adding the splits up, in the format in which they really are.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sass2mlir.isa.meaning.formula import F32, Format
from sass2mlir.launch.arrays import Array
from sass2mlir.tiles.estimates import Estimate, estimate, rounding_error
from sass2mlir.tiles.program import PRODUCT, Fp8, Gemm, Output
from sass2mlir.tiles.reference.memory import FORMAT_OF

_RUN = 128  # a new kernel goes along K in order, so a rounding is relative to the sum so far
# wgmma adds 32 products of fp8 to a sum at once, and cuts each, the sum and the result off 13 bits below the
# largest. It does so four times before the sum goes on in f32.
_FP8_DEPTH, _FP8_STEP, _FP8_UNIT = 32, 128, 2.0**-13


class Split(NamedTuple):
    """Of the sums of one tile."""

    problem: tuple[int, ...]
    rows: slice
    columns: slice
    cuts: tuple[int, ...]  # along K, from 0 to its end or beyond
    is_atomic: bool = False

    @property
    def place(self) -> tuple[int | slice, ...]:
        return *self.problem, self.rows, self.columns


def reference(
    program: Gemm, operands: Sequence[Array], splits: Iterable[Split] | None = None
) -> list[Estimate]:
    """Each output, from the operands as `matrices` shapes them. With no splits, for f32 in any order."""
    whole = slice(None), slice(None), (0, program.a.depth)
    shape = (*program.batch, program.a.lines, program.b.lines)
    found = [Estimate(np.full(shape, np.nan), np.zeros(shape)) for _ in program.outputs]
    for split in splits or (Split(each, *whole) for each in np.ndindex(program.batch)):
        for total, part in zip(found, of_tile(program, operands, split, on_wgmma=bool(splits)), strict=True):
            total.value[split.place], total.error[split.place] = part.value, part.error
    return found


def of_tile(program: Gemm, operands: Sequence[Array], split: Split, on_wgmma: bool = True) -> list[Estimate]:
    a, b, *inputs = (each[split.problem] for each in operands)
    a = (a if program.a.is_k_major else a.T)[split.rows]
    b = (b.T if program.b.is_k_major else b)[:, split.columns]
    pieces = [(a[:, start:end], b[start:end]) for start, end in itertools.pairwise(split.cuts)]
    parts = np.array([x @ y for x, y in pieces])
    within = sum(_summing_bound(x, y, _RUN if on_wgmma else len(y)) for x, y in pieces)
    if on_wgmma and isinstance(program.a.view.element, Fp8):
        within += _fp8_bound(a, b)
    leaves = {}
    for leaf, view, values in zip(program.leaves[1:], program.inputs, inputs, strict=True):
        own = np.broadcast_to(values, (program.a.lines, program.b.lines))[split.rows, split.columns]
        leaves[leaf] = Estimate(own, np.zeros(1), FORMAT_OF[view.element])

    def of_output(output: Output) -> Estimate:
        format = FORMAT_OF[output.view.element]
        error = np.maximum(within, _reducing_bound(parts, format if split.is_atomic else F32))
        value, error, _ = estimate(
            output.function, {PRODUCT: Estimate(parts.sum(0), error), **leaves}, format
        )
        underflows = 2 * len(parts) * rounding_error(np.zeros(1), format) * split.is_atomic
        return Estimate(value, error + underflows, format)

    return list(map(of_output, program.outputs))


def _summing_bound(a: Array, b: Array, run: int) -> Array:
    """For runs of products that are added in order, with any order within each."""
    bound = running = np.zeros((len(a), b.shape[1]))
    for start in range(0, len(b), run):
        x, y = a[:, start : start + run], b[start : start + run]
        bound = bound + (np.abs(running) + np.abs(x) @ np.abs(y)) * len(y) * _half_ulp(F32)
        running = running + x @ y
    return bound


def _reducing_bound(parts: Array, format: Format) -> Array:
    """Each part is rounded, and so is each sum so far. In no order does that exceed the parts of one sign."""
    total, size = np.abs(parts.sum(0)), np.abs(parts).sum(0)
    bound: Array = (size + len(parts) * (size + total) / 2) * _half_ulp(format) * (len(parts) > 1)
    return bound


def _fp8_bound(a: Array, b: Array) -> Array:
    bound = running = np.zeros((len(a), b.shape[1]))
    for start in range(0, len(b), _FP8_DEPTH):
        x, y = a[:, start : start + _FP8_DEPTH], b[start : start + _FP8_DEPTH]
        before = running * bool(start % _FP8_STEP)
        running, largest = before + x @ y, np.abs(x).max(1, keepdims=True) * np.abs(y).max(0)
        bound = bound + ((_FP8_DEPTH + 1) * np.maximum(np.abs(before), largest) + np.abs(running)) * _FP8_UNIT
    return bound


def _half_ulp(format: Format) -> float:
    return 2.0 ** -(format.fraction + 1)
